"""`estimate` with the default samplers and the exact mask. Arrays are (K, n), in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from itvcore._bench.totals import N_BINS, Totals
from itvcore._bench.tuned.chunks import unbuffered

VALUES_PER_CHUNK = 150_000


@unbuffered()
def estimate(
    errors: "Callable[[Chunk], None]", n_classes: int, n_samples: int, seed: int = 0
) -> Totals:
    rng, totals, chunk = np.random.Generator(np.random.SFC64(seed)), Totals(), None
    while n := min(VALUES_PER_CHUNK // n_classes, n_samples - totals.n_samples):
        if chunk is None or chunk.n != n:
            chunk = Chunk(n_classes, n)
        chunk.draw(rng)
        errors(chunk)
        chunk.add_to(totals)
    return totals


class Chunk:
    """Buffers for n instances. A loss may overwrite the instances, and fills in u and c."""

    def __init__(self, n_classes: int, n: int) -> None:
        self.n = n
        self.p, self.log_p, self.h, self.allowed, *self.spare = np.empty((11, n_classes, n))
        self.errors = np.empty((3, n))
        self.u, self.c, self.gap = self.errors

    def draw(self, rng: np.random.Generator) -> None:
        p, n_classes = self.p, len(self.p)
        rng.standard_exponential(out=p)
        p *= 1 / p.sum(0)
        np.log(p, out=self.log_p)
        rng.standard_normal(out=self.h)
        self.h += self.log_p
        bits = _coin_flips(rng, n_classes, self.n)
        empty = np.flatnonzero(~bits.any(0))
        while len(empty):
            bits[:, empty] = again = _coin_flips(rng, n_classes, len(empty))
            empty = empty[~again.any(0)]
        np.copyto(self.allowed, bits)

    def add_to(self, totals: Totals) -> None:
        errors, gap = self.errors, self.gap
        np.maximum(errors[:2], 0, out=errors[:2])
        np.subtract(self.c, self.u, out=gap)
        violations = np.count_nonzero(gap > 1e-9 * np.maximum(self.u, 1))
        histogram = np.bincount((gap.view(np.uint64) >> 52).view(np.int64), minlength=N_BINS)
        squares, at = np.einsum("in,in->i", errors, errors), gap.argmax()
        totals.add(self.n, errors.sum(1), squares, violations, histogram, gap[at], at)


def _coin_flips(rng: np.random.Generator, n_classes: int, n: int) -> ndarray:
    words = rng.bit_generator.random_raw(-(-n_classes * n // 64))
    return np.unpackbits(words.view(np.uint8), count=n_classes * n).view(bool).reshape(-1, n)


def dot(a: ndarray, b: ndarray) -> Any:
    return np.einsum("kn,kn->n", a, b)


def cross_entropy(chunk: Chunk) -> None:
    p, h, allowed, terms = chunk.p, chunk.h, chunk.allowed, chunk.log_p
    h -= h.max(0)
    terms -= h
    terms *= p
    np.exp(h, out=h)
    np.add(terms.sum(0), np.log(h.sum(0)), out=chunk.u)
    kept = dot(p, allowed)
    np.add(dot(terms, allowed), kept * np.log(dot(h, allowed) / kept), out=chunk.c)


def zero_one(chunk: Chunk) -> None:
    p, h, allowed, chosen = chunk.p, chunk.h, chunk.allowed, chunk.spare[0]
    for error in (chunk.u, chunk.c):
        np.equal(h, h.max(0), out=chosen)
        np.subtract(p.max(0), dot(p, chosen), out=error)
        if error is chunk.u:
            p *= allowed
            allowed -= 1
            allowed *= 1e300
            h += allowed


def pairwise_sigmoid(chunk: Chunk) -> None:
    """With e = exp(h), a pair y < j costs p_j + (p_y - p_j) e_j / (e_y + e_j)."""
    p, e, allowed, u, c = chunk.p, chunk.h, chunk.allowed, chunk.u, chunk.c
    e -= e.max(0)
    np.exp(e, out=e)
    allowed_e, sums, ratios = chunk.spare[:3]
    np.multiply(e, allowed, out=allowed_e)
    allowed_p = np.multiply(p, allowed, out=chunk.log_p)
    chunk.errors[:2] = 0
    # Sorting finds the best risk in K log K steps, which pays only for many labels.
    by_sorting = len(p) > 16
    earlier = np.zeros(chunk.n)
    for y in range(len(p) - 1):
        later = slice(y + 1, None)
        ratio, total = ratios[later], sums[later]
        np.subtract(p[y], p[later], out=ratio)
        if by_sorting:
            earlier += allowed[y]
            c += earlier * allowed_p[y + 1]
            masked = 0
        else:
            np.minimum(ratio, 0, out=total)
            u -= total.sum(0)
            masked = -dot(total, allowed[later])
        np.add(e[y], e[later], out=total)
        ratio /= total
        u += dot(ratio, e[later])
        c += allowed[y] * (masked + dot(ratio, allowed_e[later]))
    if by_sorting:
        ranks = np.arange(len(p), dtype=float)
        u += ranks @ p - ranks[::-1] @ np.sort(p, axis=0)
        c -= ranks[::-1] @ np.sort(allowed_p, axis=0)


LOSSES = {
    "cross_entropy": cross_entropy,
    "zero_one": zero_one,
    "pairwise:sigmoid": pairwise_sigmoid,
}
