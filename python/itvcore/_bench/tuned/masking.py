"""The masking functions, for float32 scores of shape (n, K)."""

import itertools

import numpy as np
from numpy import ndarray

from itvcore._bench.tuned.chunks import FEW_LABELS, row_chunks, transposed, unbuffered

# One look-up turns a byte of a bitmask into the limits of eight scores.
LIMITS_OF_BYTE = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, np.inf, -np.inf).astype("f4")


@unbuffered()
def log_softmax(scores: ndarray, allowed: ndarray, out: ndarray) -> ndarray:
    n_classes = scores.shape[1]
    ones = np.ones(n_classes, np.float32)
    for rows, (masked, spare) in row_chunks(scores.shape, 2):
        # fmin drops a forbidden NaN and makes an allowed one +inf, which the check then finds.
        np.fmin(scores[rows], limits(allowed[rows], masked), out=masked)
        if n_classes < FEW_LABELS:
            shifted = transposed(masked, spare)
            top = checked(shifted.max(0))
            shifted -= top
            top += np.log(ones @ np.exp(shifted, out=shifted))
            np.subtract(masked, np.repeat(top, n_classes).reshape(masked.shape), out=out[rows])
        else:
            masked -= checked(masked.max(1))[:, None]
            np.subtract(masked, np.log(np.exp(masked, out=spare) @ ones)[:, None], out=out[rows])
    return out


@unbuffered()
def predict(scores: ndarray, allowed: ndarray) -> ndarray:
    n_classes, labels = scores.shape[1], np.empty(len(scores), np.int64)
    for rows, (masked, spare) in row_chunks(scores.shape, 2):
        np.fmin(scores[rows], limits(allowed[rows], masked), out=masked)
        if n_classes < FEW_LABELS:
            columns = transposed(masked, spare)
            is_top = (columns == checked(columns.max(0))).view(np.uint8)
            is_top *= np.arange(n_classes, 0, -1, dtype=np.uint8)[:, None]
            labels[rows] = n_classes - is_top.max(0)
        else:
            masked.argmax(1, out=labels[rows])
            checked(np.take_along_axis(masked, labels[rows, None], 1))
    return labels


@unbuffered()
def sample(scores: ndarray, allowed: ndarray, rng: int, top_p: float = 1) -> ndarray:
    """Its sums are float32. For `top_p` it sorts the weights, but not their labels."""
    uniform = np.random.default_rng(rng).random(len(scores), np.float32)
    labels = np.empty(len(scores), np.int64)
    for rows, (masked, spare) in row_chunks(scores.shape, 2):
        np.fmin(scores[rows], limits(allowed[rows], masked), out=masked)
        few = scores.shape[1] < FEW_LABELS
        weights = transposed(masked, spare) if few else masked.T
        weights -= checked(weights.max(0))
        np.exp(weights, out=weights)
        if top_p < 1:
            ranked = np.sort(weights, 0)
            sums = ranked.cumsum(0)
            n_dropped = (sums <= (1 - top_p) * sums[-1]).sum(0, keepdims=True)
            weights *= weights >= np.take_along_axis(ranked, n_dropped, 0)
        if few:
            for before, weight in itertools.pairwise(weights):
                weight += before
        else:
            weights.cumsum(0, out=weights)
        labels[rows] = (weights <= uniform[rows] * weights[-1]).sum(0)
    return labels


def mask_in_place(scores: ndarray, words: ndarray) -> ndarray:
    """Write -inf where a bit is 0. K is a multiple of 8. Allowed NaNs become +inf."""
    if not words.any(1).all():
        raise ValueError("a row allows no label")
    mask_bytes = words.view(np.uint8)[:, : scores.shape[1] // 8]
    for rows, (limit,) in row_chunks(scores.shape, 1):
        LIMITS_OF_BYTE.take(mask_bytes[rows], 0, limit.reshape(len(limit), -1, 8), mode="clip")
        np.fmin(scores[rows], limit, out=scores[rows])
    return scores


def limits(allowed: ndarray, out: ndarray) -> ndarray:
    """+inf at the allowed labels and -inf at the others."""
    signs = allowed.view(np.int8) + allowed.view(np.int8)
    signs -= 1
    np.copyto(out, signs)
    out *= np.float32(np.inf)
    return out


def checked(top: ndarray) -> ndarray:
    if not np.isfinite(top).all():
        raise ValueError("a row has no allowed label, or a NaN or +inf at one")
    return top
