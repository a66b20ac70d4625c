"""Masked `log_softmax` and `mask`, for float32 scores of shape (n, K)."""

import numpy as np
from numpy import ndarray

from benches.tuned._chunks import FEW_LABELS, row_chunks, transposed, unbuffered

# One look-up turns a byte of a bitmask into the limits of eight scores.
LIMITS_OF_BYTE = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, np.inf, -np.inf).astype("f4")


@unbuffered()
def log_softmax(scores: ndarray, allowed: ndarray, out: ndarray) -> ndarray:
    n_classes = scores.shape[1]
    ones = np.ones(n_classes, np.float32)
    for rows, (masked, spare) in row_chunks(scores.shape, 2):
        # fmin drops a forbidden NaN and makes an allowed one +inf, which the check then finds.
        np.fmin(scores[rows], _limits(allowed[rows], masked), out=masked)
        if n_classes < FEW_LABELS:
            shifted = transposed(masked, spare)
            top = _checked(shifted.max(0))
            shifted -= top
            top += np.log(ones @ np.exp(shifted, out=shifted))
            np.subtract(masked, np.repeat(top, n_classes).reshape(masked.shape), out=out[rows])
        else:
            masked -= _checked(masked.max(1))[:, None]
            np.subtract(masked, np.log(np.exp(masked, out=spare) @ ones)[:, None], out=out[rows])
    return out


def mask_in_place(scores: ndarray, words: ndarray) -> ndarray:
    """Write -inf where a bit is 0. K is a multiple of 8. Allowed NaNs become +inf."""
    if not words.any(1).all():
        raise ValueError("a row allows no label")
    mask_bytes = words.view(np.uint8)[:, : scores.shape[1] // 8]
    for rows, (limit,) in row_chunks(scores.shape, 1):
        LIMITS_OF_BYTE.take(mask_bytes[rows], 0, limit.reshape(len(limit), -1, 8), mode="clip")
        np.fmin(scores[rows], limit, out=scores[rows])
    return scores


def _limits(allowed: ndarray, out: ndarray) -> ndarray:
    """+inf at the allowed labels and -inf at the others."""
    signs = allowed.view(np.int8) + allowed.view(np.int8)
    signs -= 1
    np.copyto(out, signs)
    out *= np.float32(np.inf)
    return out


def _checked(top: ndarray) -> ndarray:
    if not np.isfinite(top).all():
        raise ValueError("a row has no allowed label, or a NaN or +inf at one")
    return top
