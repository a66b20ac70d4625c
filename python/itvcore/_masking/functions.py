"""Functions of masked scores."""

import math
from typing import Any

from numpy.typing import ArrayLike

from itvcore._core import MAX_LABELS, masking
from itvcore._inputs.arrays import (
    FLOAT64,
    INT64,
    Array,
    as_numbers,
    broadcast,
    new_array,
    result_dtype,
    unwrap,
)
from itvcore._inputs.batch import Allowed, as_allowed, as_batch, rows_out
from itvcore._inputs.frames import has_names
from itvcore._inputs.names import BY_NUMBER, match
from itvcore._inputs.scalars import Infeasible, as_count, as_fill, rejects


def mask(
    scores: ArrayLike,
    allowed: Allowed,
    *,
    fill: float = -math.inf,
    out: Array | None = None,
    infeasible: Infeasible = "raise",
) -> Array:
    """Replace the scores of forbidden labels by `fill`.

    The `argmax` of the result is an allowed label, unless `fill` is 0, which serves to erase
    probabilities or gradients. NaN and +inf at allowed labels pass through unchecked.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask
        True where a label is allowed. It broadcasts with the scores.
    fill : float
        The score of forbidden labels: -inf, or a finite number that the dtype can hold.
    out : ndarray of shape (..., K), optional
        Where to write the result. It may be `scores` itself, which an error leaves unchanged.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above `fill`, or above -inf if `fill` is 0: raise
        `InfeasibleError`, or mask it all the same. If its allowed scores are all -inf, it becomes a
        row of `fill`.

    Returns
    -------
    ndarray of shape (..., K)
        The masked scores, in their own dtype. Integers become float64.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.mask([1.0, 2.0, 3.0], [True, False, True]).tolist()
    [1.0, -inf, 3.0]
    """
    batch, shape = as_batch(scores, allowed, infeasible)
    dtype = batch[0].dtype
    if dtype.kind in "iu":
        dtype = FLOAT64
    result = rows_out(batch, shape, dtype if dtype.isnative else dtype.newbyteorder("="), out)
    masking.mask(batch, as_fill(fill), result)
    return result


def mask_binary(
    scores: ArrayLike,
    allowed: Allowed,
    *,
    fill: float = -math.inf,
    infeasible: Infeasible = "raise",
) -> Any:
    """Mask the single score of a binary classifier.

    The result is `fill` where only the negative label is allowed, `-fill` where only the positive
    one is, and the score where both are.

    Parameters
    ----------
    scores : array-like of shape (...)
        One score for each row. A positive score predicts the positive label.
    allowed : array-like of bool of shape (..., 2), or Bitmask
        Whether the negative and the positive label are allowed, in that order.
    fill : float
        The score that forces the negative label. It must be below 0.
    infeasible : {"raise", "reject"}
        For a row with no allowed label: raise `InfeasibleError`, or return NaN.

    Returns
    -------
    ndarray of shape (...)
        The masked scores. They are float32 for floating-point scores of up to 32 bits, and
        otherwise float64.

    References
    ----------
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.mask_binary([0.5, 0.5, 0.5], [[1, 1], [1, 0], [0, 1]], fill=-9).tolist()
    [0.5, -9.0, 9.0]
    """
    if has_names(scores, allowed):
        inputs = {"scores": scores, "allowed": allowed}
        (scores, allowed), _ = match(inputs, per_row=["scores"], columns=BY_NUMBER)
    values = as_numbers(scores, "scores")
    flags, mask_shape = as_allowed(allowed, 2)
    result = new_array(broadcast(scores=values.shape, allowed=mask_shape), result_dtype(values))
    masking.mask_binary((values[..., None], flags, rejects(infeasible)), as_fill(fill), result)
    return unwrap(result)


def softmax(
    scores: ArrayLike,
    allowed: Allowed = None,
    *,
    out: Array | None = None,
    infeasible: Infeasible = "raise",
) -> Array:
    """Compute the softmax over the allowed labels.

    For scores h, a label j in the allowed set A has the probability

        exp(h[j]) / sum(exp(h[i]) for i in A)

    and a forbidden label has exactly 0. Forbidden scores are ignored, even if they are NaN.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It broadcasts with the scores. None allows every label.
    out : ndarray of shape (..., K), optional
        Where to write the result. It may be `scores` itself, which an error leaves unchanged.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return zeros.

    Returns
    -------
    ndarray of shape (..., K)
        The probability of each label. It is float32 for floating-point scores of up to 32 bits, and
        otherwise float64.

    Raises
    ------
    ValueError
        If an allowed label's score is NaN or +inf.

    See Also
    --------
    - `implied_probs`, for a model that wasn't trained with plain cross-entropy.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.softmax([-1.0, -2.0, 3.0], [True, True, False]).round(4).tolist()
    [0.7311, 0.2689, 0.0]
    """
    batch, shape = as_batch(scores, allowed, infeasible)
    result = rows_out(batch, shape, result_dtype(batch[0]), out)
    masking.softmax(batch, result)
    return result


