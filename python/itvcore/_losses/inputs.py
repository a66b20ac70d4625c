"""The arrays of a loss function, in the form that the core takes."""

from typing import Any, NamedTuple, Self

from itvcore._inputs.arrays import Array, Shape, as_numbers, as_rows, broadcast, new_array
from itvcore._inputs.batch import CoreMask, as_allowed
from itvcore._inputs.frames import Named, has_names
from itvcore._inputs.names import BY_NUMBER, match
from itvcore._inputs.scalars import as_fill, rejects
from itvcore._losses.parsing import ParsedLoss, as_loss


class LossInputs(NamedTuple):
    loss: ParsedLoss
    # Of the leading axes, broadcast.
    shape: Shape
    n_classes: int
    # For a binary loss, with a last axis of length 1.
    scores: Array | None
    probs: Array | None
    allowed: CoreMask
    fill: float
    reject: bool
    labels: Array | None = None


class ErrorArrays(NamedTuple):
    """Where the core writes relative errors."""

    unconstrained: Array
    constrained: Array
    gap: Array
    violated: Array
    rejected: Array

    @classmethod
    def empty(cls, shape: Shape) -> Self:
        return cls(*(new_array(shape, dtype) for dtype in (float, float, float, bool, bool)))


def loss_inputs(
    loss: ParsedLoss, allowed: object, fill: object, infeasible: object, **arrays: object
) -> LossInputs:
    """Check `scores`, `probs` and `labels`, given by keyword, against each other and the mask."""
    scores, probs = arrays.get("scores"), arrays.get("probs")
    # Where only the labels have names, position decides.
    if loss.weight_names is not None or has_names(allowed, scores, probs):
        weights: Any = loss.weight_array
        weights = weights if loss.weight_names is None else Named(weights, None, loss.weight_names)
        (*matched, allowed, weights), _ = match(
            arrays | {"allowed": allowed, "class_weights": weights},
            per_row=arrays if loss.is_binary else ["labels"],
            columns=BY_NUMBER if loss.is_binary or "labels" in arrays else None,
        )
        arrays = dict(zip(arrays, matched, strict=True))
        loss = loss if loss.weight_names is None else as_loss(loss.custom or loss.name, weights)
    labels = None
    if "labels" in arrays:
        labels = as_numbers(arrays.pop("labels"), "labels", booleans=loss.is_binary)
    rows = {
        name: as_numbers(value, name)[..., None] if loss.is_binary else as_rows(value, name)
        for name, value in arrays.items()
    }
    widths = {array.shape[-1] for array in rows.values()}
    if len(widths) > 1:
        raise ValueError(
            f"scores has the shape {rows['scores'].shape} and probs {rows['probs'].shape}: their "
            "last axes must hold the same labels"
        )
    n_classes = 2 if loss.is_binary else widths.pop()
    loss.core.check_labels(n_classes)
    mask, mask_shape = as_allowed(allowed, n_classes)
    leading = {name: array.shape[:-1] for name, array in rows.items()}
    return LossInputs(
        loss,
        broadcast(**leading, labels=() if labels is None else labels.shape, allowed=mask_shape),
        n_classes,
        rows.get("scores"),
        rows.get("probs"),
        mask,
        as_fill(fill),
        rejects(infeasible),
        labels,
    )
