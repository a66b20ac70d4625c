"""Finds the columns that name the rows of several tables. `audit` then matches the rows."""

from typing import Any

import numpy as np

from itvcore._cli.readers.tables import has_lists, is_text, may_be_ids, numbers
from itvcore._inputs.arrays import Array
from itvcore._inputs.frames import is_counting, loose_name
from itvcore._runtime.extras import require


def row_names(spare: dict[str, list[Any]], match_rows: str | None) -> dict[str, Any]:
    """The names of each table's rows, from the columns that no flag reads."""
    found = _found_ids(spare) if match_rows is None and len(spare) > 1 else {}
    if match_rows not in (None, "position"):
        names = {loose_name(match_rows), "" if match_rows == "index" else None}
        for path, columns in spare.items():
            chosen = [_ids(x).tolist() for x in columns if loose_name(x.name) in names]
            # With a word before them, even 0, 1, 2, ... are names.
            found[path] = [[f"{match_rows} {x}" for x in ids] for ids in chosen]
        if sum(map(bool, found.values())) < 2:
            raise ValueError(f"--match-rows: no two tables have a spare column {match_rows!r:.60}")
    # Tuples fit only if all their columns agree.
    tuples = require("pandas", "tables").MultiIndex.from_arrays
    return {path: tuples(x) if x[1:] else x[0] for path, x in found.items() if x}


def _found_ids(spare: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The columns whose values another table has too, or else a table's first ids."""
    columns = [(path, x) for path in spare for x in spare[path] if not has_lists(x)]
    columns = [(path, x) for path, x in columns if x.nunique() > 1]
    # R's index counts from 1, which names the rows no more than counting from 0 does.
    first = any(x.name == "" and is_counting(_ids(x, 1)) for _, x in columns)
    # By their name, ids are known even in a table where one is missing or repeated.
    id_names = {"", *(loose_name(x.name) for _, x in columns if may_be_ids(x))}
    alike: dict[int, dict[str, Array]] = {}
    own: dict[str, list[Array]] = {}
    hashes = require("pandas", "tables").util.hash_array
    for path, column in columns:
        ids = _ids(column, first)
        # The sum of the hashes ignores the order.
        tables = alike.setdefault(hashes(ids, categorize=False).sum(), {})
        tables[path] = tables.get(path, ids) if is_counting(ids) else ids
        if loose_name(column.name) in id_names and not is_counting(ids):
            own.setdefault(path, [ids])
    shared = [x for x in alike.values() if len(x) > 1 and not all(map(is_counting, x.values()))]
    shared = [x for x in shared if _matters(x, max(map(len, shared)))]
    # An index that only counts in one table says less than other ids do.
    shared = [x for x in shared if not any(map(is_counting, x.values()))] or shared
    return {path: [x[path] for x in shared if path in x] or own.get(path, []) for path in spare}


def _matters(tables: dict[str, Array], most_tables: int) -> bool:
    """A column in the same order everywhere does only if it tells the rows of all tables apart."""
    first, *others = (ids.tolist() for ids in tables.values())
    are_ids = len(tables) == most_tables and len(set(first)) == len(first)
    return are_ids or any(x != first for x in others)


def _ids(column: Any, first: int = 0) -> Array:
    """The same values whether the file gave numbers or their text."""
    if is_text(column) or not (np.abs(values := numbers(column) * 1.0) < 2**53).all():
        return np.array([str(cell).strip() for cell in column.astype(str).tolist()], object)
    return values.astype(np.int64) - first if (np.trunc(values) == values).all() else values
