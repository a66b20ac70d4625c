"""The constructors' arguments, checked and turned into plain lists."""

import collections
import contextlib
import itertools
import numbers
import unicodedata
from collections.abc import Iterator, KeysView, Mapping, Sequence, Set
from typing import Any

from itvcore._core.rules import MAX_LABELS, MAX_TAGS
from itvcore._inputs.class_names import names_by_number
from itvcore._inputs.errors import MismatchError
from itvcore._inputs.frames import are_names
from itvcore._inputs.orders import column_order
from itvcore._inputs.scalars import as_count

MAX_TEXT = 2**24
MAX_ENTRIES = 5_000_000


def as_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string of rules, one a line, not {type(text).__name__}")
    if len(text) > MAX_TEXT:
        raise ValueError(
            f"text is longer than the limit of {MAX_TEXT:,} characters: shorten it, for example "
            "with at_most_one in place of a rule for each pair"
        )
    # A lone surrogate becomes "?", which the parser can point to.
    return text.encode(errors="replace").decode()


def composed(names: list[str]) -> list[str]:
    """With their accents composed, unless only that tells two of them apart."""
    normal = [unicodedata.normalize("NFC", name) for name in names]
    return names if len(set(normal)) < len(names) else normal


def as_names(
    labels: object, what: str = "labels", limit: int = MAX_LABELS, *, ordered: bool = True
) -> list[str]:
    names = list(itertools.islice(items_of(labels, what, "a list of names", ordered), limit + 1))
    if len(names) > limit:
        advice = "split the rules into groups" if what == "labels" else "use fewer"
        raise ValueError(f"{what} is past the limit of {limit} names: {advice}")
    for label, name in enumerate(names):
        if not isinstance(name, str):
            raise TypeError(f"{what}[{label}] must be a string, not {name!r:.60}")
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} has {str(name)!r:.60} twice: give each its own name")
    return [str(name) for name in names]


def as_tags(tags: object) -> list[str]:
    listed = names_by_number(tags, "tags") if isinstance(tags, Mapping) else tags
    if not (names := as_names(listed, "tags", MAX_TAGS)):
        raise ValueError(f"tags must have from 1 to {MAX_TAGS:,} names, not 0")
    return names


def count_and_names(n_labels: object, labels: object) -> tuple[int | None, list[str] | None]:
    """The number of labels, if either argument gives it, and their names."""
    count = None if n_labels is None else as_count(n_labels, "n_labels", 1, MAX_LABELS)
    if labels is None:
        return count, None
    names = as_names(labels)
    if count not in (None, len(names)):
        raise ValueError(f"labels has {len(names)} names, but there are {count} labels")
    return len(names), names


def places_on_left(left: Sequence[Any], right: Sequence[Any]) -> list[int] | None:
    """For ``&``, where each label on the right stands on the left, or None if in its own place."""
    cause = f"they have {len(left)} and {len(right)}"
    try:
        if len(left) == len(right):
            is_named = are_names(left) and are_names(right)
            return column_order(left, "the left", right, "the right") if is_named else None
    except MismatchError as error:
        cause = error.cause
    raise ValueError(
        f"& needs the same labels on both sides, but {cause}: give both the full list, as labels "
        "that no rule mentions are free"
    )


def as_integer_lists(rows: object, name: str, form: str) -> list[list[int]]:
    lists, room = [], MAX_ENTRIES
    for index, row in enumerate(items_of(rows, name, "a list", ordered=False)):
        items = row.tolist() if hasattr(row, "tolist") else row
        entries = list(itertools.islice(items_of(items, f"{name}[{index}]", form, False), room + 1))
        room -= max(len(entries), 1)
        if room < 0:
            raise ValueError(
                f"{name} is past the limit of {MAX_ENTRIES:,} numbers in all: split the rules "
                "into groups that share no label"
            )
        for entry in entries:
            if type(entry) is not int and (
                isinstance(entry, bool) or not isinstance(entry, numbers.Integral)
            ):
                raise TypeError(f"{name}[{index}] holds {entry!r:.60}, but must be {form}")
            if abs(int(entry)) >= 2**63:
                raise ValueError(f"{name}[{index}] holds a number too large to be a label")
        lists.append(entries)
    return lists


def items_of(value: Any, name: str, form: str, ordered: bool) -> Iterator[Any]:
    if type(value) is list:
        return iter(value)
    is_shuffled = ordered and isinstance(value, Set) and not isinstance(value, KeysView)
    with contextlib.suppress(TypeError):
        if not (is_shuffled or isinstance(value, str | bytes | Mapping)):
            return iter(value)  # type: ignore[no-any-return]
    raise TypeError(f"{name} must be {form}, not {value!r:.60}")
