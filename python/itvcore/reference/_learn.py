"""The partial-label losses, as their definitions read: in float64, rounded once at the end."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._losses.parsing import as_partial_loss
from ._arguments import Array, broadcast, check_feasible, rounded
from ._arithmetic import log_sum_exp


def loss_and_grad(
    scores: ArrayLike, allowed: Any, *, loss: str = "libra", infeasible: str = "raise"
) -> tuple[Array, Array]:
    """Compute a partial-label loss and its gradient, as `itvcore.learn.loss_and_grad` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    loss : str
        A name from `itvcore.learn.LOSSES`.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    values : ndarray of shape (...)
        The loss of each row.
    grads : ndarray of shape (..., K)
        Its gradient in the scores.

    Examples
    --------
    >>> from itvcore import reference
    >>> value, grad = reference.loss_and_grad([2.0, 0.0, 3.0], [True, True, False])
    >>> round(float(value), 4), grad.tolist()
    (2.0, [-0.5, -0.5, 1.0])
    """
    z, keep = broadcast(scores, allowed)
    z = z.astype(np.float64)
    finite = np.isfinite(z).all(axis=-1)
    if not finite.all():
        raise ValueError(f"scores must be finite, but row {np.argmin(finite)} isn't.")
    check_feasible(keep.any(axis=-1), infeasible)

    informative = keep.any(axis=-1) & ~keep.all(axis=-1)
    values, grads = np.zeros(informative.shape), np.zeros(z.shape)
    values[informative], grads[informative] = _formula(z[informative], keep[informative], loss)
    return rounded(values, scores), rounded(grads, scores)


def descend(
    scores: ArrayLike,
    allowed: Any,
    *,
    loss: str = "libra",
    learning_rate: float = 0.1,
    steps: int = 100,
    infeasible: str = "raise",
) -> Array:
    """Run gradient descent on the scores themselves, as `itvcore.learn.descend` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    loss : str
        A name from `itvcore.learn.LOSSES`.
    learning_rate : float
        The step size.
    steps : int
        The number of steps.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (steps + 1, ..., K)
        The unmasked softmax at the start and after each step.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.descend([0.0, 0.0, 0.0], [True, True, False])[-1].round(4).tolist()
    [0.5, 0.5, 0.0]
    """
    z, keep = broadcast(scores, allowed)
    path = [z.astype(np.float64)]
    for _ in range(steps):
        _, grads = loss_and_grad(path[-1], keep, loss=loss, infeasible=infeasible)
        path.append(path[-1] - learning_rate * grads)
    return rounded(np.exp(_log_softmax(np.stack(path), True)), scores)


def _formula(z: Array, allowed: Array, loss: str) -> tuple[Array, Array]:
    """For rows (n, K) that allow some labels but not all."""
    name, parameter = as_partial_loss(loss)
    log_q = _log_softmax(z, True)
    q, even = np.exp(log_q), allowed / allowed.sum(axis=1, keepdims=True)

    if name in ("nll", "nll_entropy"):
        log_given = _log_softmax(z, allowed)
        given, surprisal = np.exp(log_given), np.where(allowed, -log_given, 0.0)
        entropy = (given * surprisal).sum(axis=1, keepdims=True)
        value = -log_sum_exp(np.where(allowed, log_q, -np.inf))[:, None] - parameter * entropy
        return value[:, 0], q - given - parameter * given * (surprisal - entropy)
    if name in ("libra", "libra_damped"):
        log_lost = log_sum_exp(np.where(allowed, -np.inf, log_q))[:, None]
        value = log_lost - (even * log_q).sum(axis=1, keepdims=True)
        damping = np.exp(log_lost) if name == "libra_damped" else 1.0
        return (damping * value)[:, 0], damping * (np.exp(_log_softmax(z, ~allowed)) - even)
    if name == "sag":
        grad = ~allowed / (~allowed).sum(axis=1, keepdims=True) - even
        return (grad * z).sum(axis=1), grad
    weights = {"uniform": even, "merit": np.exp(_log_softmax(parameter * z, allowed))}[name]
    return -(weights * log_q).sum(axis=1), q - weights


def _log_softmax(z: Array, members: Array | bool) -> Array:
    """The log of the softmax over the members, and -inf elsewhere."""
    z = np.where(members, z, -np.inf)
    shifted = z - z.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
