"""What every family of losses provides, and the families that are sums over the labels.

Throughout, the scores `h`, the probabilities `p` and `allowed` have shape (n, K).
"""

from abc import ABC, abstractmethod

import numpy as np

from ._arithmetic import Bools, Floats, sum_of_others, total, weigh
from ._binary import BinaryLoss


class Family(ABC):
    """A loss over K labels. Results for a row with no allowed label mean nothing."""

    @abstractmethod
    def losses(self, h: Floats, allowed: Bools, fill: float) -> Floats:
        """The loss of the masked scores for each possible true label."""

    @abstractmethod
    def best_risk(self, p: Floats, allowed: Bools, fill: float) -> Floats:
        """The infimum of the risk over all masked scores."""

    @abstractmethod
    def excess(self, h: Floats, p: Floats, allowed: Bools, fill: float) -> Floats:
        """The risk minus the best risk, with the terms that they share left out of both."""

    @abstractmethod
    def best_scores(self, p: Floats) -> Floats:
        """Finite scores that all but reach the best risk without a mask, for positive `p`."""

    def risk(self, h: Floats, p: Floats, allowed: Bools, fill: float) -> Floats:
        """The expected loss of the masked scores."""
        return total(weigh(p, self.losses(h, allowed, fill)))


class OneVsRest(Family):
    """L(h, y) = ℓ(h_y) + Σ_{j≠y} ℓ(−h_j) / (K − 1): one binary problem for each label."""

    def __init__(self, loss: BinaryLoss) -> None:
        self.loss = loss

    def losses(self, h: Floats, allowed: Bools, fill: float) -> Floats:
        masked = np.where(allowed, h, fill)
        return self.loss(masked) + self._others(self.loss(-masked))

    def best_risk(self, p: Floats, allowed: Bools, fill: float) -> Floats:
        forbidden_terms = self.loss.expected(p, self._others(p), fill)
        return total(np.where(allowed, self._least(p, allowed, fill), forbidden_terms))

    def excess(self, h: Floats, p: Floats, allowed: Bools, fill: float) -> Floats:
        terms = self.loss.expected(p, self._others(p), h)
        # Where both overflow, the score lies above the fill and so costs more.
        excess = np.where(terms == np.inf, np.inf, terms - self._least(p, allowed, fill))
        return total(np.where(allowed, excess, 0))

    def best_scores(self, p: Floats) -> Floats:
        return self.loss.finite_minimiser(p, self._others(p))

    def _least(self, p: Floats, allowed: Bools, fill: float) -> Floats:
        """The least term of each label, were it allowed."""
        rest = self._others(p)
        free = self.loss.least(p, rest)
        if fill == -np.inf:
            return free
        unconstrained = allowed.all(axis=1, keepdims=True)
        return np.where(unconstrained, free, self.loss.least_above(p, rest, fill))

    def _others(self, x: Floats) -> Floats:
        return sum_of_others(x / (x.shape[1] - 1))


class OneHot(OneVsRest):
    """One-vs-rest without the divisor K − 1."""

    def _others(self, x: Floats) -> Floats:
        return sum_of_others(x)


class Binary(Family):
    """L(h, y) = ℓ(y h), held as two labels, negative and positive, with the scores (0, h).

    A mask that leaves one label fixes the score at ±fill, for the best hypothesis too.
    """

    def __init__(self, loss: BinaryLoss) -> None:
        self.loss = loss

    def losses(self, h: Floats, allowed: Bools, fill: float) -> Floats:
        score = np.where(allowed.all(axis=1), h[:, 1], np.where(allowed[:, 1], -fill, fill))
        return np.stack([self.loss(-score), self.loss(score)], axis=1)

    def best_risk(self, p: Floats, allowed: Bools, fill: float) -> Floats:
        forced = self.risk(np.zeros(p.shape), p, allowed, fill)
        return np.where(allowed.all(axis=1), self.loss.least(p[:, 1], p[:, 0]), forced)

    def excess(self, h: Floats, p: Floats, allowed: Bools, fill: float) -> Floats:
        free = self.risk(h, p, allowed, fill) - self.best_risk(p, allowed, fill)
        return np.where(allowed.all(axis=1), free, 0)

    def best_scores(self, p: Floats) -> Floats:
        return np.stack([np.zeros(len(p)), self.loss.finite_minimiser(p[:, 1], p[:, 0])], axis=1)
