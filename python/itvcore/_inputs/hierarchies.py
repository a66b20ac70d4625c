"""A hierarchy as a list, a table's column or a dict, with its parents given by number or name."""

from collections.abc import Iterable, Mapping
from typing import Any

from itvcore._inputs.frames import axis_names, is_counting


def number_parents(parents: Any, labels: list[str] | None) -> tuple[Any, list[str] | None]:
    """Each label's parents as numbers, and the labels' names. What makes no sense is left as is."""
    if isinstance(parents, Mapping):
        return _from_pairs(parents.items(), labels)
    axes = axis_names(parents)
    if len(axes) == 1 and axes[0] is not None and not is_counting(axes[0]):
        if axes[0].dtype.kind in "iuf":
            raise ValueError(
                "the index of parents is not 0, 1, 2, ..., so its values could be entries of that "
                "index or positions. Pass parents.to_dict() for the first, or parents.tolist()"
            )
        if parents.dtype.kind not in "iuf":
            return _from_pairs(zip(axes[0], parents, strict=True), labels)
    if not isinstance(parents, Iterable) or isinstance(parents, str | bytes | set | frozenset):
        raise TypeError(f"parents must be a list or a dict, not {type(parents).__name__}")
    places = {"": -1} | {name: place for place, name in enumerate(labels or ())}
    rows = (
        (_place(x, places) if labels and isinstance(x, str) else x for x in _listed(entry))
        for entry in (parents.to_pylist() if hasattr(parents, "to_pylist") else parents)
    )
    return rows, labels


def _from_pairs(
    pairs: Iterable[tuple[Any, Any]], labels: list[str] | None
) -> tuple[list[list[int]], list[str] | None]:
    by_name: dict[str, list[str]] = {}
    for key, entry in pairs:
        by_name.setdefault(str(_plain(key)), []).extend(map(str, _listed(entry)))
    numbers = list(map(str, range(len(by_name))))
    is_numbered = by_name.keys() == set(numbers) and not by_name.keys() <= set(labels or ())
    names = numbers if is_numbered else labels or list(by_name)
    places = {"": -1, "-1": -1} | {name: place for place, name in enumerate(names)}
    rows = {_place(name, places): [_place(x, places) for x in own] for name, own in by_name.items()}
    return [rows.get(place, []) for place in range(len(names))], labels if is_numbered else names


def _place(name: str, places: dict[str, int]) -> int:
    if name not in places:
        raise ValueError(
            f"parents mentions {name!r:.60}, which is not one of the labels. Check its spelling, "
            "or list every name in labels, in the order of the scores"
        )
    return places[name]


def _listed(entry: Any) -> Iterable[Any]:
    """One label's parents, without the missing values that stand for none."""
    entry = _plain(entry)
    is_one = isinstance(entry, str | bytes) or not isinstance(entry, Iterable)
    return (x for x in map(_plain, [entry] if is_one else entry) if x is not None)


def _plain(value: Any) -> Any:
    """In Python's own types. A table has floats for whole numbers, and NaN or NA for None."""
    if type(value) is int:
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if type(value).__name__ == "NAType" or value != value else value
