"""The names that pandas, polars, pyarrow and xarray give to axes. None of them is imported here."""

import functools
import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from itvcore._inputs.arrays import Array

# A list, a range or a pandas Index.
Names: TypeAlias = Any

# numpy's limit, which also ends the search in a list that holds itself.
_MAX_AXES = 64
_NUMBERS = {bool, int, float}
_NAMELESS = {*_NUMBERS, np.ndarray, type(None)}
_INTEGER = re.compile(r"[-+]?\d{1,100}")
_DECIMAL = re.compile(r"[-+]?(\d+[.,]?|\d*[.,]\d+)(e[-+]?\d+)?")


class HasAxes:
    """A type of ours that lists the names along its axes in `axes`, as a pandas frame does."""


@dataclass(frozen=True, eq=False)
class Named(HasAxes):
    """An array with names for its first and last axes, such as a file's ids and header."""

    values: Any
    rows: Names | None = None
    columns: Names | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    @property
    def axes(self) -> list[Names | None]:
        if (n_axes := np.ndim(self.values)) < 2:
            return [self.columns if self.rows is None else self.rows] * n_axes
        return [self.rows, *[None] * (n_axes - 2), self.columns]


def _is_a(kind: type, module: str, *classes: str) -> bool:
    return issubclass(kind, tuple(getattr(sys.modules.get(module), x, ()) for x in classes))


@functools.lru_cache(maxsize=256)
def _reader(kind: type) -> Callable[[Any], list[Names | None]] | None:
    if issubclass(kind, HasAxes) or _is_a(kind, "pandas", "DataFrame", "Series"):
        return lambda value: list(value.axes)
    if _is_a(kind, "polars", "DataFrame"):
        return lambda frame: [None, frame.columns]
    if _is_a(kind, "pyarrow", "Table", "RecordBatch"):
        return lambda table: [None, table.column_names]
    if _is_a(kind, "xarray", "DataArray"):
        return lambda array: list(map(array.indexes.get, array.dims))
    return None


def axis_names(value: object) -> list[Names | None]:
    """The names along each axis. It is empty for a kind of value that has none, lists included."""
    read = _reader(type(value))  # type: ignore[arg-type]
    return [] if read is None else read(value)


def names_along(value: object, axis: int) -> Names | None:
    return next(iter(axis_names(value)[axis:]), None)


def first_named(value: Any) -> Any:
    """`value` if it is a kind that has names, else the first such in nested lists, else None."""
    depth = 0
    while isinstance(value, (list, tuple)):
        if not value or type(value[0]) in _NUMBERS or (depth := depth + 1) > _MAX_AXES:
            return None
        kinds = set(filter(_reader, set(map(type, value))))
        value = next(item for item in value if type(item) in kinds) if kinds else value[0]
    return value if _reader(type(value)) else None  # type: ignore[arg-type]


def has_names(*values: object) -> bool:
    """Whether any of them may have names. It is quick, for small calls to skip the matching."""
    for value in values:  # noqa: SIM110
        if type(value) not in _NAMELESS and first_named(value) is not None:
            return True
    return False


def with_index(value: Any) -> Any:
    """pyarrow keeps the index of a pandas frame as a column, which must not pass for a label."""
    if not _is_a(type(value), "pyarrow", "Table", "RecordBatch"):
        return value
    indices = (value.schema.pandas_metadata or {}).get("index_columns", ())
    return value.to_pandas() if any(x in value.column_names for x in indices) else value


def column_names(value: object) -> Sequence[Any] | None:
    """The names along the last axis, or a range if they only count 0, 1, 2, ….

    A list of rows has the names of the first row that has any.
    """
    if (names := names_along(first_named(value), -1)) is None:
        return None
    # A list is quicker to look into than an Index, but a RangeIndex may be huge.
    names = names if hasattr(names, "step") else as_list(names)
    return range(len(names)) if is_counting(names) else as_list(names)


def are_names(names: Sequence[Any] | None) -> TypeGuard[Sequence[Any]]:
    """Whether a result of `column_names` does more than count."""
    return names is not None and not isinstance(names, range)


def as_list(names: Names) -> list[Any]:
    return list(names.tolist() if hasattr(names, "tolist") else names)


def is_counting(names: Names) -> bool:
    """Whether the names are 0, 1, 2, …, as a default index is. False and True are real names."""
    if (getattr(names, "start", None), getattr(names, "step", None)) == (0, 1):
        return True
    numbers = as_permutation(names)
    is_sorted = numbers is not None and bool((numbers[1:] > numbers[:-1]).all())
    return is_sorted and not isinstance(names[0], bool | np.bool_)


def as_permutation(names: Names) -> Array | None:
    """The names as numbers, if they are 0 to n - 1 in some order and any spelling."""
    try:
        # The first name usually settles it, before a long index is converted.
        if not 0 <= _as_number(names[0]) < len(names):
            return None
        numbers = np.asarray(names)
        if numbers.dtype.kind not in "iu" or numbers.ndim > 1:
            numbers = np.array([_as_number(name) for name in names])
    except (IndexError, ValueError):
        return None
    if numbers.min() != 0 or numbers.max() != len(names) - 1:
        return None
    numbers = numbers.astype(np.intp, copy=False)
    return numbers if np.bincount(numbers).all() else None


def _as_number(name: object) -> int:
    # The `value_counts` of a frame with one column has tuples in its index.
    name = name[0] if isinstance(name, tuple) and len(name) == 1 else name
    if isinstance(name, int | np.integer | np.bool_):
        return int(name)
    # polars calls the columns of an array column_0, column_1, ….
    return int(loose_name(name).removeprefix("column_"))


def loose_name(name: object) -> str:
    """Normalises the letter case, outer spaces, accents and the spelling of a number."""
    # numpy.savetxt puts "# " before the first name of a header.
    text = unicodedata.normalize("NFC", str(name).strip().removeprefix("# ").casefold())
    if _INTEGER.fullmatch(text):
        return str(int(text))
    if _DECIMAL.fullmatch(text):
        return str(float(text.replace(",", ".")) + 0.0).removesuffix(".0")
    return text
