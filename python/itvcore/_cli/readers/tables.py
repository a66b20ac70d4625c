"""Which columns of a table hold the array that a flag asks for."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from itvcore._cli.readers import cells
from itvcore._inputs.arrays import as_array
from itvcore._inputs.errors import suggest
from itvcore._inputs.frames import Named, loose_name

# Such a number prints as it was written, which 02139 and 1.10 don't.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]{0,3}[1-9])?")


class Table:
    """Its columns are pandas Series. An index is named "", and without a header names are ints."""

    def __init__(self, path: str, columns: Iterable[Any]) -> None:
        self.path, self.columns = path, list(columns)
        # The columns that no flag has taken yet, by their ids.
        self.spare = {id(column): column for column in self.columns}

    def take(self, key: str) -> list[Any]:
        """The column that `key` names, or those that it lists with commas."""
        names, found = [str(column.name) for column in self.columns], []
        for name in [key] if key in names else key.split(","):
            spelling = str if name in names else loose_name
            places = [j for j, other in enumerate(names) if spelling(other) == spelling(name)]
            if len(places) != 1:
                advice = "Rename them" if places else suggest(name, names[:100])
                raise ValueError(
                    f"{self.path} has {len(places) or 'no'} columns {name!r:.60}. {advice}"
                )
            found.append(self.columns[places[0]])
        return self._taken(found)

    def take_classes(self, n_classes: int, classes: Collection[str]) -> list[Any]:
        """Leaves ids and text. For the mask, which sets `n_classes` for the others, that is 0."""
        named = self._named()
        found = numeric = [
            x for x in named if not cells.is_text(x) and (x.count() or not n_classes)
        ]
        if len(numeric) != n_classes:
            names = {
                x.name for x in numeric if isinstance(x.name, str) and loose_name(x.name) in classes
            }
            found = [x for x in numeric if x.name in names or not cells.may_be_ids(x)]
        if not found or n_classes not in (0, len(found)):
            # No choice fits. The error then names the number of columns, or a cell.
            found = numeric if len(numeric) > n_classes else named
        return self._taken(found)

    def take_one(self, role: str, classes: set[str]) -> list[Any]:
        """The column that is named like the flag, or else the one that can't be ids."""
        named = self._named()
        found = [x for x in named if loose_name(x.name) in (role, role.removesuffix("s"))]
        # In a short table, the labels may all differ too.
        fitting = (
            x for x in named if not cells.may_be_ids(x) or all(loose_name(y) in classes for y in x)
        )
        return self._taken(found or list(fitting) or named)

    def _named(self) -> list[Any]:
        """The spare columns that are no index. If none is left, two flags read the same."""
        named = [x for x in self.columns if x.name != ""] or self.columns
        return [x for x in named if id(x) in self.spare] or named

    def _taken(self, columns: list[Any]) -> list[Any]:
        for column in columns:
            self.spare.pop(id(column), None)
        return columns


def as_matrix(columns: list[Any], n_classes: int, path: str) -> Named:
    if len(columns) == 1 and cells.has_lists(columns[0]):
        return Named(as_array(columns[0].tolist(), path))
    matrix, names = np.stack([cells.numbers(x) for x in columns], -1), [x.name for x in columns]
    if (is_missing := np.isnan(matrix)).any():
        column = columns[j := is_missing.any(0).argmax()]
        # With decimal commas, one bad cell turns its whole column into text.
        row = min(np.flatnonzero(is_missing[:, j]), key=lambda i: cells.is_number(column.iloc[i]))
        found = f"holds {x!r:.60}" if isinstance(x := column.iloc[row], str) else "is empty or NaN"
        fault = (
            f"column {column.name!r:.60} {found} in row {row} of the data, counted from 0, but "
            "must hold numbers or TRUE and FALSE"
        )
    elif n_classes > 1 and 1 < len(columns) != n_classes:
        fault = f"it has {len(columns)} columns of numbers, but the mask has {n_classes} labels"
    else:
        return Named(matrix, columns=names if isinstance(names[0], str) else None)
    raise ValueError(f"{path}: {fault}. To choose columns, pass {path}:a,b,c")


def as_vector(columns: list[Any], role: str, path: str) -> Any:
    """Text stays as it is written, and an empty cell is None."""
    if len(columns) != 1:
        advice = suggest(role, [str(x.name) for x in columns[:20]])
        raise ValueError(f"{path} has several columns for the {role}: pass {path}:COLUMN. {advice}")
    column = columns[0]
    if role == "labels" and getattr(column.dtype, "ordered", False):
        return column.reset_index(drop=True)
    if column.dtype.kind in "biuf" or cells.has_lists(column):
        return Named(as_array(column.tolist(), path))
    values = [
        x.strip() if isinstance(x, str) else x for x in column.to_numpy(object, na_value=None)
    ]
    cells.check_utf8(texts := set(map(str, set(values))), path)
    if role == "groups" and all(map(_PLAIN_NUMBER.fullmatch, texts)):
        values = json.loads(f"[{','.join(map(str, values))}]")
    return Named(np.array(values, object))
