"""Losses, risks and relative errors of arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from itvcore._core import losses
from itvcore._inputs.arrays import Array, new_array, unwrap
from itvcore._inputs.batch import Allowed
from itvcore._inputs.scalars import Infeasible
from itvcore._losses.custom import CustomLoss
from itvcore._losses.inputs import ErrorArrays, LossInputs, loss_inputs
from itvcore._losses.parsing import as_loss
from itvcore._stored.pickles import Stored


@dataclass(frozen=True, eq=False)
class RelativeError(Stored):
    """The relative errors of each row, as `relative_error` returns them.

    The arrays have the shape (...), with one value for each row.

    Attributes
    ----------
    unconstrained : ndarray of float64
        u, the risk of the scores minus the best risk.
    constrained : ndarray of float64
        c, the same difference with both risks under the mask.
    gap : ndarray of float64
        c - u, or 0 if both are infinite.
    violated : ndarray of bool
        Whether the mask raises the relative error: the gap is above `1e-9 * max(s, u)`, where the
        scale s is 1 for a built-in loss, and follows any common factor on the class weights or on a
        loss of your own. If `tolerance` is set, it replaces 1e-9.
    rejected : ndarray of bool
        Whether the row allows no label that scores above -inf.
    tolerance : float or None
        For a `CustomLoss`, the accuracy that the optimiser aims for, as a share of the scale.

    Examples
    --------
    >>> import itvcore as itv
    >>> r = itv.relative_error([3, 1, 2], [0.5, 0.5, 0], [0, 1, 1], loss="zero_one")
    >>> float(r.gap), bool(r.violated)
    (0.5, True)
    """

    __module__ = "itvcore"

    unconstrained: Any
    constrained: Any
    gap: Any
    violated: Any
    rejected: Any
    tolerance: float | None = None

    @property
    def numerical(self) -> bool:
        """Whether best risks came from an optimiser, as for a `CustomLoss`, not a closed form."""
        return self.tolerance is not None


def loss_values(
    scores: ArrayLike,
    labels: ArrayLike,
    allowed: Allowed = None,
    *,
    loss: str | CustomLoss = "cross_entropy",
    fill: float = -math.inf,
    infeasible: Infeasible = "raise",
    class_weights: ArrayLike | None = None,
) -> Any:
    """Compute the loss L(h, y) of each row's masked scores h at its true label y.

    The arrays broadcast together. `loss_info` gives the formula of each loss.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores h, without the mask. For a binary loss, the shape is (...).
    labels : array-like of int of shape (...)
        The true labels, from 0 to K - 1. For a binary loss, 0 and 1, or -1 and +1.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    fill : float
        The score of forbidden labels: -inf for the exact mask, or a number below all allowed
        scores.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return 0.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    ndarray of float64 of shape (...)
        The loss of each row. Under the exact mask, an unbounded loss is +inf at a forbidden label.

    See Also
    --------
    - `loss_and_grad`, for the gradient too.

    Examples
    --------
    >>> import itvcore as itv
    >>> round(float(itv.loss_values([0.0, 0.0, 200.0], 0, [True, True, False])), 4)
    0.6931
    """
    parsed = as_loss(loss, class_weights)
    inputs = loss_inputs(parsed, allowed, fill, infeasible, scores=scores, labels=labels)
    return _per_row(losses.loss_values, inputs)


def risk(
    scores: ArrayLike,
    probs: ArrayLike,
    allowed: Allowed = None,
    *,
    loss: str | CustomLoss = "cross_entropy",
    fill: float = -math.inf,
    infeasible: Infeasible = "raise",
    class_weights: ArrayLike | None = None,
) -> Any:
    """Compute the risk, or expected loss, of each row's masked scores.

        R(h) = sum(p[y] * L(h, y) for y in range(K))

    A label of probability 0 adds nothing, even if its loss is infinite.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores h, without the mask. For a binary loss, the shape is (...).
    probs : array-like of shape (..., K)
        The true probabilities p. Each row sums to 1 within 1e-3. For a binary loss, the probability
        of the positive label, of shape (...).
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    fill : float
        The score of forbidden labels: -inf for the exact mask, or a number below all allowed
        scores.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return 0.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    ndarray of float64 of shape (...)
        The risk of each row.

    Examples
    --------
    >>> import itvcore as itv
    >>> float(itv.risk([2.0, 1.0, 0.0], [0.5, 0.25, 0.25], loss="zero_one"))
    0.5
    """
    parsed = as_loss(loss, class_weights)
    inputs = loss_inputs(parsed, allowed, fill, infeasible, scores=scores, probs=probs)
    return _per_row(losses.risk, inputs)


def best_risk(
    probs: ArrayLike,
    allowed: Allowed = None,
    *,
    loss: str | CustomLoss = "cross_entropy",
    fill: float = -math.inf,
    infeasible: Infeasible = "raise",
    class_weights: ArrayLike | None = None,
) -> Any:
    """Compute the lowest risk that any scores can reach under the mask.

    This is the Bayes risk: the infimum of `risk` over all scores, which finite scores may not
    attain. For a built-in loss it comes from a closed form or a root finder. For a `CustomLoss` it
    comes from an optimiser, which aims for an accuracy of 1e-6 times the loss's scale.

    Parameters
    ----------
    probs : array-like of shape (..., K)
        The true probabilities p. Each row sums to 1 within 1e-3. For a binary loss, the probability
        of the positive label, of shape (...).
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    fill : float
        The score of forbidden labels: -inf for the exact mask, or a number below all allowed
        scores.
    infeasible : {"raise", "reject"}
        For a row with no allowed label: raise `InfeasibleError`, or return 0.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    ndarray of float64 of shape (...)
        The best risk of each row.

    Examples
    --------
    >>> import itvcore as itv
    >>> float(itv.best_risk([0.5, 0.25, 0.25], [False, True, True], loss="zero_one"))
    0.75
    """
    inputs = loss_inputs(as_loss(loss, class_weights), allowed, fill, infeasible, probs=probs)
    return _per_row(losses.best_risk, inputs)


def best_scores(
    probs: ArrayLike,
    *,
    loss: str | CustomLoss = "cross_entropy",
    class_weights: ArrayLike | None = None,
) -> Any:
    """Compute the scores of a perfect model: those with the lowest risk, without a mask.

    The scores are finite, and their risk is `best_risk` to within 1e-9 of the loss's scale, or
    about 1e-6 for a `CustomLoss`. Where many scores are optimal, a built-in loss always picks the
    same ones, such as ln p for cross-entropy.

    Parameters
    ----------
    probs : array-like of shape (..., K)
        The true probabilities p. Each row sums to 1 within 1e-3. For a binary loss, the probability
        of the positive label, of shape (...).
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    ndarray of float64
        The scores, in the shape of `probs`.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.best_scores([0.7, 0.2, 0.1], loss="pairwise:hinge").tolist()
    [0.0, -1.0, -1.0]
    """
    inputs = loss_inputs(as_loss(loss, class_weights), None, -math.inf, "raise", probs=probs)
    result = new_array((*inputs.shape, 1 if inputs.loss.is_binary else inputs.n_classes))
    losses.best_scores(inputs, result)
    return unwrap(result[..., 0]) if inputs.loss.is_binary else result


def relative_error(
    scores: ArrayLike,
    probs: ArrayLike,
    allowed: Allowed,
    *,
    loss: str | CustomLoss = "cross_entropy",
    fill: float = -math.inf,
    infeasible: Infeasible = "raise",
    class_weights: ArrayLike | None = None,
) -> RelativeError:
    """Compute how far each row's risk is above the best risk, without the mask and with it.

    The relative error is also known as the excess risk, or regret:

        u = risk(h, p)          - best_risk(p)
        c = risk(h, p, allowed) - best_risk(p, allowed)

    A loss *preserves* the relative error if the gap c - u is never positive. The terms that the
    exact mask makes infinite count as constants and cancel, so c is finite even where both risks
    are infinite. For cross-entropy, u is then KL(p ‖ q) and c is p(A) · KL(p|A ‖ q|A), where q is
    the softmax of h and A is the allowed set.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores h, without the mask. For a binary loss, the shape is (...).
    probs : array-like of shape (..., K)
        The true probabilities p. Each row sums to 1 within 1e-3. For a binary loss, the probability
        of the positive label, of shape (...).
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed. None allows every label.
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    fill : float
        The score of forbidden labels: -inf for the exact mask, or a number below all allowed
        scores.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or set its c to 0 and
        mark it as rejected.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    RelativeError
        u, c, their gap, and whether the gap is a violation, for each row.

    Raises
    ------
    ValueError
        If a score is NaN or +inf, an allowed score is at or below a finite `fill`, or a row of
        `probs` is not a distribution.

    See Also
    --------
    - `estimate`, for the mean over many random rows.
    - `find_counterexample`, for the row with the largest gap.

    References
    ----------
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.

    Examples
    --------
    >>> import itvcore as itv
    >>> r = itv.relative_error([2.0, -1.0, 0.5], [0.5, 0.3, 0.2], [False, True, True])
    >>> round(float(r.unconstrained), 6), round(float(r.constrained), 6)
    (0.411658, 0.214201)
    """
    parsed = as_loss(loss, class_weights)
    inputs = loss_inputs(parsed, allowed, fill, infeasible, scores=scores, probs=probs)
    results = ErrorArrays.empty(inputs.shape)
    losses.relative_error(inputs, results)
    u, c, gap, violated, rejected = map(unwrap, results)
    return RelativeError(u, c, gap, violated, rejected, inputs.loss.core.tolerance(inputs.fill))


def _per_row(kernel: Callable[[LossInputs, Array], None], inputs: LossInputs) -> Any:
    result = new_array(inputs.shape)
    kernel(inputs, result)
    return unwrap(result)
