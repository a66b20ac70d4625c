"""Puts the rows and columns of a call's inputs in one order, by the rule in `orders.py`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from itvcore._inputs.arrays import as_array
from itvcore._inputs.frames import are_names, as_permutation, column_names, has_names, with_index
from itvcore._inputs.orders import column_order, no_order_to_follow
from itvcore._inputs.rows import match_rows

# As `columns`: where a column's name is a label number, it goes to that place.
BY_NUMBER = range(0)


def match(
    inputs: Mapping[str, Any],
    *,
    per_row: Collection[str] = (),
    per_sequence: Collection[str] = (),
    columns: Sequence[Any] | None = None,
    owner: str = "",
) -> tuple[list[Any], Sequence[Any] | None]:
    """The inputs in the order of the first, and the names of their columns, if any has some.

    An input without names follows the first. Tables that had names come back as arrays.

    Parameters
    ----------
    inputs
        The values by the names that messages give them. None passes through.
    per_row
        The inputs that have no axis of labels. They keep their types.
    per_sequence
        Those that lack the axis before it too, as a chain's lengths do.
    columns, owner
        A constraint's names, which then set the order of the columns; or `BY_NUMBER`.
    """
    if not has_names(*inputs.values()):
        return list(inputs.values()), columns or None
    lacking = dict.fromkeys(per_row, 1) | dict.fromkeys(per_sequence, 2)
    values, names = match_columns(match_rows(inputs, lacking), lacking, columns, owner)
    return list(values.values()), names


def match_columns(
    inputs: dict[str, Any],
    per_row: Collection[str],
    fixed: Sequence[Any] | None = None,
    owner: str = "",
) -> tuple[dict[str, Any], Sequence[Any] | None]:
    """The second half of `match`, for inputs whose rows are in order."""
    given = [name for name, value in inputs.items() if value is not None]
    names = {name: column_names(inputs[name]) for name in given if name not in per_row}
    first, wanted = next(iter(names.items()), ("", None))
    is_moved = fixed is not None and column_order(wanted, first, fixed, owner) is not None
    wanted, leader = (fixed, owner) if is_moved or are_names(fixed) else (wanted, first)
    for name, own in names.items():
        is_bare = not are_names(own) if are_names(fixed) else own is None
        if is_bare and is_moved and first == given[0]:
            raise no_order_to_follow(name, first, owner or "the label numbers", "columns")
        if own is not None:
            inputs = inputs | {name: as_array(in_order(inputs[name], name, wanted, leader), name)}
    if are_names(wanted):
        return inputs, wanted
    # They went by position, which is right only if their own names agree.
    named = [x for x, own in names.items() if are_names(own) and as_permutation(own) is None]
    for name in named[1:]:
        if column_order(names[name], name, names[named[0]], named[0]):
            raise no_order_to_follow(first, named[0], name, "columns")
    return inputs, names[named[0]] if named else None


def in_order(value: Any, name: str, wanted: Sequence[Any] | None, owner: str) -> Any:
    """`value`, or an array of its columns in the order `wanted` if it has them in another."""
    names = column_names(value)
    order = column_order(names, name, wanted, owner)
    if names is not None and isinstance(value, list | tuple):
        if order is None:
            wanted, owner = names, "its first row"
        return [in_order(row, name, wanted, owner) for row in value]
    return value if order is None else np.take(as_array(value, name), order, axis=-1)


def by_number(value: Any, name: str) -> tuple[Any, Sequence[Any] | None]:
    """A lone input and its columns' names, sorted if those are label numbers."""
    if not has_names(value):
        return value, None
    names = column_names(value := with_index(value))
    order = column_order(names, name, None, "")
    names = [names[j] for j in order] if names and order else names
    return in_order(value, name, names, "its first row"), names
