"""Which columns of a table a flag reads, and what they hold. A column is a pandas Series."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from itvcore._inputs.arrays import Array, Shape, as_array
from itvcore._inputs.errors import suggest
from itvcore._inputs.frames import Named, loose_name

# These have a column for each label.
MATRICES = ("scores", "allowed", "probs")
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0", "na": "nan"}
# Such a number prints as it was written, which 02139 and 1.10 don't.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]{0,3}[1-9])?")


class Unread(NamedTuple):
    """An array or a table. A table's shape is (rows, 1), which fits any number of labels."""

    shape: Shape
    load: Callable[[], Any]
    n_bytes_to_unpack: int = 0
    # The names of the columns that may be classes.
    header: tuple[str, ...] = ()


class Table:
    """An index is a column that is named "". Without a header, the names are ints."""

    def __init__(self, path: str, columns: list[Any]) -> None:
        self.path, self.columns = path, columns
        # The columns that no flag has taken yet.
        self.spare = columns

    def take(self, role: str, key: str | None, n_classes: int) -> list[Any]:
        """The column that `key` names, those that it lists with commas, or those that fit."""
        if key is None:
            # If no column is spare, two flags read the same.
            named = [x for x in self.spare if x.name != ""] or self.columns
            taken = _classes(named, n_classes) if role in MATRICES else _one(named, role, n_classes)
            if len(taken) == n_classes > 1 and len(taken[0]) >= 10 and role in MATRICES:
                _check_all_are_scores(taken, self.path)
        else:
            names = [str(column.name) for column in self.columns]
            listed = [key] if key in names else key.split(",")
            taken = [self.columns[find(x, names, self.path, "column")] for x in listed]
        ids = set(map(id, taken))
        self.spare = [x for x in self.spare if id(x) not in ids]
        return taken


def find(name: str, names: list[str], path: str, kind: str) -> int:
    """The place of the name with this spelling, or else of the only one that is like it."""
    spelling = str if name in names else loose_name
    places = [j for j, other in enumerate(names) if spelling(other) == spelling(name)]
    if not places:
        advice = f"{suggest(name, names[:100])} Flags take it as {path}:NAME"
        raise ValueError(f"{path} has no {kind} {name!r:.60}. {advice}")
    if places[1:]:
        raise ValueError(f"{path} has {len(places)} {kind}s like {name!r:.60}: rename all but one")
    return places[0]


def _classes(columns: list[Any], n_classes: int) -> list[Any]:
    """Leaves out text and ids. `n_classes` is 1 until the mask is read, which fits any number."""
    numeric = [x for x in columns if not is_text(x) and (x.count() or n_classes == 1)]
    found = numeric if len(numeric) == n_classes else [x for x in numeric if not may_be_ids(x)]
    if found and n_classes in (1, len(found)):
        return found
    # No choice fits. The error then names the number of columns, or a cell.
    return numeric if len(numeric) > n_classes else columns


def _check_all_are_scores(columns: list[Any], path: str) -> None:
    """Ids or labels would pass for the second class beside a binary model's one score."""
    values = np.stack(list(map(numbers, columns))) * 1.0
    has_fractions = (np.floor(values) < values).any(1)
    is_whole = ~has_fractions & (values.min(1) >= 0) & (values.min(1) < values.max(1))
    # Among probabilities, whose total is fixed, a class may have only 0 and 1. A NaN total means
    # a bad cell, which `as_matrix` names.
    if is_whole.any() and has_fractions.any() and np.ptp(values.clip(0).sum(0)) > 0.5:
        raise ValueError(
            f"{path}: column {columns[is_whole.argmax()].name!r:.60} has only whole numbers, as "
            f"ids and labels do, but the mask's {len(columns)} labels each need a column of "
            f"scores. If it holds scores, name all the columns, as in {path}:a,b,c"
        )


def _one(columns: list[Any], role: str, n_classes: int) -> list[Any]:
    """The column that is named like the flag, or else the one that can't be ids."""
    found = [x for x in columns if loose_name(x.name) in (role, role.removesuffix("s"))]
    # In a table with no more rows than classes, the labels may all differ too.
    return found or [x for x in columns if len(x) <= n_classes or not may_be_ids(x)] or columns


