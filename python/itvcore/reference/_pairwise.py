"""The pairwise family, L(h, y) = Σ_{j≠y} ℓ(h_y − h_j)."""

import numpy as np
from numpy.typing import NDArray

from ._arithmetic import Bools, Floats, difference, ranks, total, weigh
from ._binary import BinaryLoss
from ._comparing import Comparing


class Pairwise(Comparing):
    """The logistic and exponential losses, under which all pairs can be at their best at once."""

    def __init__(self, loss: BinaryLoss) -> None:
        self.loss = loss

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        losses = np.zeros(h.shape)
        for j in range(h.shape[1]):
            against_j = np.where(present[:, [j]], self.loss(difference(h, h[:, [j]])), 0)
            against_j[:, j] = 0
            losses += against_j
        return losses

    def forbidden_loss(self, allowed: Bools) -> Floats:
        n_allowed = allowed.sum(axis=1, keepdims=True, dtype=np.float64)
        n_tied = allowed.shape[1] - n_allowed - 1
        return weigh(n_allowed, self.loss(-np.inf)) + weigh(n_tied, self.loss(0.0))

    def least(self, p: Floats) -> Floats:
        least = np.zeros(len(p))
        for j in range(1, p.shape[1]):
            least += total(self.loss.least(p[:, :j], p[:, [j]]))
        return least

    def best_scores(self, p: Floats) -> Floats:
        return self.loss.minimiser(p, np.ones(1))


class PairwiseBounded(Pairwise):
    """Zero-one, ramp and sigmoid, whose best scores lie far apart in the order of p."""

    def least_above_fill(self, p: Floats, allowed: Bools) -> Floats:
        # The first m labels, allowed and the likeliest, lie apart; the others are tied at the fill.
        # A label loses 1 to each label above it and ℓ(0) to each that it is tied with.
        p = np.take_along_axis(p, np.argsort(np.where(allowed, -p, 1), axis=1), 1)
        m = np.arange(p.shape[1])
        apart = np.cumsum(m * p, axis=1) - m * p
        tied = (m + (p.shape[1] - m - 1) * self.loss(0.0)) * _tails(p)
        possible = m <= allowed.sum(axis=1, keepdims=True)
        least: Floats = np.where(possible, apart + tied, np.inf).min(axis=1)
        return least

    def best_scores(self, p: Floats) -> Floats:
        return -ranks(p) * self.loss.finite_minimiser(np.ones(1), np.zeros(1))


class PairwiseHinge(Pairwise):
    """The hinge, whose best scores form blocks of tied labels, one unit apart."""

    def least(self, p: Floats) -> Floats:
        return _cut_into_blocks(p)[0]

    def best_scores(self, p: Floats) -> Floats:
        block_start = _cut_into_blocks(p)[1]
        rows = np.arange(len(p))
        opens_block = np.zeros(p.shape)
        end = np.full(len(p), p.shape[1])
        while end.any():
            end = block_start[rows, end]
            opens_block[rows, end] = 1
        return np.take_along_axis(1 - np.cumsum(opens_block, axis=1), ranks(p), 1)


def _tails(p: Floats) -> Floats:
    """T(m): the sum of all but the first m entries."""
    return np.cumsum(p[:, ::-1], axis=1)[:, ::-1]


def _cut_into_blocks(p: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Solve C(n) = min((n − 1) S, min_{1≤m<n} C(m) + n T(m)) on falling p.

    Returns C(K), and for each n the m at which the block that ends at n starts.
    """
    n_rows, k = p.shape
    tails = _tails(np.sort(p, axis=1)[:, ::-1])
    cost = np.zeros((n_rows, k + 1))
    block_start = np.zeros((n_rows, k + 1), np.intp)
    for n in range(1, k + 1):
        options = cost[:, :n] + n * tails[:, :n]
        options[:, 0] = (n - 1) * tails[:, 0]
        cost[:, n], block_start[:, n] = options.min(axis=1), options.argmin(axis=1)
    return cost[:, k], block_start
