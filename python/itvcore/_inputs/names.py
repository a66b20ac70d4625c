"""Puts the rows and columns of a call's inputs in one order, by the rule in `orders.py`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from itvcore._inputs.arrays import as_array
from itvcore._inputs.frames import (
    Named,
    are_names,
    as_permutation,
    column_names,
    has_names,
    with_index,
)
from itvcore._inputs.orders import (
    are_same_names,
    column_order,
    no_order_to_follow,
    renamed,
)
from itvcore._inputs.rows import match_rows

# As `columns`: where a column's name is a label number, it goes to that place.
BY_NUMBER = range(0)


def match(
    inputs: Mapping[str, Any],
    *,
    per_row: Collection[str] = (),
    inner: Mapping[str, int] | None = None,
    columns: Sequence[Any] | None = None,
    owner: str = "",
    class_names: Sequence[Any] | None = None,
    models: Collection[str] = (),
) -> tuple[list[Any], Sequence[Any] | None]:
    """The inputs in the order of the first, and the names of their columns, if any has some.

    An input without names follows the first. Tables that had names come back as arrays.

    Parameters
    ----------
    inputs
        The values by the names that messages give them. None passes through.
    per_row
        The inputs that have no axis of labels. They keep their types.
    inner
        Per-row inputs that lack this many of the last axes of rows too, as a chain's lengths do.
    columns, owner
        A constraint's names, which then set the order of the columns; or `BY_NUMBER`.
    class_names, models
        New names for the columns of the first input, and of these others.
    """
    if not has_names(*inputs.values()):
        return list(inputs.values()), columns if are_names(columns) else class_names
    lacking = dict.fromkeys(per_row, 1) | {x: 1 + n for x, n in (inner or {}).items()}
    values = match_rows({x: value for x, value in inputs.items() if value is not None}, lacking)
    tables = {x: value for x, value in values.items() if x not in lacking}
    if has_names(*tables.values()):
        if class_names is not None:
            tables = _with_class_names(tables, class_names, models)
        tables, columns = _match_columns(tables, columns, owner, next(iter(values)))
    return list(map((values | tables).get, inputs)), columns if are_names(columns) else class_names


def _match_columns(
    tables: dict[str, Any], fixed: Sequence[Any] | None, owner: str, scores: str
) -> tuple[dict[str, Any], Sequence[Any] | None]:
    """`scores` is the call's first input, which inputs without names follow."""
    names = {name: column_names(value) for name, value in tables.items()}
    first = next(iter(tables))
    wanted = names[first]
    is_moved = fixed is not None and column_order(wanted, first, fixed, owner) is not None
    for name, own in names.items() if is_moved and first == scores else ():
        if own is None or (are_names(fixed) and not are_names(own)):
            raise no_order_to_follow(name, first, owner or "the label numbers", "columns")
    wanted, owner = (fixed, owner) if is_moved or are_names(fixed) else (wanted, first)
    matched = {
        name: value if names[name] is None else as_array(in_order(value, name, wanted, owner), name)
        for name, value in tables.items()
    }
    if are_names(wanted):
        return matched, wanted
    # They went by position, which is right only if their own names agree.
    named = [x for x, own in names.items() if are_names(own) and as_permutation(own) is None]
    for name in named[1:]:
        if column_order(names[name], name, names[named[0]], named[0]):
            raise no_order_to_follow(first, named[0], name, "columns")
    return matched, names[named[0]] if named else None


def _with_class_names(
    tables: dict[str, Any], class_names: Sequence[Any], models: Collection[str]
) -> dict[str, Any]:
    """Renames the scores' columns, and those of every input that has the scores' own names."""
    first = next(iter(tables))
    original, result = column_names(tables[first]), {}
    for name, value in tables.items():
        names = column_names(value)
        is_like_first = are_names(original) and are_same_names(names, original)
        if name != first and is_like_first and not are_same_names(names, class_names):
            value, names = in_order(value, name, original, first), original
        if name == first or name in models or is_like_first:
            array = as_array(aligned(value, name), name)
            if array.shape[-1:] != (len(class_names),):
                raise ValueError(
                    f"class_names has {len(class_names)} names, but {name} has the shape "
                    f"{array.shape}, with the labels on its last axis"
                )
            new = renamed(names, name, class_names) if are_names(names) else class_names
            value = Named(array, columns=new)
        result[name] = value
    return result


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


def aligned(value: Any, name: str) -> Any:
    """`value`, with all its rows in one order if it is a list of rows that have names."""
    names = column_names(value) if isinstance(value, (list, tuple)) else None
    return value if names is None else in_order(value, name, names, "")


def match_for_loss(
    is_binary: bool, arrays: dict[str, Any], allowed: object, class_weights: object
) -> list[Any]:
    """`arrays` has scores, probs or labels. Those of a binary loss have no axis of labels."""
    return match(
        arrays | {"allowed": allowed, "class_weights": class_weights},
        per_row=arrays if is_binary else ["labels"],
        columns=BY_NUMBER if is_binary or arrays.get("labels") is not None else None,
    )[0]


def names_by_number(names: Mapping[Any, Any], argument: str) -> list[Any]:
    """The values of a dict such as a model's id2label, whose keys are text if it came from JSON."""
    lookup = {str(number): name for number, name in names.items()}
    numbers = [str(number) for number in range(len(names))]
    if missing := [number for number in numbers if number not in lookup]:
        raise ValueError(
            f"{argument} must map the numbers 0 to {len(names) - 1} to names, as a model's "
            f"id2label does, but it has no {missing[0]}"
        )
    return [lookup[number] for number in numbers]
