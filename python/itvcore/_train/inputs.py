"""The arguments of a fit, in the form that the core takes."""

from typing import Any, NamedTuple

import numpy as np

from itvcore._core import train
from itvcore._inputs.arrays import Array, Shape, as_array, as_numbers, broadcast
from itvcore._inputs.batch import CoreMask, as_allowed
from itvcore._inputs.frames import column_names
from itvcore._inputs.masks import Bitmask
from itvcore._inputs.names import BY_NUMBER, in_order, match_columns
from itvcore._inputs.rows import match_rows
from itvcore._inputs.scalars import as_count, as_float, skips
from itvcore._losses.parsing import ParsedLoss, as_differentiable


class FitInputs(NamedTuple):
    loss: ParsedLoss
    # Of the models and their rows, broadcast.
    shape: Shape
    n_classes: int
    x: Array
    labels: Array
    allowed: CoreMask
    l2: float
    skips_forbidden: bool


def fit_inputs(
    x: Any, labels: Any, allowed: Any, n_classes: Any, loss: str, l2: float, forbidden_label: str
) -> FitInputs:
    parsed, penalty, skip = as_differentiable(loss), as_float(l2, "l2"), skips(forbidden_label)
    # The columns of x are features, so only its rows are matched with the mask's.
    named = match_rows({"x": x, "labels": labels, "allowed": allowed}, {"labels": 1})
    matched, names = match_columns(named, ["x", "labels"], BY_NUMBER)
    x, labels, allowed = matched.values()
    labels = _as_numbered(as_array(labels, "labels"), list(names or ()))
    x = as_numbers(in_order(x, "x", column_names(x), "its first model"), "x", booleans=True)
    labels = as_numbers(labels, "labels", booleans=True)
    # A column of labels would broadcast to a model for each row.
    if x.ndim < 2 or labels.shape[-1:] != x.shape[-2:-1]:
        raise ValueError(
            f"x must have the shape (..., n, d) and labels (..., n), not {x.shape} and "
            f"{labels.shape}"
        )
    if n_classes is None:
        n_classes = 2 if parsed.is_binary else _count_classes(labels, allowed)
    n_classes = as_count(n_classes, "n_classes", 2, train.MAX_CLASSES)
    mask, mask_shape = as_allowed(allowed, n_classes)
    shape = broadcast(x=x.shape[:-1], labels=labels.shape, allowed=mask_shape)
    inputs = FitInputs(parsed, shape, n_classes, x, labels, mask, penalty, skip)
    train.check_limits(inputs)
    return inputs


def _as_numbered(labels: Array, names: list[Any]) -> Array:
    """Labels are the names of the mask's columns if they are text, or if those are numbers."""
    is_text = labels.dtype.kind in "OU" and any(isinstance(x, str) for x in labels.flat)
    if not is_text and all(isinstance(x, str) or x == j for j, x in enumerate(names)):
        return labels
    columns = {name: j for j, name in enumerate(names) if names.count(name) == 1}
    try:
        return np.reshape([columns[label] for label in labels.ravel().tolist()], labels.shape)
    except KeyError as error:
        raise ValueError(
            f"labels holds {error!s:.60}, which names no single column of allowed: give allowed as "
            "a data frame with a column for each label, or pass arrays with labels from 0 to K - 1"
        ) from None


def _count_classes(labels: Array, allowed: Any) -> int:
    if isinstance(allowed, Bitmask):
        return allowed.n_classes
    if shape := np.shape(allowed):
        return int(shape[-1])
    # A broadcast axis may be too long to scan, and has nothing new.
    own = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    # The core names the row of a label that is NaN or past the limit.
    return int(min(float(np.fmax.reduce(own, None, initial=1)) + 1, train.MAX_CLASSES))