def as_matrix(columns: list[Any], path: str, rows: Any, n_classes: int) -> Named:
    if len(columns) == 1 and has_lists(columns[0]):
        return Named(as_array(columns[0].tolist(), path), rows)
    matrix, names = np.stack(list(map(numbers, columns)), -1), [x.name for x in columns]
    if (is_missing := np.isnan(matrix)).any():
        column = columns[j := is_missing.any(0).argmax()]
        # With decimal commas, one bad cell turns its whole column into text.
        row = min(np.flatnonzero(is_missing[:, j]), key=lambda i: is_number(column.iloc[i]))
        found = f"holds {x!r:.60}" if isinstance(x := column.iloc[row], str) else "is empty or NaN"
        fault = (
            f"column {column.name!r:.60} {found} in row {row} of the data, counted from 0, but "
            "must hold numbers or TRUE and FALSE"
        )
    elif n_classes > 1 and 1 < len(columns) != n_classes:
        fault = f"it has {len(columns)} columns of numbers, but the mask has {n_classes} labels"
    else:
        return Named(matrix, rows, names if isinstance(names[0], str) else None)
    raise ValueError(f"{path}: {fault}. To choose columns, pass {path}:a,b,c")


def as_vector(columns: list[Any], path: str, rows: Any, role: str) -> Any:
    """Text stays as it is written, and an empty cell is None."""
    column, *others = columns
    if others:
        advice = suggest(role, [str(x.name) for x in columns[:20]])
        raise ValueError(f"{path} has several columns for the {role}: pass {path}:COLUMN. {advice}")
    if has_lists(column):
        return Named(as_array(column.tolist(), path), rows)
    # `audit` takes ordered categories as the names of the classes.
    if getattr(column.dtype, "ordered", column.dtype.kind in "biufM" and not column.hasnans):
        return column.array if rows is None else column.set_axis(rows)
    codes, distinct = column.factorize()
    values = [x.strip() if isinstance(x, str) else x for x in distinct]
    check_utf8(texts := list(map(str, values)), path)
    if role == "groups" and all(map(_PLAIN_NUMBER.fullmatch, texts)):
        values = [float(x) if "." in x else int(x) for x in texts]
    cells = np.array([*values, None], object)[codes]
    return cells if rows is None else Named(cells, rows)


def _as_number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(_WORDS.get(cell.strip().lower(), cell))
    except ValueError:
        return None


def is_number(cell: object) -> bool:
    """With a decimal point or comma. TRUE and FALSE count."""
    return _as_number(str(cell).replace(",", ".")) is not None


def numbers(column: Any) -> Array:
    """NaN where a cell holds none."""
    if column.dtype.kind in "biuf":
        return np.asarray(column.astype(float) if column.hasnans else column)
    codes, values = (column.map(str) if has_lists(column) else column).factorize()
    return np.asarray(np.array([*map(_as_number, map(str, values)), None], float)[codes])


def has_lists(column: Any) -> bool:
    return column.dtype == object and any(isinstance(x, np.ndarray | dict) for x in column.iloc[:1])


def is_text(column: Any) -> bool:
    """Most cells decide, as a score may be misspelt and a hash may be all digits."""
    sample = [] if column.dtype.kind in "biuf" else column.iloc[:20]
    return 2 * sum(map(is_number, sample)) < len(sample)


def may_be_ids(column: Any) -> bool:
    """Whether the cells all differ, and are text or whole numbers that aren't just flags."""
    if is_text(column):
        return not has_lists(column) and bool(column.is_unique)
    values = numbers(column) * 1.0
    return bool((values > 1).any() and (np.trunc(values) == values).all() and column.is_unique)


def check_utf8(names: list[str], path: str) -> None:
    """`decode_text` leaves an escape for each byte that it can't read."""
    if name := next(filter(re.compile(r"\\x[89a-f][0-9a-f]").search, names), None):
        raise ValueError(f"{path} has {name!r:.60}, which isn't UTF-8: save it as CSV UTF-8")
