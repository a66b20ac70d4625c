"""True labels and groups as users pass them: numbers, names or categories."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array, Shape, as_array, as_numbers
from itvcore._inputs.class_names import Classes
from itvcore._inputs.errors import suggest
from itvcore._inputs.frames import loose_name

MAX_GROUPS = 10_000
_MISSING = "nan"


def as_labels(
    labels: object, shape: Shape, classes: Classes, n_classes: int, ignore_index: object = None
) -> tuple[Array, Array | None]:
    """Each row's column, and the flat indices of the rows that count if some don't."""
    array, names = _one_for_each_row(labels, "labels", shape, n_classes), classes.names or []
    is_text = array.dtype.kind in "US" or (
        array.dtype.kind == "O" and any(isinstance(x, str | bytes) for x in array.flat)
    )
    if array.dtype.kind != "O" and not is_text:
        array = as_numbers(array, "labels", booleans=True)
    if not (is_text or any(map(_is_number, names)) or classes.order or ignore_index is not None):
        # The core checks these, and keeps nothing for each row.
        return as_numbers(array, "labels", booleans=True), None

    values, codes = _factorise(array, "labels")
    counted = _counted(values, ignore_index, names)
    by_code = np.full(len(values), -1)
    by_code[counted] = _columns([values[code] for code in counted], classes, n_classes, is_text)
    if unknown := [code for code in counted if by_code[code] < 0]:
        row = int(np.isin(codes, unknown).argmax())
        value = values[codes[row]]
        cause = _why_unknown(value, names, n_classes)
        raise ValueError(f"labels holds {value!r:.60} in row {row}, {cause}")
    columns = by_code[codes]
    kept = None if len(counted) == len(values) else np.flatnonzero(columns >= 0)
    return columns.reshape(shape), kept


def _counted(values: list[Any], ignore_index: object, names: list[str]) -> list[int]:
    """The labels that are no spelling of `ignore_index`, unless as another class's exact name."""
    if ignore_index is None:
        return list(range(len(values)))
    if (array := as_array(ignore_index, "ignore_index")).ndim:
        raise TypeError(f"ignore_index must be one label, not {ignore_index!r:.60}")
    key, text = _key(array.item()), str(array.item())
    others = set(names) - {text} if text in names else set()
    return [code for code, x in enumerate(values) if _key(x) != key or str(x) in others]


def _columns(values: list[Any], classes: Classes, n_classes: int, is_text: bool) -> list[int]:
    """The column of each distinct label, or -1. If one label is a name, all must be."""
    names = classes.names or []
    exact, loose = _places(names, str), _places(names, _key)
    by_name = [exact.get(str(value), loose.get(_key(value), -1)) for value in values]
    numbers = dict(zip(map(str, range(n_classes)), classes.order or range(n_classes), strict=True))
    by_number = [numbers.get(_key(int(x) if isinstance(x, bool) else x), -1) for x in values]
    if is_text or all(map(_is_number, names)):
        return by_name if any(_key(value) in loose for value in values) else by_number
    # Among names that are words, a few may be numbers without the labels meaning them.
    if -1 not in by_name + by_number and by_name != by_number:
        raise ValueError(
            f"the labels, such as {values[0]!r}, could be class names or column numbers: pass "
            "labels.astype(str) for names, or numpy.take(class_names, labels) for numbers"
        )
    return by_number if -1 in by_name else by_name


def _places(names: list[str], key: Callable[[str], str]) -> dict[str, int]:
    """A name that several columns have leads to -1."""
    places: dict[str, int] = {}
    for place, text in enumerate(map(key, names)):
        places[text] = -1 if text in places else place
    return places


def _why_unknown(value: object, names: list[str], n_classes: int) -> str:
    if _key(value) == _MISSING:
        return "which is no label: drop such rows, or pass ignore_index=float('nan')"
    if (n_columns := list(map(_key, names)).count(_key(value))) > 1:
        return "which is the name of several columns: give each its own"
    if _is_number(str(value)) and (n_columns or not any(map(_is_number, names))):
        return f"but the labels must all be class names, or whole numbers from 0 to {n_classes - 1}"
    if not names:
        return (
            "but the columns have no names: pass class_names, in the order of the scores. "
            "Categories name the columns only if they are declared as ordered"
        )
    advice = suggest(str(value), names) if len(names) <= 1000 else ""
    advice = f"{advice:.300} To give the columns other names, pass class_names"
    if _is_number(str(value)):
        advice = "If the labels are column numbers, pass numpy.take(class_names, labels)"
    return f"which is not among the class names. {advice}"


def as_groups(groups: object, shape: Shape, kept: Array | None) -> dict[Any, Array]:
    """The flat indices of each group's rows. Missing values make the group None."""
    array = _one_for_each_row(groups, "groups", shape).reshape(-1)
    rows = np.arange(array.size) if kept is None else kept
    values, codes = _factorise(array[rows], "groups")
    if len(values) > MAX_GROUPS:
        raise ValueError(
            f"groups has {len(values):,} different values, past the limit of {MAX_GROUPS:,}: "
            "check that it is the right column, or put its values into bins"
        )
    pieces = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    members = dict(zip(values, pieces, strict=False))
    # Numbers, then names, then None.
    ranked = sorted(
        values, key=lambda x: (0, x) if isinstance(x, int | float) else (1 + (x is None), str(x))
    )
    return {value: members[value] for value in ranked}


def _one_for_each_row(value: object, name: str, shape: Shape, n_classes: int = 0) -> Array:
    """No broadcasting: a column of labels would be paired with every row of scores."""
    array = as_array(value, name)
    if array.dtype.kind == "U" and not hasattr(value, "dtype"):
        # numpy would turn the numbers among names into text.
        array = np.asarray(value, object)
    if array.shape in (shape, (*shape, 1)):
        return array.reshape(shape)
    is_one_hot = array.shape == (*shape, n_classes)
    raise ValueError(
        f"{name} must have the shape {shape}, one for each row of scores, but its shape is "
        f"{array.shape}{'. For one-hot labels, pass labels.argmax(-1)' * is_one_hot}"
    )


def _factorise(array: Array, name: str) -> tuple[list[Any], Array]:
    """The distinct values, with None for a missing one, and each element's index among them."""
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    if array.dtype.kind == "M":
        array = np.where(np.isnat(array), np.array(None), array.astype(str))
    if array.dtype.kind == "O":
        seen: dict[Any, int] = {}
        try:
            codes = np.fromiter((seen.setdefault(x, len(seen)) for x in array.flat), np.intp)
        except TypeError:
            raise TypeError(f"{name} must hold one number or name for each row") from None
        values = list(seen)
    else:
        distinct, codes = np.unique(array.reshape(-1), return_inverse=True)
        values = distinct.tolist()
    merged: dict[Any, int] = {}
    recoded = [merged.setdefault(_plain(x), len(merged)) for x in values]
    return list(merged), np.array(recoded, np.intp)[codes]


def _plain(value: object) -> object:
    """One Python value for all NaNs, and for all ways to encode the same accented letter."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", str(value))
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return None
    return value.item() if isinstance(value, np.generic) else value


def _is_number(name: str) -> bool:
    try:
        float(name)
    except ValueError:
        return name.lower() in ("true", "false")
    return True


def _key(value: object) -> str:
    """The same text for each spelling of a label: 1, 1.0 and "01"; "Cat" and "cat"."""
    return _MISSING if _plain(value) is None else loose_name(value)
