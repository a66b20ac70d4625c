"""The names of an audit's classes, from `class_names`, the scores' columns or the labels."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from itvcore._inputs.arrays import as_array
from itvcore._inputs.errors import MismatchError
from itvcore._inputs.frames import (
    Named,
    are_names,
    as_list,
    as_permutation,
    column_names,
    loose_name,
)
from itvcore._inputs.names import in_order, match_columns
from itvcore._inputs.orders import column_order, listed, loose_names, order_by_name
from itvcore._inputs.rows import match_rows

_PER_ROW = {"labels": 1, "groups": 1}


class Classes(NamedTuple):
    """The classes' names, if they have any, in the order of the columns."""

    names: list[str] | None
    # The column of each label number, if `class_names` lists the columns in another order.
    order: list[int] | None = None


def match_classes(
    scores: dict[str, Any], class_names: Any, **others: Any
) -> tuple[dict[str, Any], Classes]:
    """Each model's scores and the other inputs by name, all in the order of the first model's."""
    if class_names is None:
        class_names = _ordered_categories(others["labels"], scores)
    elif isinstance(class_names, Mapping):
        class_names = names_by_number(class_names, "class_names")
    elif isinstance(class_names, str | bytes | set | frozenset) or not np.iterable(class_names):
        raise TypeError(f"class_names must be a list of names, not {class_names!r:.60}")
    given = None if class_names is None else list(map(str, as_list(class_names)))
    values = match_rows(scores | others, _PER_ROW)
    if given is not None:
        values |= _renamed_tables(values, list(scores), given)
    values, columns = match_columns(values, _PER_ROW)
    names = given if columns is None else list(map(str, columns))
    order = column_order(names, "scores", given, "class_names") if given else None
    return values, Classes(names, order)


def _renamed_tables(
    values: dict[str, Any], models: list[str], class_names: list[str]
) -> dict[str, Named]:
    """The models' scores, and every table whose columns are called like those of the first."""
    original, tables = column_names(values[models[0]]), {}
    for name, value in values.items():
        names = column_names(value)
        if name not in _PER_ROW and are_names(original) and _are_same(names, original):
            names = original
        elif name not in models:
            continue
        array = as_array(in_order(value, name, names, models[0]), name)
        if array.shape[-1:] != (len(class_names),):
            raise ValueError(
                f"class_names has {len(class_names)} names, but {name} has the shape "
                f"{array.shape}, with the labels on its last axis"
            )
        tables[name] = Named(array, columns=_renamed(names, name, class_names))
    return tables


def _renamed(names: Sequence[Any] | None, name: str, class_names: list[str]) -> list[str]:
    """What `class_names` calls each of these columns, of which there are as many."""
    if not are_names(names):
        return class_names
    if _are_same(names, class_names):
        order = order_by_name(class_names, "class_names", names, name, "columns")
        return [class_names[j] for j in order or range(len(names))]
    if (numbers := as_permutation(names)) is not None:
        return [class_names[j] for j in numbers]
    own, given, keys = _stems(names), _stems(class_names), loose_names(names)
    pairs = zip(map(loose_name, names), map(loose_name, class_names), strict=True)
    has_moved = any(old != new and new in keys for old, new in pairs)
    if has_moved or (own != given and set(own) == set(given)):
        raise MismatchError(
            f"class_names ({listed(class_names)}) seems to be in another order than the columns "
            f"of {name} ({listed(names)})",
            "columns",
            f"List it in their order, or if it is, pass {name}.to_numpy()",
        )
    return class_names


def _stems(names: Sequence[Any]) -> list[str]:
    """Letters and digits, without a prefix or a suffix that all share: cat for logit_cat."""
    stems = ["".join(filter(str.isalnum, loose_name(name))) for name in names]
    for _ in ("prefix", "suffix"):
        n_shared = len(
            list(itertools.takewhile(lambda same: len({*same}) == 1, zip(*stems, strict=False)))
        )
        stems = [stem[n_shared:][::-1] for stem in stems]
    return stems


def _are_same(names: Sequence[Any] | None, others: Sequence[Any]) -> bool:
    """In any order and spelling."""
    return names is not None and loose_names(names) == loose_names(others)


def _ordered_categories(labels: Any, scores: dict[str, Any]) -> list[Any] | None:
    """Names for columns that have none. The order of other categories is an accident of storage."""
    kind = getattr(labels, "dtype", getattr(labels, "type", None))
    # polars declares an order with an Enum, and pandas and Arrow with a flag.
    if not getattr(kind, "ordered", type(kind).__name__ == "Enum"):
        return None
    labels = labels.combine_chunks() if hasattr(labels, "chunks") else labels
    names = as_list(labels.dictionary if hasattr(labels, "dictionary") else labels.dtype.categories)
    for name, value in scores.items():
        own = column_names(value)
        has_other_names = are_names(own) and not _are_same(own, names)
        if has_other_names or as_array(value, name).shape[-1:] != (len(names),):
            return None
    return None if names == list(range(len(names))) else names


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
