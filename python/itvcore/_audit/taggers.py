"""The inputs of an audit whose constraint is a `Chain`."""

from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array, as_array
from itvcore._inputs.class_names import Classes, match_classes
from itvcore._inputs.orders import column_order
from itvcore._inputs.rows import match_rows
from itvcore._rules import Chain


def match_tags(
    chain: Chain, scores: dict[str, Any], class_names: Any, **others: Any
) -> tuple[dict[str, Any], Classes]:
    """As `match_classes`, but in the order of the chain's tags, and with no mask."""
    if others["labels"] is None or others.get("probs") is not None:
        raise ValueError(
            "with a Chain, pass the true tags as labels, and no probs: the probabilities of single "
            "tags don't give those of sequences, which the relative errors would need"
        )
    for name, value in scores.items():
        chain._check_shape(shape := as_array(value, name).shape, name)
    groups = others.get("groups")
    if groups is not None and as_array(groups, "groups").shape == shape[:-2]:
        groups = match_rows(scores | others, {"labels": 1, "groups": 2})["groups"]
        others["groups"] = np.repeat(as_array(groups, "groups")[..., None], shape[-2], axis=-1)
    given, classes = match_classes(
        scores, chain.tags if class_names is None else class_names, **others
    )
    if order := column_order(classes.names, "scores", chain.tags, "the chain"):
        given |= {name: as_array(given[name], name)[..., order] for name in scores}
        columns = np.argsort(order)[classes.order or slice(None)]
        classes = Classes(np.take(classes.names or [], order).tolist(), columns.tolist())
    return given, classes


def check_whole_sequences(members: dict[Any, Array], n_positions: int) -> None:
    owners: dict[int, Any] = {}
    for group, rows in members.items():
        for sequence in np.unique(rows // n_positions).tolist():
            if owners.setdefault(sequence, group) is not group:
                raise ValueError(
                    f"groups puts sequence {sequence} in both {owners[sequence]!r:.60} and "
                    f"{group!r:.60}, but a Chain decodes whole sequences: give each one group"
                )
