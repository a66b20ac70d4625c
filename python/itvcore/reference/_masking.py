"""Masking, as its definitions read: in float64 on whole arrays, rounded once at the end."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itvcore._inputs.arrays import result_dtype
from itvcore._inputs.names import BY_NUMBER, match

from ._arguments import Array, as_booleans, as_fill, as_scores, broadcast, check_feasible, rounded


def mask(
    scores: ArrayLike, allowed: Any, *, fill: float = -np.inf, infeasible: str = "raise"
) -> Array:
    """Replace the scores of forbidden labels by `fill`, as `itvcore.mask` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    fill : float
        The score of forbidden labels.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (..., K)
        The masked scores.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.mask([1.0, 2.0, 3.0], [True, False, True]).tolist()
    [1.0, -inf, 3.0]
    """
    scores, keep = broadcast(scores, allowed)
    low = as_fill(fill, scores.dtype)
    with np.errstate(invalid="ignore"):  # NaN passes through.
        check_feasible((keep & ~(scores <= (low or -np.inf))).any(axis=-1), infeasible)
    return np.where(keep & (keep & (scores != -np.inf)).any(axis=-1, keepdims=True), scores, low)


def mask_binary(
    scores: ArrayLike, allowed: Any, *, fill: float = -np.inf, infeasible: str = "raise"
) -> Array:
    """Mask the single score of a binary classifier, as `itvcore.mask_binary` does.

    Parameters
    ----------
    scores : array-like of shape (...)
        One score for each row.
    allowed : array-like of bool of shape (..., 2), or Bitmask
        Whether the negative and the positive label are allowed.
    fill : float
        The score that forces the negative label.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (...)
        `fill` if only the negative label is allowed, `-fill` if only the positive one is, and
        otherwise the score. A rejected row is NaN.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.mask_binary([0.5, 0.5, 0.5], [[1, 1], [1, 0], [0, 1]], fill=-9).tolist()
    [0.5, -9.0, 9.0]
    """
    inputs = {"scores": scores, "allowed": allowed}
    (scores, allowed), _ = match(inputs, per_row=["scores"], columns=BY_NUMBER)
    scores = as_scores(scores)
    keep = as_booleans(allowed, 2)
    scores, negative, positive = np.broadcast_arrays(scores, keep[..., 0], keep[..., 1])
    check_feasible(negative | positive, infeasible)
    dtype = result_dtype(scores)
    low = as_fill(fill, dtype)
    if not low < 0:
        raise ValueError(f"fill must be below 0 to force the negative label, not {fill}.")
    cases = [negative & positive, negative, positive]
    return rounded(np.select(cases, [scores.astype(dtype), low, -low], np.nan), scores)


def softmax(scores: ArrayLike, allowed: Any = None, *, infeasible: str = "raise") -> Array:
    """Compute the softmax over the allowed labels, as `itvcore.softmax` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (..., K)
        Probabilities in proportion to `exp(scores)`, and 0 at forbidden labels.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.softmax([1.0, 1.0, 5.0], [True, True, False]).tolist()
    [0.5, 0.5, 0.0]
    """
    return rounded(np.exp(_normalise(_masked(scores, allowed, infeasible))), scores)


def log_softmax(scores: ArrayLike, allowed: Any = None, *, infeasible: str = "raise") -> Array:
    """Compute the logarithm of the masked softmax, as `itvcore.log_softmax` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (..., K)
        Log-probabilities, and -inf at forbidden labels.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.log_softmax([1.0, 5.0], [True, False]).tolist()
    [0.0, -inf]
    """
    return rounded(_normalise(_masked(scores, allowed, infeasible)), scores)


def entropy(scores: ArrayLike, allowed: Any = None, *, infeasible: str = "raise") -> Array:
    """Compute the entropy of the masked softmax, as `itvcore.entropy` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (...)
        The entropy of each row, in nats.

    Examples
    --------
    >>> from itvcore import reference
    >>> round(float(reference.entropy([1.0, 1.0, 5.0], [True, True, False])), 4)
    0.6931
    """
    log_p = _normalise(_masked(scores, allowed, infeasible))
    surprisal = np.where(log_p > -np.inf, -log_p, 0.0)
    return rounded((np.exp(log_p) * surprisal).sum(axis=-1), scores)


def log_prob_allowed(scores: ArrayLike, allowed: Any) -> Array:
    """Compute the allowed labels' total log-probability, as `itvcore.log_prob_allowed` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.

    Returns
    -------
    ndarray of shape (...)
        The logarithm of the sum of the unmasked softmax over the allowed labels.

    Examples
    --------
    >>> from itvcore import reference
    >>> round(float(reference.log_prob_allowed([1.0, 1.0], [True, False])), 4)
    -0.6931
    """
    scores, keep = broadcast(scores, allowed)
    log_p = _normalise(_masked(scores, None, "reject"))
    kept = np.where(keep, log_p, -np.inf)
    lost = np.where(keep, 0.0, np.exp(log_p)).sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_kept = kept.max(axis=-1) + np.log(np.exp(_below_top(kept)).sum(axis=-1))
        # When little is lost, its own sum has more digits than that of what is kept.
        return rounded(np.where(log_kept > -0.5, np.log1p(0.0 - lost), log_kept), scores)


def predict(scores: ArrayLike, allowed: Any = None, *, infeasible: str = "raise") -> Array:
    """Return the allowed label with the highest score, as `itvcore.predict` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (...)
        The first of each row's best labels, or -1 for a rejected row.

    Examples
    --------
    >>> from itvcore import reference
    >>> int(reference.predict([1.0, 2.0, 3.0], [True, True, False]))
    1
    """
    return _best(_masked(scores, allowed, infeasible))


def top_k(scores: ArrayLike, allowed: Any = None, *, k: int, infeasible: str = "raise") -> Array:
    """Return the `k` allowed labels with the highest scores, as `itvcore.top_k` does.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    k : int
        The number of labels to return.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (..., k)
        The labels that score above -inf, best first, padded with -1.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.top_k([1.0, 2.0, 3.0], [True, True, False], k=3).tolist()
    [1, 0, -1]
    """
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    masked = _masked(scores, allowed, infeasible)
    order = np.argsort(-masked, axis=-1, kind="stable")[..., :k]
    possible = np.take_along_axis(masked, order, axis=-1) > -np.inf
    labels = np.full((*masked.shape[:-1], k), -1, dtype=np.int64)
    labels[..., : order.shape[-1]] = np.where(possible, order, -1)
    return labels


def sample(
    scores: ArrayLike,
    allowed: Any = None,
    *,
    temperature: ArrayLike = 1.0,
    top_k: ArrayLike | None = None,
    top_p: ArrayLike | None = None,
    min_p: ArrayLike | None = None,
    rng: Any = None,
    seeds: ArrayLike | None = None,
    infeasible: str = "raise",
) -> Array:
    """Draw an allowed label for each row, with the Gumbel-max trick.

    The distribution is that of `itvcore.sample`, but a given seed draws other labels.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The logits.
    allowed : array-like of bool of shape (..., K), or Bitmask or None
        True where a label is allowed.
    temperature : float or array-like
        Divides the scores.
    top_k : int or array-like, optional
        Keep this many of the likeliest labels.
    top_p : float or array-like, optional
        Keep the fewest likeliest labels whose total probability reaches this.
    min_p : float or array-like, optional
        Keep the labels with at least this fraction of the highest probability.
    rng : int, numpy.random.Generator or None
        The source of the draws.
    seeds : int or array-like, optional
        Instead of `rng`, a seed for each row.
    infeasible : {"raise", "reject"}
        Whether a row with nothing to output is an error.

    Returns
    -------
    ndarray of shape (...)
        The label drawn for each row, or -1 for a rejected row.

    Examples
    --------
    >>> from itvcore import reference
    >>> int(reference.sample([1.0, 2.0, 3.0], [False, True, False], rng=0))
    1
    """
    if rng is not None and seeds is not None:
        raise ValueError("pass rng or seeds, not both.")
    filters = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    (scores, allowed, seeds, *settings), _ = match(
        {"scores": scores, "allowed": allowed, "seeds": seeds} | filters,
        per_row=["seeds", *filters],
    )
    log_weights = _filtered(_masked(scores, allowed, infeasible), *settings)
    *shape, n_labels = log_weights.shape
    if seeds is None:
        noise = np.random.default_rng(rng).gumbel(size=log_weights.shape)
    else:
        each = np.broadcast_to(np.asarray(seeds, object), shape).flat
        noise = np.array([np.random.default_rng(seed).gumbel(size=n_labels) for seed in each])
    # The largest log-weight after Gumbel noise is a draw in proportion to the weights.
    return _best(log_weights + noise.reshape(log_weights.shape))


def _filtered(masked: Array, temperature: Any, top_k: Any, top_p: Any, min_p: Any) -> Array:
    """Log-weights, with -inf at the labels that a filter drops."""

    def per_row(name: str, value: Any, default: float, valid: Callable[[Array], Any]) -> Array:
        values = np.broadcast_to(default if value is None else value, masked.shape[:-1])
        values = values.astype(np.float64)[..., None]
        if not np.all(fit := valid(values)):
            raise ValueError(f"{name} is out of range in row {np.argmin(fit)}.")
        return values

    temperature = per_row("temperature", temperature, np.nan, lambda t: (t >= 0) & (t < np.inf))
    top_k = per_row("top_k", top_k, np.inf, lambda k: (k >= -1) & (k == np.floor(k)))
    top_p = per_row("top_p", top_p, 1, lambda p: (p > 0) & (p <= 1))
    min_p = per_row("min_p", min_p, 0, lambda p: (p >= 0) & (p <= 1))
    top_k = np.where(temperature == 0, 1, np.where(top_k < 1, np.inf, top_k))
    temperature = np.where(temperature == 0, 1, temperature)
    with np.errstate(over="ignore"):
        # Divide on the side of the subtraction where an overflow means a weight of 0.
        log_weights = _below_top(masked / np.maximum(temperature, 1)) / np.minimum(temperature, 1)

    order = np.argsort(-masked, axis=-1, kind="stable")
    kept = np.arange(masked.shape[-1]) < top_k
    weights = np.exp(np.take_along_axis(log_weights, order, axis=-1)) * kept
    sums = weights.cumsum(axis=-1)
    shares = sums / np.maximum(sums[..., -1:], 1)
    kept[..., 1:] &= (shares[..., :-1] < top_p) | (top_p == 1)
    kept &= weights >= min_p
    return np.where(np.take_along_axis(kept, order.argsort(axis=-1), axis=-1), log_weights, -np.inf)


def _masked(scores: ArrayLike, allowed: Any, infeasible: str) -> Array:
    """float64 scores with -inf at the forbidden labels, checked row by row."""
    scores, keep = broadcast(scores, allowed)
    masked = np.where(keep, scores.astype(np.float64), -np.inf)
    rows = masked.reshape(-1, masked.shape[-1])
    invalid = np.flatnonzero(~(rows < np.inf).all(axis=-1))
    n_valid = invalid[0] if invalid.size else len(rows)
    check_feasible((rows[:n_valid] > -np.inf).any(axis=-1), infeasible)
    if invalid.size:
        raise ValueError(f"scores has NaN or +inf in row {n_valid}.")
    return masked


def _below_top(masked: Array) -> Array:
    """Each row minus its largest entry; a row of -inf stays as it is."""
    top = masked.max(axis=-1, keepdims=True)
    with np.errstate(over="ignore"):
        return np.asarray(masked - np.where(top > -np.inf, top, 0.0))


def _normalise(masked: Array) -> Array:
    """Log-probabilities. The top's weight of 1 is left to log1p, or it would swamp the others."""
    shifted = _below_top(masked)
    weights = np.exp(shifted)
    np.put_along_axis(weights, shifted.argmax(axis=-1, keepdims=True), 0.0, axis=-1)
    return np.asarray(shifted - np.log1p(weights.sum(axis=-1, keepdims=True)))


def _best(masked: Array) -> Array:
    labels = np.where(masked.max(axis=-1) > -np.inf, masked.argmax(axis=-1), -1)
    return labels.astype(np.int64)[()]
