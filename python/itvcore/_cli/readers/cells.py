"""What the cells of a table's column hold. A column is a pandas Series."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0", "na": "nan"}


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
    if column.dtype.kind in "biuf" and not column.hasnans:
        return np.asarray(column)
    if not is_text(column):
        with contextlib.suppress(ValueError, TypeError):
            return np.asarray(column, float)
    codes, values = (column.map(str) if has_lists(column) else column).factorize()
    return np.asarray(np.array([*map(_as_number, map(str, values)), None], float)[codes])


def has_lists(column: Any) -> bool:
    return column.dtype == object and any(isinstance(x, np.ndarray | dict) for x in column.iloc[:1])


def is_text(column: Any) -> bool:
    """Most cells decide, as a score may be misspelt and a hash may be all digits."""
    sample = [] if column.dtype.kind in "biuf" else column.iloc[:20]
    return 2 * sum(map(is_number, sample)) < len(sample)


def is_whole(column: Any) -> bool:
    return not is_text(column) and bool((np.trunc(x := numbers(column) * 1.0) == x).all())


def may_be_ids(column: Any) -> bool:
    """Whether the cells all differ, and are text or whole numbers that aren't just flags."""
    is_discrete = is_text(column) or (is_whole(column) and (numbers(column) > 1).any())
    return bool(is_discrete and not has_lists(column) and column.is_unique)


def check_utf8(names: Iterable[str], path: str) -> None:
    """`decode_text` leaves an escape for each byte that it can't read."""
    if name := next(filter(re.compile(r"\\x[89a-f][0-9a-f]").search, names), None):
        raise ValueError(f"{path} has {name!r:.60}, which isn't UTF-8: save it as CSV UTF-8")