def log_softmax(
    scores: ArrayLike,
    allowed: Allowed = None,
    *,
    out: Array | None = None,
    infeasible: Infeasible = "raise",
) -> Array:
    """Compute the logarithm of the softmax over the allowed labels.

    For scores h and the allowed set A, an allowed label gets `h[j] - logsumexp(h[A])` and a
    forbidden one -inf. It stays accurate where `softmax` underflows to 0.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It broadcasts with the scores. None allows every label.
    out : ndarray of shape (..., K), optional
        Where to write the result. It may be `scores` itself, which an error leaves unchanged.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return a row of
        -inf.

    Returns
    -------
    ndarray of shape (..., K)
        The log-probability of each label. It is float32 for floating-point scores of up to 32 bits,
        and otherwise float64.

    Raises
    ------
    ValueError
        If an allowed label's score is NaN or +inf.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.log_softmax([0.0, 0.0, 200.0], [True, True, False]).round(4).tolist()
    [-0.6931, -0.6931, -inf]
    """
    batch, shape = as_batch(scores, allowed, infeasible)
    result = rows_out(batch, shape, result_dtype(batch[0]), out)
    masking.log_softmax(batch, result)
    return result


def entropy(scores: ArrayLike, allowed: Allowed = None, *, infeasible: Infeasible = "raise") -> Any:
    """Compute the entropy of the softmax over the allowed labels.

    It is `-sum(q * ln(q))` for `q = softmax(scores, allowed)`, where 0 · ln 0 = 0.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It broadcasts with the scores. None allows every label.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return 0.

    Returns
    -------
    ndarray of shape (...)
        The entropy of each row, in nats. It is float32 for floating-point scores of up to 32 bits,
        and otherwise float64.

    Raises
    ------
    ValueError
        If an allowed label's score is NaN or +inf.

    Examples
    --------
    >>> import itvcore as itv
    >>> round(float(itv.entropy([5.0, 0.0, 0.0], [False, True, True])), 4)
    0.6931
    """
    batch, shape = as_batch(scores, allowed, infeasible)
    result = new_array(shape, result_dtype(batch[0]))
    masking.entropy(batch, result)
    return unwrap(result)


def log_prob_allowed(scores: ArrayLike, allowed: Allowed) -> Any:
    """Compute the log of the probability that the unmasked softmax gives to the allowed labels.

    For scores h and the allowed set A, it is `logsumexp(h[A]) - logsumexp(h)`. Near 0, the model
    obeys the constraint without the mask.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask
        True where a label is allowed. It broadcasts with the scores.

    Returns
    -------
    ndarray of shape (...)
        The log-probability of each row, which is -inf if no allowed score is above -inf. It is
        float32 for floating-point scores of up to 32 bits, and otherwise float64.

    Raises
    ------
    ValueError
        If any score, allowed or not, is NaN or +inf.

    Examples
    --------
    >>> import itvcore as itv
    >>> round(float(itv.log_prob_allowed([0.0, 0.0, 0.0, 0.0], [1, 1, 0, 0])), 4)
    -0.6931
    """
    batch, shape = as_batch(scores, allowed, "reject")
    result = new_array(shape, result_dtype(batch[0]))
    masking.log_prob_allowed(batch, result)
    return unwrap(result)


def predict(scores: ArrayLike, allowed: Allowed = None, *, infeasible: Infeasible = "raise") -> Any:
    """Return the allowed label with the highest score.

    The result is never a forbidden label. Of tied labels, the first wins.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It broadcasts with the scores. None allows every label.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return -1.

    Returns
    -------
    ndarray of int64 of shape (...)
        The label of each row.

    Raises
    ------
    ValueError
        If an allowed label's score is NaN or +inf.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.predict([[3.0, 1.0, 2.0], [0.0, 5.0, 5.0]], [False, True, True]).tolist()
    [2, 1]
    """
    batch, shape = as_batch(scores, allowed, infeasible)
    result = new_array(shape, INT64)
    masking.predict(batch, result)
    return unwrap(result)


def top_k(
    scores: ArrayLike, allowed: Allowed = None, *, k: int, infeasible: Infeasible = "raise"
) -> Array:
    """Return the `k` allowed labels with the highest scores, best first.

    Labels that score -inf are left out. Tied labels keep their order.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        Logits, with the K labels on the last axis.
    allowed : array-like of bool of shape (..., K), or Bitmask, optional
        True where a label is allowed. It broadcasts with the scores. None allows every label.
    k : int
        The number of labels to return, at least 1. It may exceed K.
    infeasible : {"raise", "reject"}
        For a row with no allowed score above -inf: raise `InfeasibleError`, or return a row of -1.

    Returns
    -------
    ndarray of int64 of shape (..., k)
        The labels of each row, padded with -1 if there are fewer than `k`.

    Raises
    ------
    ValueError
        If an allowed label's score is NaN or +inf.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.top_k([3.0, 1.0, 2.0], [False, True, True], k=3).tolist()
    [2, 1, -1]
    """
    batch, shape = as_batch(scores, allowed, infeasible)
    k = as_count(k, "k", 1, MAX_LABELS)
    result = new_array((*shape, k), INT64, remedy="lower k, or pass fewer rows at a time")
    masking.top_k(batch, result)
    return result
