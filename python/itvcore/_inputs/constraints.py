"""The names rule for the arguments of rules, sums and chains, here and in the reference.

`labels` and `tags` are the constraint's own names, if it has any.
"""

from typing import Any

import numpy as np

from itvcore._inputs.arrays import as_array
from itvcore._inputs.frames import Named, as_list, axis_names, column_names
from itvcore._inputs.names import BY_NUMBER, aligned, in_order, match
from itvcore._inputs.orders import column_order
from itvcore._inputs.rows import match_rows


def match_labels(labels: list[str] | None, **tables: Any) -> list[Any]:
    return match(tables, columns=labels or BY_NUMBER, owner="the rules")[0]


def match_totals(scores: Any, totals: Any) -> list[Any]:
    if type(scores) is np.ndarray:
        return [scores, totals]
    inputs = {"scores": scores, "totals": totals}
    return match(inputs, per_row=["totals"], inner={"totals": 1}, columns=BY_NUMBER)[0]


def match_sequences(tags: list[str] | None, scores: Any, allowed: Any, lengths: Any) -> list[Any]:
    inputs, columns = {"scores": scores, "allowed": allowed, "lengths": lengths}, tags or BY_NUMBER
    inner = {"lengths": 1}
    return match(inputs, per_row=inner, inner=inner, columns=columns, owner="the chain")[0]


def match_transitions(transitions: Any, start: Any, end: Any) -> tuple[list[str] | None, list[Any]]:
    """A chain's tags, if its arguments name them, and those arguments in the tags' order."""
    matched, names = match({"transitions": transitions, "start": start, "end": end})
    axes = axis_names(transitions)
    if len(axes) == 2 and axes[0] is not None:
        index = as_list(axes[0])
        if order := column_order(index, "transitions.index", names, "its columns"):
            matched[0] = as_array(matched[0], "transitions")[order]
    tags = list(map(str, names or ()))
    return tags if tags and len(set(tags)) == len(tags) else None, matched


def match_outcomes(labels: list[str] | None, scores: Any, outcomes: Any, probs: Any) -> list[Any]:
    """`probs` has the rows of `scores`, and a column for each row of `outcomes`."""
    scores, probs = match_rows({"scores": scores, "probs": probs}, {}).values()
    index = (axis_names(outcomes) or [None])[0]
    probs = in_order(probs, "probs", None if index is None else as_list(index), "outcomes' rows")
    if (names := column_names(outcomes)) is not None:
        outcomes = Named(as_array(aligned(outcomes, "outcomes"), "outcomes"), columns=names)
    return [*match_labels(labels, scores=scores, outcomes=outcomes), probs]
