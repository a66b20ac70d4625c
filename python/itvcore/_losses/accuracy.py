"""What masking costs in accuracy, and the probabilities that a model's scores imply."""

import functools
import math
from typing import Any

from numpy.typing import ArrayLike

from itvcore._core import MAX_LABELS, losses
from itvcore._inputs.arrays import Array, as_numbers, new_array, result_dtype, unwrap
from itvcore._inputs.batch import Allowed
from itvcore._inputs.scalars import Infeasible, as_count
from itvcore._losses.inputs import loss_inputs
from itvcore._losses.parsing import ParsedLoss, as_loss


def accuracy_bound(
    u: ArrayLike, *, loss: str = "cross_entropy", n_classes: int | None = None
) -> Any:
    """Bound the accuracy that a masked model can lose, given its relative error without the mask.

    The accuracy regret r is the best possible accuracy under the mask minus the model's accuracy.
    The bound on r holds for every mask, even the worst one for each row. It holds for a single row,
    and between the means of u and r over many. For cross-entropy, it is the largest r ≤ 1 with

        ((1 + r) * ln(1 + r) + (1 - r) * ln(1 - r)) / 2 <= u

    which is at most `sqrt(2 * u)`. Where a loss has no closed form, the bound is numerical, and too
    high by less than 1%, plus the regret that a u of about 1e-11 allows.

    Parameters
    ----------
    u : float or array-like
        The relative error under `loss`, without the mask.
    loss : str
        The name of the loss that the model was trained with.
    n_classes : int, optional
        The number of labels. It is required for the losses whose bound depends on it.

    Returns
    -------
    ndarray of float64
        The largest possible regret, from 0 to 1, in the shape of `u`.

    Notes
    -----
    For focal loss, poly-1, the pairwise hinge and formulas, the bound assumes a form of the worst
    probabilities that searches support, but that is not proven.

    References
    ----------
    - Bartlett, Jordan and McAuliffe (2006). Convexity, classification, and risk bounds. Journal of
      the American Statistical Association 101. It has the bound for two labels without a mask.

    Examples
    --------
    >>> import itvcore as itv
    >>> round(float(itv.accuracy_bound(0.005)), 3)
    0.1
    >>> round(float(itv.accuracy_bound(0, loss="one_vs_rest:hinge", n_classes=10)), 3)
    0.8
    """
    errors = as_numbers(u, "u")
    width = None if n_classes is None else as_count(n_classes, "n_classes", 2, MAX_LABELS)
    result = new_array(errors.shape)
    _bound_of(as_loss(loss), width).regrets(errors, result)
    return unwrap(result)


@functools.lru_cache(maxsize=256)
def _bound_of(loss: ParsedLoss, n_classes: int | None) -> losses.AccuracyBound:
    return losses.AccuracyBound(loss, n_classes)


def worst_mask(scores: ArrayLike, probs: ArrayLike) -> Array:
    """Find the mask under which each row loses the most accuracy.

    The mask allows the two labels i and j with the largest `p[i] - p[j]` among the pairs in which
    the model prefers j. That difference is the accuracy lost. If no mask loses any, every label is
    allowed. A row takes O(K log K) time.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores.
    probs : array-like of shape (..., K)
        The true probabilities p.

    Returns
    -------
    ndarray of bool of shape (..., K)
        True where a label is allowed.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.worst_mask([2.0, -1.0, 0.5], [0.5, 0.3, 0.2]).tolist()
    [False, True, True]
    """
    loss = as_loss("misclassification")
    inputs = loss_inputs(loss, None, -math.inf, "reject", scores=scores, probs=probs)
    result = new_array((*inputs.shape, inputs.n_classes), bool)
    losses.worst_mask(inputs, result)
    return result


def implied_probs(
    scores: ArrayLike,
    allowed: Allowed = None,
    *,
    loss: str = "cross_entropy",
    class_weights: ArrayLike | None = None,
    infeasible: Infeasible = "raise",
) -> Array:
    """Recover a model's probabilities from its scores, given the loss that it was trained with.

    The masked softmax of a model trained with focal loss, label smoothing or class weights is not
    the true conditional distribution, even if the model is perfect. This function finds the
    probabilities for which the scores are optimal, and then conditions them on the allowed labels.
    If all allowed labels get 0, it returns the masked softmax.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's scores, without the mask. Forbidden scores are used too, so none may be NaN or
        +inf.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. None allows every label.
    loss : str
        The name of the loss that the model was trained with.
    class_weights : array-like of shape (K,), optional
        The weights that the model was trained with, all positive.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return zeros.

    Returns
    -------
    ndarray of shape (..., K)
        The probability of each label, given the mask, in the dtype that `softmax` returns.

    Raises
    ------
    ValueError
        If the loss's best scores don't determine the probabilities, as for a hinge loss, or if it
        is a binary loss or a `CustomLoss`.

    References
    ----------
    - Charoenphakdee, Vongkulbhisal, Chairatanakul and Sugiyama (2021). On focal loss for
      class-posterior probability estimation: a theoretical perspective. CVPR.

    Examples
    --------
    >>> import itvcore as itv
    >>> scores = itv.best_scores([0.6, 0.3, 0.1], loss="focal(2)")
    >>> itv.softmax(scores, [False, True, True]).round(3).tolist()
    [0.0, 0.691, 0.309]
    >>> itv.implied_probs(scores, [False, True, True], loss="focal(2)").round(3).tolist()
    [0.0, 0.75, 0.25]
    """
    parsed = as_loss(loss, class_weights)
    inputs = loss_inputs(parsed, allowed, -math.inf, infeasible, scores=scores)
    assert inputs.scores is not None
    result = new_array((*inputs.shape, inputs.n_classes), result_dtype(inputs.scores))
    losses.implied_probs(inputs, result)
    return result
