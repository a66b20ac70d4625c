"""Losses, risks and relative errors, with the arguments of the functions in `itvcore`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._arithmetic import Bools, Floats, difference, weigh
from ._catalogue import loss_scale
from ._rows import LossRows

LEAST_PROBABILITY = 1e-100


@dataclass(frozen=True)
class RelativeError:
    """The relative errors of each row, without and with its mask.

    Examples
    --------
    >>> from itvcore import reference
    >>> bool(reference.relative_error([1, 0], [0.5, 0.5], [True, False]).violated)
    False
    """

    unconstrained: Floats
    constrained: Floats
    gap: Floats
    violated: Bools
    rejected: Bools


def loss_values(
    scores: ArrayLike,
    labels: ArrayLike,
    allowed: ArrayLike | None = None,
    *,
    loss: str = "cross_entropy",
    fill: float = -np.inf,
    infeasible: str = "raise",
    class_weights: ArrayLike | None = None,
) -> Floats:
    """Compute the loss of each row's masked scores, as `itvcore.loss_values` does.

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
    fill : float
        The score of forbidden labels.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.

    Returns
    -------
    ndarray of shape (...)
        The loss at each row's true label.

    Examples
    --------
    >>> from itvcore import reference
    >>> float(reference.loss_values([2, -1, 0.5], 2, loss="margin:hinge"))
    2.5
    """
    rows = LossRows(loss, allowed, fill, infeasible, class_weights, scores=scores, labels=labels)
    return rows.risk()


def risk(
    scores: ArrayLike,
    probs: ArrayLike,
    allowed: ArrayLike | None = None,
    *,
    loss: str = "cross_entropy",
    fill: float = -np.inf,
    infeasible: str = "raise",
    class_weights: ArrayLike | None = None,
) -> Floats:
    """Compute the expected loss of each row's masked scores, as `itvcore.risk` does.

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
    fill : float
        The score of forbidden labels.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.

    Returns
    -------
    ndarray of shape (...)
        The risk of each row.

    Examples
    --------
    >>> from itvcore import reference
    >>> float(reference.risk([2, -1, 0.5], [0.5, 0.3, 0.2], loss="zero_one"))
    0.5
    """
    rows = LossRows(loss, allowed, fill, infeasible, class_weights, scores=scores, probs=probs)
    return rows.risk()


def best_risk(
    probs: ArrayLike,
    allowed: ArrayLike | None = None,
    *,
    loss: str = "cross_entropy",
    fill: float = -np.inf,
    infeasible: str = "raise",
    class_weights: ArrayLike | None = None,
) -> Floats:
    """Compute the lowest risk that any scores can reach, as `itvcore.best_risk` does.

    Parameters
    ----------
    probs : array-like of shape (..., K)
        The true probabilities.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    loss : str
        The name of the loss.
    fill : float
        The score of forbidden labels.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.

    Returns
    -------
    ndarray of shape (...)
        The infimum of each row's risk under the mask.

    Examples
    --------
    >>> from itvcore import reference
    >>> float(reference.best_risk([0.5, 0.25, 0.25], [False, True, True], loss="zero_one"))
    0.75
    """
    rows = LossRows(loss, allowed, fill, infeasible, class_weights, probs=probs)
    with np.errstate(all="ignore"):
        return rows.masked(rows.family.best_risk(rows.p, rows.allowed, rows.fill))


def best_scores(
    probs: ArrayLike, *, loss: str = "cross_entropy", class_weights: ArrayLike | None = None
) -> Floats:
    """Compute the scores of a perfect model, as `itvcore.best_scores` does.

    Parameters
    ----------
    probs : array-like of shape (..., K)
        The true probabilities.
    loss : str
        The name of the loss.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.

    Returns
    -------
    ndarray of shape (..., K)
        Finite scores whose unmasked risk is the best to within 1e-9 of the loss's scale.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.best_scores([0.2, 0.7, 0.1], loss="margin:hinge").tolist()
    [0.0, 1.0, 0.0]
    """
    rows = LossRows(loss, probs=probs, class_weights=class_weights)
    with np.errstate(all="ignore"):
        h = rows.family.best_scores(np.maximum(rows.p, LEAST_PROBABILITY))
    return rows.shaped(h[:, 1]) if rows.binary else h.reshape(*rows.shape, h.shape[1])


def relative_error(
    scores: ArrayLike,
    probs: ArrayLike,
    allowed: ArrayLike | None,
    *,
    loss: str = "cross_entropy",
    fill: float = -np.inf,
    infeasible: str = "raise",
    class_weights: ArrayLike | None = None,
) -> RelativeError:
    """Compute each row's risk above the best risk, as `itvcore.relative_error` does.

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
    fill : float
        The score of forbidden labels.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.

    Returns
    -------
    RelativeError
        An object with `unconstrained`, `constrained`, `gap`, `violated` and `rejected`, each of
        shape (...).

    Examples
    --------
    >>> from itvcore import reference
    >>> r = reference.relative_error([3, 1, 2], [0.5, 0.5, 0], [0, 1, 1], loss="zero_one")
    >>> float(r.unconstrained), float(r.constrained), bool(r.violated)
    (0.0, 0.5, True)
    """
    rows = LossRows(loss, allowed, fill, infeasible, class_weights, scores=scores, probs=probs)
    everything = np.ones_like(rows.allowed)
    rows.check_scores(everything)
    with np.errstate(all="ignore"):
        u = np.maximum(rows.family.excess(rows.h, rows.p, everything, -np.inf), 0)
        c = np.maximum(rows.family.excess(rows.h, rows.p, rows.allowed, rows.fill), 0)
        u, c = weigh(rows.scale * rows.has_scores, u), weigh(rows.scale * ~rows.rejected, c)
        gap = difference(c, u)
    weights = np.asarray(1 if class_weights is None else class_weights, np.float64)
    scale = loss_scale(loss, rows.p.shape[1]) * np.maximum(rows.scale, weights[weights > 0].min())
    violated = gap > 1e-9 * np.maximum(scale, u)
    return RelativeError(*map(rows.shaped, (u, c, gap, violated, rows.rejected)))
