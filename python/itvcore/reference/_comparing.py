"""Cross-entropy and the margin family, whose losses depend on differences of scores only."""

from abc import abstractmethod

import numpy as np

from ._arithmetic import Bools, Floats, difference, first_largest, normalised, ranks, total, weigh
from ._binary import BinaryLoss
from ._families import Family


class Comparing(Family):
    """A family in which the exact mask leaves only the allowed labels to compare."""

    # Whether a forbidden true label costs a finite term of the scores, beside `forbidden_loss`.
    has_forbidden_terms = False

    @abstractmethod
    def losses_among(self, h: Floats, present: Bools) -> Floats:
        """The losses when only the present labels compete. For the others, any finite terms."""

    def forbidden_loss(self, allowed: Bools) -> Floats | float:
        """The constant that a forbidden true label costs under the exact mask."""
        return np.inf

    def least(self, p: Floats) -> Floats:
        """The best risk without a mask. `p` need not sum to 1."""
        h = np.where(p > 0, self.best_scores(normalised(p)), -np.inf)
        return total(weigh(p, self.losses_among(h, np.ones(p.shape, bool))))

    def least_above_fill(self, p: Floats, allowed: Bools) -> Floats:
        """The best risk when the forbidden labels are tied and no label lies below them."""
        return self.least(pool(p, allowed))

    def least_among(self, p: Floats, present: Bools) -> Floats:
        """The least mean of `losses_among`, where `p` is 0 for the labels without terms."""
        return self.least(p)

    def losses(self, h: Floats, allowed: Bools, fill: float) -> Floats:
        if fill == -np.inf:
            terms = np.where(allowed | self.has_forbidden_terms, self.losses_among(h, allowed), 0)
            return terms + np.where(allowed, 0, self.forbidden_loss(allowed))
        return self.losses_among(np.where(allowed, h, fill), np.ones_like(allowed))

    def best_risk(self, p: Floats, allowed: Bools, fill: float) -> Floats:
        if fill == -np.inf:
            constant = total(weigh(p * ~allowed, self.forbidden_loss(allowed)))
            return self.least_among(p * (allowed | self.has_forbidden_terms), allowed) + constant
        return np.where(allowed.all(axis=1), self.least(p), self.least_above_fill(p, allowed))

    def excess(self, h: Floats, p: Floats, allowed: Bools, fill: float) -> Floats:
        if fill == -np.inf:
            p = p * (allowed | self.has_forbidden_terms)
            return total(weigh(p, self.losses_among(h, allowed))) - self.least_among(p, allowed)
        return self.risk(h, p, allowed, fill) - self.best_risk(p, allowed, fill)


def pool(p: Floats, allowed: Bools) -> Floats:
    """Level the forbidden labels, and the allowed ones that would score below them, to their mean.

    The result is in no particular order.
    """
    order = np.argsort(np.where(allowed, p, -1), axis=1)  # Forbidden labels, then the rarest.
    p, allowed = np.take_along_axis(p, order, 1), np.take_along_axis(allowed, order, 1)
    running_mean = np.cumsum(p, axis=1) / np.arange(1, p.shape[1] + 1)
    pooled = np.logical_and.accumulate(~allowed | (p < running_mean), axis=1)
    mean = total(p * pooled) / pooled.sum(axis=1)
    return np.where(pooled, mean[:, None], p)


class CrossEntropy(Comparing):
    """L(h, y) = logsumexp(h) − h_y."""

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        top = np.where(present, h, -np.inf).max(axis=1, keepdims=True)
        shifted = np.where(present, difference(h, top), -np.inf)
        return np.log(total(np.exp(shifted)))[:, None] - shifted

    def least(self, p: Floats) -> Floats:
        return total(weigh(p, np.log(total(p))[:, None] - np.log(p)))

    def best_scores(self, p: Floats) -> Floats:
        return np.log(p)


class Margin(Comparing):
    """L(h, y) = ℓ(h_y − max_{j≠y} h_j).

    The best scores put one label m ≥ 0 above the rest, which are tied.
    """

    def __init__(self, loss: BinaryLoss) -> None:
        self.loss = loss

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        h = np.where(present, h, -np.inf)
        leader = first_largest(h)
        runner_up = np.where(leader, -np.inf, h).max(axis=1, keepdims=True)
        best_other = np.where(leader, runner_up, h.max(axis=1, keepdims=True))
        alone = present.sum(axis=1, keepdims=True) == 1
        return self.loss(np.where(alone, np.inf, difference(h, best_other)))

    def forbidden_loss(self, allowed: Bools) -> Floats:
        return self.loss(-np.inf)

    def least(self, p: Floats) -> Floats:
        return self.least_above_fill(p, np.ones(p.shape, bool))

    def least_above_fill(self, p: Floats, allowed: Bools) -> Floats:
        leader = first_largest(np.where(allowed, p, -1))
        return self.loss.least_above(total(p * leader), total(p * ~leader), 0.0)

    def best_scores(self, p: Floats) -> Floats:
        leader = first_largest(p)
        a, b = total(p * leader), total(p * ~leader)
        lead = np.abs(self.loss.finite_minimiser(a, b))
        beats_a_tie = self.loss.expected(a, b, lead) <= self.loss(0.0) * (a + b)
        return np.where(leader & ((a >= b) | beats_a_tie)[:, None], lead[:, None], 0.0)


class TopKError(Comparing):
    """1 unless the true label is among the first k with the highest scores above −∞."""

    def __init__(self, k: int = 1) -> None:
        self.k = k

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        h = np.where(present, h, -np.inf)
        return np.where((ranks(h) < self.k) & (h > -np.inf), 0.0, 1.0)

    def forbidden_loss(self, allowed: Bools) -> float:
        return 1.0

    def least_above_fill(self, p: Floats, allowed: Bools) -> Floats:
        return total(p * (ranks(np.where(allowed, p, -1)) >= self.k))

    def best_scores(self, p: Floats) -> Floats:
        return np.where(ranks(p) < self.k, 1.0, 0.0)
