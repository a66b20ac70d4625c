"""The names rule for the arguments of rules, sums and chains, here and in the reference.

`labels` and `tags` are the constraint's own names, if it has any.
"""

from typing import Any

import numpy as np

from itvcore._inputs.arrays import as_array
from itvcore._inputs.frames import Named, as_list, names_along
from itvcore._inputs.names import BY_NUMBER, by_number, in_order, match
from itvcore._inputs.orders import column_order
from itvcore._inputs.rows import match_rows


def match_labels(labels: list[str] | None, **tables: Any) -> list[Any]:
    return match(tables, columns=labels or BY_NUMBER, owner="the rules")[0]


def match_totals(scores: Any, totals: Any) -> list[Any]:
    if type(scores) is np.ndarray:
        return [scores, totals]
    inputs = {"scores": scores, "totals": totals}
    return match(inputs, per_sequence=["totals"], columns=BY_NUMBER)[0]


def match_sequences(tags: list[str] | None, inputs: dict[str, Any]) -> list[Any]:
    """The first input is `scores` or `tags`, and the others `allowed`, `lengths` or `where`."""
    per_row, columns = ("tags", "where"), tags or BY_NUMBER
    return match(
        inputs, per_row=per_row, per_sequence=["lengths"], columns=columns, owner="the chain"
    )[0]


def match_transitions(transitions: Any, start: Any, end: Any) -> tuple[list[str] | None, list[Any]]:
    """A chain's tags, if its arguments name them, and those arguments in the tags' order."""
    matched, names = match({"transitions": transitions, "start": start, "end": end})
    if order := column_order(_listed_rows(transitions), "transitions.index", names, "its columns"):
        matched[0] = as_array(matched[0], "transitions")[order]
    tags = list(map(str, names or ()))
    return tags if tags and len(set(tags)) == len(tags) else None, matched


def match_outcomes(labels: list[str] | None, scores: Any, outcomes: Any, probs: Any) -> list[Any]:
    """`probs` has the rows of `scores`, and a column for each row of `outcomes`."""
    scores, probs = match_rows({"scores": scores, "probs": probs}, {}).values()
    probs = in_order(probs, "probs", _listed_rows(outcomes), "outcomes' rows")
    vectors, names = by_number(outcomes, "outcomes")
    outcomes = vectors if names is None else Named(vectors, columns=names)
    return [*match_labels(labels, scores=scores, outcomes=outcomes), probs]


def _listed_rows(table: Any) -> list[Any] | None:
    return None if (index := names_along(table, 0)) is None else as_list(index)
