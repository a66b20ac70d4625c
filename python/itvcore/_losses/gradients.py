"""Losses and risks with their gradients, for training under a mask."""

import math
from typing import Any, Literal

from numpy.typing import ArrayLike

from itvcore._core import losses
from itvcore._inputs.arrays import Array, new_array, result_dtype, unwrap
from itvcore._inputs.batch import Allowed
from itvcore._inputs.frames import column_names
from itvcore._inputs.orders import column_order
from itvcore._inputs.out import as_out
from itvcore._inputs.scalars import as_count, skips
from itvcore._losses.inputs import LossInputs, loss_inputs
from itvcore._losses.parsing import as_differentiable


def loss_and_grad(
    scores: ArrayLike,
    labels: ArrayLike,
    allowed: Allowed = None,
    *,
    loss: str = "cross_entropy",
    class_weights: ArrayLike | None = None,
    ignore_index: int | None = None,
    forbidden_label: Literal["raise", "skip"] = "raise",
    out: Array | None = None,
) -> tuple[Any, Any]:
    """Compute each row's loss under the exact mask, and its gradient in the scores.

    The value is that of `loss_values`. The gradient is exactly 0 at a forbidden label, whatever
    its score is. For cross-entropy it is q − onehot(y) on the allowed labels, where q is their
    softmax. At a kink, the slope is the one just above it: a hinge has the slope 0 at the margin 1.
    In the family `margin`, the first of tied rivals takes the gradient.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores h, without the mask. For a binary loss, the shape is (...).
    labels : array-like of int of shape (...)
        The true labels, from 0 to K - 1. For a binary loss, 0 and 1, or -1 and +1.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    loss : str
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a formula. It must be
        `differentiable`, as `loss_info` tells.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.
    ignore_index : int, optional
        A row with this label has the value 0 and the gradient 0, whatever its scores are.
    forbidden_label : {"raise", "skip"}
        For a row whose true label is forbidden: raise `ValueError`, or treat it as ignored.
    out : ndarray, optional
        Where to write the gradients. It may be `scores` itself, which an error then leaves as is.

    Returns
    -------
    values : ndarray of shape (...)
        The loss of each row. It is float32 for floating-point scores of up to 32 bits, and
        otherwise float64.
    grads : ndarray of shape (..., K)
        The gradient of each row's loss, in the same dtype. For a binary loss, the shape is (...).

    Raises
    ------
    ValueError
        If the loss has no gradient, a label is out of range or forbidden, or an allowed score is
        NaN or +inf. The message names the first such row, by its flat index.
    InfeasibleError
        If a row that counts has no allowed score above -inf.

    See Also
    --------
    - `risk_and_grad`, for probabilities as targets.
    - `itvcore.learn.loss_and_grad`, for training on masks without true labels.

    Examples
    --------
    >>> import itvcore as itv
    >>> value, grad = itv.loss_and_grad([0.0, 0.0, 200.0], 0, [True, True, False])
    >>> round(float(value), 4), grad.tolist()
    (0.6931, [-0.5, 0.5, 0.0])
    """
    parsed = as_differentiable(loss, class_weights)
    if ignore_index is not None:
        ignore_index = as_count(ignore_index, "ignore_index", -(2**63), 2**64 - 1)
    names = None if parsed.is_binary else column_names(scores)
    inputs = loss_inputs(parsed, allowed, -math.inf, "raise", scores=scores, labels=labels)
    values, grads = gradients(inputs, out, ignore_index, skips(forbidden_label))
    # Columns that are named by label numbers were sorted, and a gradient must follow its scores.
    if order := column_order(names, "scores", None, ""):
        grads[..., order] = grads.copy()
    return values, grads


def risk_and_grad(
    scores: ArrayLike,
    probs: ArrayLike,
    allowed: Allowed = None,
    *,
    loss: str = "cross_entropy",
    class_weights: ArrayLike | None = None,
    out: Array | None = None,
) -> tuple[Any, Any]:
    """Compute each row's risk under the exact mask, and its gradient in the scores.

    This is `loss_and_grad` for soft targets, such as a teacher's probabilities. The value is that
    of `risk`, so an unbounded loss gives +inf if a forbidden label has any probability. The terms
    that the mask makes infinite are constants, and the gradient is that of the others. For
    cross-entropy it is p(A) q − p on the allowed labels A.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores h, without the mask. For a binary loss, the shape is (...).
    probs : array-like of shape (..., K)
        The true probabilities p. Each row sums to 1 within 1e-3. For a binary loss, the probability
        of the positive label, of shape (...).
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    loss : str
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a formula. It must be
        `differentiable`, as `loss_info` tells.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.
    out : ndarray, optional
        Where to write the gradients. It may be `scores` itself, which an error then leaves as is.

    Returns
    -------
    risks : ndarray of shape (...)
        The risk of each row. It is float32 for floating-point scores of up to 32 bits, and
        otherwise float64.
    grads : ndarray of shape (..., K)
        The gradient of each row's risk, in the same dtype. For a binary loss, the shape is (...).

    Raises
    ------
    ValueError
        If the loss has no gradient, a row of `probs` is not a distribution, or an allowed score is
        NaN or +inf.
    InfeasibleError
        If a row has no allowed score above -inf.

    Examples
    --------
    >>> import itvcore as itv
    >>> risk, grad = itv.risk_and_grad([0.0, 0.0, 200.0], [0.75, 0.25, 0], [True, True, False])
    >>> round(float(risk), 4), grad.tolist()
    (0.6931, [-0.25, 0.25, 0.0])
    """
    parsed = as_differentiable(loss, class_weights)
    inputs = loss_inputs(parsed, allowed, -math.inf, "raise", scores=scores, probs=probs)
    return gradients(inputs, out)


def gradients(
    inputs: LossInputs,
    out: Array | None,
    ignore_index: int | None = None,
    skips_forbidden: bool = False,
    factor: float = 1.0,
) -> tuple[Any, Any]:
    """`factor` is positive and multiplies the gradients alone, which spares a mean another pass."""
    assert inputs.scores is not None
    is_binary, mask = inputs.loss.is_binary, inputs.allowed
    scores = inputs.scores[..., 0] if is_binary else inputs.scores
    shape, dtype = inputs.shape + (() if is_binary else scores.shape[-1:]), result_dtype(scores)
    memory = mask[0] if isinstance(mask, tuple) else mask
    grads = as_out(out, shape, dtype, scores, memory, labels=inputs.labels, probs=inputs.probs)
    values, rows = new_array(inputs.shape, dtype), grads[..., None] if is_binary else grads
    losses.gradients(inputs, ignore_index, skips_forbidden, factor, values, rows)
    return unwrap(values), unwrap(grads) if out is None else grads
