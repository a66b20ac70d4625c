"""How two lists of names line up. This is the whole rule for one axis of two inputs.

If both carry names, the names decide. If only one does, position decides. If the names don't fit,
or two readings are possible and disagree, the error names the cause and what settles it.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from itvcore._inputs.errors import Axis, MismatchError
from itvcore._inputs.frames import Names, as_list, as_permutation, is_counting, loose_name


def row_order(names: Names | None, name: str, wanted: Names | None, owner: str) -> list[int] | None:
    """The index in `names` of each of `wanted`, or None if the rows are right as they stand.

    `name` and `owner` say in messages whose names these are.
    """
    if names is None or wanted is None or names is wanted:
        return None
    if hasattr(names, "equals") and names.equals(wanted):
        return None
    counts, wanted_counts = is_counting(names), is_counting(wanted)
    if counts == wanted_counts:
        by_position = counts or _is_for_all(names, wanted) or _is_for_all(wanted, names)
        return None if by_position else order_by_name(names, name, wanted, owner, "rows")
    if len(names) != len(wanted) or as_permutation(wanted if counts else names) is None:
        return None
    counting, shuffled = (name, owner) if counts else (owner, name)
    raise MismatchError(
        f"the rows of {counting} are numbered 0, 1, 2, ..., and those of {shuffled} have the same "
        "numbers in another order, so index and position would pair them differently",
        "rows",
        f"To match by index, pass {shuffled}.sort_index(); by position, {shuffled}.to_numpy()",
    )


def column_order(
    names: Sequence[Any] | None, name: str, wanted: Sequence[Any] | None, owner: str
) -> list[int] | None:
    """As `row_order`, but names that are 0 to K - 1 in any order are label numbers."""
    if names is None or names == (range(len(names)) if wanted is None else wanted):
        return None
    numbers = as_permutation(names)
    if wanted is None or is_counting(wanted):
        if len(names) == 2 and list(map(loose_name, names)) == ["1", "-1"]:
            return [1, 0]  # A binary loss's labels.
        return None if numbers is None else _unless_sorted(np.argsort(numbers).tolist())
    if numbers is not None:
        if len(names) == len(wanted) and (others := as_permutation(wanted)) is not None:
            return _unless_sorted(np.argsort(numbers)[others].tolist())
        if is_counting(names) or loose_names(names).isdisjoint(loose_names(wanted)):
            return _unless_sorted(np.argsort(numbers).tolist())
    return order_by_name(names, name, wanted, owner, "columns")


def no_order_to_follow(bare: str, one: str, other: str, axis: Axis) -> MismatchError:
    return MismatchError(
        f"{one} and {other} have their {axis} in different orders, and {bare} has no names to say "
        "which of the two it follows",
        axis,
        f"Name the {axis} of {bare}, or put the others in its order",
    )


def order_by_name(
    names: Names, name: str, wanted: Names, owner: str, axis: Axis
) -> list[int] | None:
    names, wanted = as_list(names), as_list(wanted)
    by_position = f"or to match by position, pass numpy.asarray({name}) or {name}.to_numpy()"
    # Exact spellings first, so that "a" and "A" may be two names.
    for key in (str, loose_name):
        own, others = list(map(key, names)), list(map(key, wanted))
        if own == others:
            return None
        places = {text: place for place, text in enumerate(own)}
        if places.keys() != set(others):
            continue
        if len(places) == len(own) == len(others):
            return [places[text] for text in others]
        repeated = (Counter(own) | Counter(others)).most_common(1)[0][0]
        raise MismatchError(
            f"the {axis} of {name} and {owner} have the same names in another order, but "
            f"{repeated!r:.60} is repeated",
            axis,
            f"Give each its own name, {by_position}",
        )
    in_audits = " (in an audit, class_names can name the scores' columns)" * (axis == "columns")
    raise MismatchError(
        f"the {axis} of {name} and {owner} have different names. Only in {name}: "
        f"{_missing(names, wanted)}; only in {owner}: {_missing(wanted, names)}",
        axis,
        f"Give both the same names{in_audits}, {by_position}",
    )


def _is_for_all(names: Names, others: Names) -> bool:
    """A single row goes with each of the others, unless it has the name of one of them."""
    return len(names) == 1 != len(others) and names[0] not in others


def _unless_sorted(order: list[int]) -> list[int] | None:
    return None if order == sorted(order) else order


def loose_names(names: Sequence[Any]) -> set[str]:
    return set(map(loose_name, names))


def _missing(names: Sequence[Any], others: Sequence[Any]) -> str:
    known = loose_names(others)
    return listed([name for name in names if loose_name(name) not in known]) or "none"


def listed(names: Sequence[Any]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:5]) + ", ..." * (len(names) > 5)
