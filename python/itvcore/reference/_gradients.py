"""Gradients by differences of the plain losses, so that they share no formula with the core."""

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.frames import column_names
from .._inputs.orders import column_order
from .._inputs.scalars import skips
from .._losses.parsing import as_differentiable
from ._arithmetic import Floats, total, weigh
from ._rows import LossRows

STEP = 2.0**-14
# The weights of a central difference of the fourth order, by the number of steps.
STENCIL = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}


def supervised_loss_and_grad(
    scores: ArrayLike,
    labels: ArrayLike,
    allowed: ArrayLike | None = None,
    *,
    loss: str = "cross_entropy",
    class_weights: ArrayLike | None = None,
    ignore_index: int | None = None,
    forbidden_label: str = "raise",
) -> tuple[Floats, Floats]:
    """Compute each row's loss and its gradient, as `itvcore.loss_and_grad` does.

    The name `loss_and_grad` is that of the partial-label function here. See `risk_and_grad` for
    the accuracy of the gradient.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    labels : array-like of int of shape (...)
        The true labels.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    loss : str
        The name of the loss.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.
    ignore_index : int, optional
        The label of the rows to leave out. Their scores are still checked.
    forbidden_label : {"raise", "skip"}
        Whether a forbidden true label is an error, or its row is left out.

    Returns
    -------
    values : ndarray of shape (...)
        The loss of each row.
    grads : ndarray of shape (..., K)
        Its gradient in the scores.

    Examples
    --------
    >>> from itvcore import reference
    >>> value, grad = reference.supervised_loss_and_grad([0, 0, 200], 0, [True, True, False])
    >>> round(float(value), 4), grad.round(9).tolist()
    (0.6931, [-0.5, 0.5, 0.0])
    """
    name, arrays = as_differentiable(loss).name, {"scores": scores, "labels": labels}
    rows = LossRows(name, allowed, -np.inf, "reject", class_weights, ignore_index, **arrays)
    is_forbidden = total(rows.p * ~rows.allowed) > 0
    if not skips(forbidden_label) and is_forbidden.any():
        raise ValueError(f"labels has a forbidden label in row {is_forbidden.argmax()}")
    rows.rejected |= is_forbidden | (total(rows.p) == 0)
    # Columns that are named by label numbers were sorted, and a gradient must follow its scores.
    order = None if rows.binary else column_order(column_names(scores), "scores", None, "")
    grads = _gradient(rows)
    return rows.risk(), grads[..., np.argsort(order)] if order else grads


def risk_and_grad(
    scores: ArrayLike,
    probs: ArrayLike,
    allowed: ArrayLike | None = None,
    *,
    loss: str = "cross_entropy",
    class_weights: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """Compute each row's risk and its gradient, as `itvcore.risk_and_grad` does.

    The gradient comes from finite differences. It is accurate to about 1e-10 of the risk for
    finite scores below 1e4, and within 2e-4 of a kink it blends the two slopes.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    probs : array-like of shape (..., K)
        The true probabilities.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    loss : str
        The name of the loss.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.

    Returns
    -------
    risks : ndarray of shape (...)
        The risk of each row.
    grads : ndarray of shape (..., K)
        The gradient of its finite terms in the scores.

    Examples
    --------
    >>> from itvcore import reference
    >>> risk, grad = reference.risk_and_grad([0, 0, 200], [0.75, 0.25, 0], [True, True, False])
    >>> round(float(risk), 4), grad.round(9).tolist()
    (0.6931, [-0.25, 0.25, 0.0])
    """
    name = as_differentiable(loss).name
    rows = LossRows(name, allowed, class_weights=class_weights, scores=scores, probs=probs)
    return rows.risk(), _gradient(rows)


@np.errstate(all="ignore")
def _gradient(rows: LossRows) -> Floats:
    """The excess risk has the risk's finite terms, less a constant."""
    grads, k = np.zeros(rows.h.shape), rows.h.shape[1]
    for j in range(k):
        for n_steps, weight in STENCIL.items():
            moved = rows.h + n_steps * STEP * (np.arange(k) == j)
            grads[:, j] += weight / STEP * rows.family.excess(moved, rows.p, rows.allowed, -np.inf)
    grads = weigh((rows.scale * ~rows.rejected)[:, None] * rows.allowed, grads)
    return rows.shaped(grads[:, 1]) if rows.binary else grads.reshape(*rows.shape, k)
