"""The samplers, on numpy's generator: the same distributions as the core's, other numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._montecarlo.samplers import (
    Dirichlet,
    ForbidTop,
    KeepsLabel,
    NoisyLogProbs,
    NoisyOptimum,
    NoisySoftmax,
    RandomMask,
    RandomSubset,
    Rows,
    WorstMask,
    Zipf,
)
from ._arithmetic import Bools, Floats, difference, ranks
from ._families import Binary, Family
from ._losses import LEAST_PROBABILITY


@dataclass(frozen=True)
class Source:
    """Where instances come from. Each of the last three settings is a sampler or an array."""

    family: Family
    n_classes: int
    fill: float
    class_weights: Any
    ignores_shift: bool
    probs: Any
    scores: Any
    allowed: Any

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats, Bools]:
        """The scores, probabilities and masks of `n` instances, as `relative_error` takes them."""
        tables = [part for part in (self.scores, self.probs) if np.ndim(part) == 2]
        row = rng.integers(len(tables[0]), size=n) if tables else np.zeros(n, int)
        p = self._probs(row, rng)
        h = self.scores[row].astype(np.float64) if np.ndim(self.scores) else self._scores(p, rng)
        binary = isinstance(self.family, Binary)
        if binary:
            h = difference(h, h[:, :1])
        if self.fill > -np.inf and not np.ndim(self.scores):
            self._lift_above_fill(h[:, 1:] if binary else h)
        if np.ndim(self.allowed) == 2:
            allowed = self.allowed[row].astype(bool)
        else:
            allowed = self._masks(h, p, rng)
        if isinstance(self.allowed, KeepsLabel):
            p = _posterior(self.allowed, p, allowed)
        return (h[:, 1], p[:, 1], allowed) if binary else (h, p, allowed)

    def _lift_above_fill(self, h: Floats) -> None:
        floor = max(self.fill + 1, np.nextafter(self.fill, np.inf))
        if self.ignores_shift:
            h += np.maximum(floor - h.min(axis=1, keepdims=True), 0)
        np.maximum(h, floor, out=h)

    def _probs(self, row: Any, rng: np.random.Generator) -> Floats:
        shape = len(row), self.n_classes
        if isinstance(self.probs, Dirichlet | Zipf) and np.ndim(self.scores):
            raise TypeError("scores must be a sampler, unless probs is an array or NoisySoftmax")
        if isinstance(self.probs, Dirichlet):
            return _dirichlet(np.asarray(self.probs.alpha), shape, rng)
        if isinstance(self.probs, Zipf):
            alpha = np.arange(1.0, self.n_classes + 1) ** -self.probs.exponent
            alpha *= self.probs.concentration / alpha.mean()
            return _dirichlet(np.maximum(alpha, LEAST_PROBABILITY), shape, rng)
        if isinstance(self.probs, NoisySoftmax):
            if not np.ndim(self.scores):
                raise TypeError("NoisySoftmax needs scores of shape (n, K)")
            logits = self.scores[row].astype(np.float64) / self.probs.temperature
            logits += self.probs.noise * rng.standard_normal(shape)
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        else:
            given = self.probs[row] if self.probs.ndim == 2 else self.probs
            weights = np.broadcast_to(given.astype(np.float64), shape)
        p: Floats = weights / weights.sum(axis=1, keepdims=True)
        return p

    def _scores(self, p: Floats, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal(p.shape)
        if isinstance(self.scores, NoisyLogProbs):
            centre = self.scores.scale * np.log(np.maximum(p, LEAST_PROBABILITY))
        elif isinstance(self.scores, NoisyOptimum):
            weighted = p * self.class_weights
            weighted /= weighted.sum(axis=1, keepdims=True)
            centre = self.family.best_scores(np.maximum(weighted, LEAST_PROBABILITY))
            if isinstance(self.family, Binary):
                noise[:, 0] = 0  # There is one best score, and so one draw of noise.
        else:
            raise TypeError("scores must be NoisyLogProbs, NoisyOptimum or an (n, K) array")
        h: Floats = centre + self.scores.noise * noise
        return h

    def _masks(self, h: Floats, p: Floats, rng: np.random.Generator) -> Bools:
        if isinstance(self.allowed, RandomMask):
            return _nonempty_masks(self.allowed.p_allow, h.shape, rng)
        if isinstance(self.allowed, KeepsLabel):
            return _masks_around_a_label(self.allowed, p, rng)
        if isinstance(self.allowed, Rows):
            masks: Bools = rng.choice(self.allowed.masks, len(h))
            return masks
        if isinstance(self.allowed, RandomSubset):
            return rng.permuted(np.ones(h.shape).cumsum(axis=1) <= self.allowed.size, axis=1)
        if isinstance(self.allowed, ForbidTop):
            return ranks(h) >= self.allowed.count
        if isinstance(self.allowed, WorstMask):
            return _worst_masks(h, p)
        return np.broadcast_to(np.asarray(self.allowed, bool), h.shape)


def _dirichlet(alpha: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    if alpha.min() >= 1:
        gamma = rng.standard_gamma(alpha, shape)
    else:
        # Gamma(α) = Gamma(α + 1) · U^(1/α), in logarithms because the power underflows.
        logs = np.log(rng.standard_gamma(alpha + 1, shape))
        logs -= rng.standard_exponential(shape) / alpha
        gamma = np.exp(logs - logs.max(axis=1, keepdims=True))
    p: Floats = np.maximum(gamma / gamma.sum(axis=1, keepdims=True), LEAST_PROBABILITY)
    return p


def _nonempty_masks(p_allow: Any, shape: tuple[int, ...], rng: np.random.Generator) -> Bools:
    """Draw the first allowed label, and then those after it freely."""
    labels = np.arange(shape[1])
    chances = np.broadcast_to(p_allow, labels.shape)
    weights = chances * np.cumprod(np.append(1, 1 - chances[:-1]))
    first = rng.choice(labels, size=(shape[0], 1), p=weights / weights.sum())
    allowed: Bools = (labels == first) | ((labels > first) & (rng.random(shape) < chances))
    return allowed


def _masks_around_a_label(sampler: KeepsLabel, p: Floats, rng: np.random.Generator) -> Bools:
    n, k = p.shape
    is_true = rng.multinomial(1, p).astype(bool)
    is_kept = rng.random((n, 1)) >= sampler.error_rate
    free = rng.random((n, k - 1)) < sampler.p_allow
    nonempty = _nonempty_masks(max(sampler.p_allow, LEAST_PROBABILITY), (n, k - 1), rng)
    allowed = np.empty((n, k), bool)
    allowed[is_true] = np.ravel(is_kept)
    allowed[~is_true] = np.where(is_kept, free, nonempty).ravel()
    return allowed


def _posterior(sampler: KeepsLabel, p: Floats, allowed: Bools) -> Floats:
    """Bayes' rule. Both likelihoods are divided by what they share, so that a may be 0 or 1."""
    a, e = sampler.p_allow, sampler.error_rate
    # 1 − (1 − a)^(K − 1), over a.
    any_other = np.sum((1 - a) ** np.arange(p.shape[1] - 1))
    joint = p * np.where(allowed, (1 - e) * (1 - a), e / any_other)
    joint = np.where(allowed.all(axis=1, keepdims=True), p, joint)
    posterior: Floats = joint / joint.sum(axis=1, keepdims=True)
    return posterior


def _worst_masks(h: Floats, p: Floats) -> Bools:
    """The first pair with the largest p_i − p_j in which j beats i, or all labels if none costs."""
    rank, labels = ranks(h), np.arange(h.shape[1])
    allowed, largest = np.ones(h.shape, bool), np.zeros(len(h))
    for i in labels:
        probs_above = np.where(rank < rank[:, [i]], p, np.inf)
        regret = p[:, i] - probs_above.min(axis=1)
        is_worse = regret > largest
        allowed[is_worse] = (labels == i) | (
            labels == probs_above[is_worse].argmin(axis=1)[:, None]
        )
        largest = np.maximum(largest, regret)
    return allowed
