"""The samplers, on numpy's generator: the same distributions as the core's, other numbers."""

from typing import Any

import numpy as np

from .._montecarlo import samplers
from .._montecarlo.run_settings import Settings
from ._arithmetic import Bools, Floats, difference, normalised, ranks
from ._catalogue import family_of
from ._families import Binary, OneVsRest
from ._losses import LEAST_PROBABILITY


def draw(settings: Settings, n: int, rng: np.random.Generator) -> tuple[Floats, Floats, Bools]:
    """The scores, probabilities and masks of `n` instances, as `relative_error` takes them."""
    parts: list[Any] = [settings.scores, settings.probs, settings.allowed]
    # A real model's arrays share their rows, of which each instance takes a random one.
    if tables := [part for part in parts if np.ndim(part) == 2]:
        rows = np.arange(n) if settings.is_block else rng.integers(len(tables[0]), size=n)
        parts = [part[rows] if np.ndim(part) == 2 else part for part in parts]
    scores, probs, masks = parts
    family = family_of(settings.loss.name)

    p = _probs(probs, scores, (n, settings.n_classes), rng)
    h = _scores(scores, p, settings, rng)
    if binary := isinstance(family, Binary):
        h = difference(h, h[:, :1])
    if settings.fill > -np.inf and not np.ndim(scores):
        ignores_shift = not isinstance(family, Binary | OneVsRest)
        _lift_above(settings.fill, h[:, 1:] if binary else h, ignores_shift)
    allowed = _masks(masks, h, p, rng)
    if isinstance(masks, samplers.KeepsLabel):
        p = _posterior(masks, p, allowed)
    return (h[:, 1], p[:, 1], allowed) if binary else (h, p, allowed)


def _lift_above(fill: float, h: Floats, ignores_shift: bool) -> None:
    floor = max(fill + 1, np.nextafter(fill, np.inf))
    if ignores_shift:
        h += np.maximum(floor - h.min(axis=1, keepdims=True), 0)
    np.maximum(h, floor, out=h)


def _probs(source: Any, scores: Any, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    if isinstance(source, samplers.Dirichlet):
        return _dirichlet(np.asarray(source.alpha), shape, rng)
    if isinstance(source, samplers.Zipf):
        alpha = np.arange(1.0, shape[1] + 1) ** -source.exponent
        alpha *= source.concentration / alpha.mean()
        return _dirichlet(np.maximum(alpha, LEAST_PROBABILITY), shape, rng)
    if isinstance(source, samplers.NoisySoftmax):
        logits = scores.astype(np.float64) / source.temperature
        logits += source.noise * rng.standard_normal(shape)
        return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))
    return normalised(np.broadcast_to(source.astype(np.float64), shape))


def _scores(source: Any, p: Floats, settings: Settings, rng: np.random.Generator) -> Floats:
    if isinstance(source, np.ndarray):
        return source.astype(np.float64)
    noise, family = source.noise * rng.standard_normal(p.shape), family_of(settings.loss.name)
    if isinstance(source, samplers.NoisyLogProbs):
        return np.asarray(source.scale * np.log(np.maximum(p, LEAST_PROBABILITY)) + noise)
    if isinstance(source, samplers.NoisyBelief):
        logits = np.log(p, where=p > 0, out=np.full(p.shape, -np.inf)) + noise
        belief = normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))
        p, noise[:] = np.maximum(belief, LEAST_PROBABILITY), 0
    if isinstance(family, Binary):
        noise[:, 0] = 0  # There is one best score, and so one draw of noise.
    weighted = normalised(p * (settings.loss.class_weights or 1))
    return np.asarray(family.best_scores(np.maximum(weighted, LEAST_PROBABILITY)) + noise)


def _masks(source: Any, h: Floats, p: Floats, rng: np.random.Generator) -> Bools:
    if isinstance(source, samplers.RandomMask):
        return _nonempty_masks(source.p_allow, h.shape, rng)
    if isinstance(source, samplers.KeepsLabel):
        return _masks_around_a_label(source, p, rng)
    if isinstance(source, samplers.Rows):
        return np.asarray(rng.choice(source.masks, len(h)))
    if isinstance(source, samplers.RandomSubset):
        return rng.permuted(np.ones(h.shape).cumsum(axis=1) <= source.size, axis=1)
    if isinstance(source, samplers.ForbidTop):
        return ranks(h) >= source.count
    if isinstance(source, samplers.WorstMask):
        return _worst_masks(h, p)
    return np.broadcast_to(source, h.shape)


def _dirichlet(alpha: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    if alpha.min() >= 1:
        gamma = rng.standard_gamma(alpha, shape)
    else:
        # Gamma(α) = Gamma(α + 1) · U^(1/α), in logarithms because the power underflows.
        logs = np.log(rng.standard_gamma(alpha + 1, shape))
        logs -= rng.standard_exponential(shape) / alpha
        gamma = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.maximum(normalised(gamma), LEAST_PROBABILITY)


def _nonempty_masks(p_allow: Any, shape: tuple[int, ...], rng: np.random.Generator) -> Bools:
    """Draw the first allowed label, and then those after it freely."""
    labels = np.arange(shape[1])
    chances = np.broadcast_to(p_allow, labels.shape)
    weights = chances * np.cumprod(np.append(1, 1 - chances[:-1]))
    first = rng.choice(labels, size=(shape[0], 1), p=weights / weights.sum())
    allowed: Bools = (labels == first) | ((labels > first) & (rng.random(shape) < chances))
    return allowed


def _masks_around_a_label(
    sampler: samplers.KeepsLabel, p: Floats, rng: np.random.Generator
) -> Bools:
    n, k = p.shape
    is_true = rng.multinomial(1, p).astype(bool)
    is_kept = rng.random((n, 1)) >= sampler.error_rate
    free = rng.random((n, k - 1)) < sampler.p_allow
    nonempty = _nonempty_masks(max(sampler.p_allow, LEAST_PROBABILITY), (n, k - 1), rng)
    allowed = np.empty((n, k), bool)
    allowed[is_true] = np.ravel(is_kept)
    allowed[~is_true] = np.where(is_kept, free, nonempty).ravel()
    return allowed


def _posterior(sampler: samplers.KeepsLabel, p: Floats, allowed: Bools) -> Floats:
    """Bayes' rule. Both likelihoods are divided by what they share, so that a may be 0 or 1."""
    a, e = sampler.p_allow, sampler.error_rate
    # 1 − (1 − a)^(K − 1), over a.
    any_other = np.sum((1 - a) ** np.arange(p.shape[1] - 1))
    joint = p * np.where(allowed, (1 - e) * (1 - a), e / any_other)
    return normalised(np.where(allowed.all(axis=1, keepdims=True), p, joint))


def _worst_masks(h: Floats, p: Floats) -> Bools:
    """The first pair with the largest p_i − p_j in which j beats i, or all labels if none costs."""
    rank, labels = ranks(h), np.arange(h.shape[1])
    allowed, largest = np.ones(h.shape, bool), np.zeros(len(h))
    for i in labels:
        probs_above = np.where((rank < rank[:, [i]]) & (h > -np.inf), p, np.inf)
        regret = p[:, i] - probs_above.min(axis=1)
        is_worse = regret > largest
        rival = probs_above[is_worse].argmin(axis=1, keepdims=True)
        allowed[is_worse] = (labels == i) | (labels == rival)
        largest = np.maximum(largest, regret)
    return allowed
