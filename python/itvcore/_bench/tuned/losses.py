"""Cross-entropy and its relative errors, for float32 scores of shape (n, K)."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
from numpy import ndarray

from itvcore._bench.tuned.chunks import FEW_LABELS, row_chunks, transposed, unbuffered
from itvcore._bench.tuned.masking import checked, limits
from itvcore._bench.tuned.montecarlo import dot


def cross_entropy_chunks(
    scores: ndarray, labels: ndarray, allowed: ndarray, values: ndarray
) -> Iterator[tuple[slice, ndarray, ndarray, ndarray]]:
    """Writes the values. Yields rows, their (K, n) exponentials, sums and flat label positions."""
    n_classes = scores.shape[1]
    ones = np.ones(n_classes, np.float32)
    for rows, (masked, spare) in row_chunks(scores.shape, 2):
        np.fmin(scores[rows], limits(allowed[rows], masked), out=masked)
        at_labels = np.arange(0, masked.size, n_classes) + labels[rows]
        own = checked(masked.take(at_labels))
        # From here on the labels are the first axis, in memory too if they are few.
        e = transposed(masked, spare) if n_classes < FEW_LABELS else masked.T
        top = checked(e.max(0))
        e -= top
        total = ones @ np.exp(e, out=e)
        np.add(top - own, np.log(total), out=values[rows])
        yield rows, e, total, at_labels


@unbuffered()
def loss_values(scores: ndarray, labels: ndarray, allowed: ndarray) -> ndarray:
    values = np.empty(len(scores), np.float32)
    for _ in cross_entropy_chunks(scores, labels, allowed, values):
        pass
    return values


@unbuffered()
def relative_error(scores: ndarray, probs: ndarray, allowed: ndarray) -> SimpleNamespace:
    """Every probability is positive."""
    u, c = np.empty((2, len(scores)))
    few = scores.shape[1] < FEW_LABELS
    for rows, buffers in row_chunks(scores.shape, 4, np.float64):
        h, p, a, terms = (b.reshape(b.shape[::-1]) if few else b.T for b in buffers)
        h[...], p[...], a[...] = scores[rows].T, probs[rows].T, allowed[rows].T
        h -= checked(h.max(0))
        np.subtract(np.log(p, out=terms), h, out=terms)
        terms *= p
        total, kept, e = p.sum(0), dot(p, a), np.exp(h, out=h)
        u[rows] = terms.sum(0) + total * np.log(e.sum(0) / total)
        c[rows] = dot(terms, a) + kept * np.log(dot(e, a) / kept)
    return SimpleNamespace(unconstrained=u, constrained=c)
