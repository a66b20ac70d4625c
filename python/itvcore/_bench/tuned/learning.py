"""Values and gradients, for float32 scores of shape (n, K)."""

import numpy as np
from numpy import ndarray

from itvcore._bench.tuned.chunks import FEW_LABELS, row_chunks, transposed, unbuffered
from itvcore._bench.tuned.losses import cross_entropy_chunks

# What an allowed score is lowered by, to leave the softmax over the forbidden ones.
FAR = np.float32(1e30)


@unbuffered()
def libra(scores: ndarray, allowed: ndarray, out: ndarray) -> tuple[ndarray, ndarray]:
    n_classes = scores.shape[1]
    values, ones = np.empty(len(scores), np.float32), np.ones(n_classes, np.float32)
    few = n_classes < FEW_LABELS
    for rows, (a, e, spare) in row_chunks(scores.shape, 3):
        # From here on the labels are the first axis, in memory too if they are few.
        np.copyto(e if few else a, allowed[rows])
        if few:
            a, z, e = transposed(e, a), transposed(scores[rows], spare), e.reshape(n_classes, -1)
        else:
            a, z, e = a.T, scores[rows].T, e.T
        count, allowed_sum = ones @ a, np.einsum("kn,kn->n", a, z)
        if not (count.all() and np.isfinite(allowed_sum).all()):
            raise ValueError("a row has no allowed label, or a score that isn't finite")
        informative = count < n_classes
        np.multiply(a, -FAR, out=e)
        e += z
        top = e.max(0)
        e -= top
        total = ones @ np.exp(e, out=e)
        np.multiply(top + np.log(total) - allowed_sum / count, informative, out=values[rows])
        e *= informative / total
        a *= informative / count
        if few:
            e -= a
            np.copyto(out[rows], e.T)
        else:
            np.subtract(e.T, a.T, out=out[rows])
    return values, out


@unbuffered()
def cross_entropy(
    scores: ndarray, labels: ndarray, allowed: ndarray, out: ndarray
) -> tuple[ndarray, ndarray]:
    values = np.empty(len(scores), np.float32)
    for rows, e, total, at_labels in cross_entropy_chunks(scores, labels, allowed, values):
        if scores.shape[1] < FEW_LABELS:
            np.copyto(out[rows], np.multiply(e, 1 / total, out=e).T)
        else:
            np.multiply(e.T, 1 / total[:, None], out=out[rows])
        out[rows].reshape(-1)[at_labels] -= 1
    return values, out
