"""The experiments that try to break `accuracy_bound`, and that show where it is reached."""

import itertools
from typing import Any

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._losses.accuracy import accuracy_bound
from itvcore._losses.functions import best_scores, relative_error
from itvcore._montecarlo.run import draw
from itvcore._montecarlo.samplers import Dirichlet, NoisyOptimum, WorstMask
from itvcore._verify.claim import evidence
from itvcore._verify.result import Evidence

N_CLASSES = 5
REGRETS = np.array([0.05, 0.2, 0.4, 0.6, 0.8])
# What rounding may take from a relative error.
_ROUNDING = 1e-12
_CHUNK = 2**15
# A sigmoid's best scores lie 40 apart, so only much noise reorders them.
_SAMPLERS = [(Dirichlet(a), NoisyOptimum(noise)) for noise in (0.3, 0.03, 2, 20) for a in (0.2, 1)]
_WORST: dict[str, Any] = {"n_classes": N_CLASSES, "allowed": WorstMask(), "progress": False}
_CLIMBERS_PER_REGRET = 20


def holds_everywhere(n_samples: int, seed: int, loss: str) -> Evidence:
    """That the bound holds for random instances, the means of their chunks, and searched ones."""
    of_rows = of_means = 0.0
    for start, (probs, scores) in zip(range(0, n_samples, _CHUNK), itertools.cycle(_SAMPLERS)):
        n = min(_CHUNK, n_samples - start)
        drawn = draw(loss, probs=probs, scores=scores, start=start, n_samples=n, rng=seed, **_WORST)
        u, regrets = _errors(loss, drawn.scores, drawn.probs, drawn.allowed)
        rows = _frontier(u, regrets)
        of_rows = _share(loss, u[rows], regrets[rows]).max(initial=of_rows)
        of_means = np.maximum(of_means, _share(loss, u.mean(), regrets.mean()))
    n_steps = min(max(n_samples // 10_000, 5), 2000)
    searched = _share(loss, _least_errors(loss, n_steps, seed), REGRETS).max()
    return evidence(
        loss,
        all(share <= 1 for share in (of_rows, of_means, searched)),
        "{n_samples:,} random instances reach up to {max_share:.2%} of the bound, their means "
        "{max_share_of_means:.2%}, and {n_evaluations:,} searched instances "
        "{max_searched_share:.2%}",
        n_samples=n_samples,
        max_share=of_rows,
        max_share_of_means=of_means,
        n_evaluations=n_steps * _CLIMBERS_PER_REGRET * len(REGRETS),
        max_searched_share=searched,
    )


def reached(loss: str) -> Evidence:
    """That two labels with all the probability and one score come within 1% of the bound."""
    halves = np.pad([0.5, 0.5], (0, N_CLASSES - 2))
    scores = best_scores(halves, loss=loss)
    scores[1] = scores[0]
    return witness(loss, scores, halves + _shift(REGRETS))


def witness(loss: str, scores: Array, probs: Array) -> Evidence:
    """That each of these rows comes within 1% of the bound if labels 0 and 1 alone are allowed."""
    scores = np.broadcast_to(scores, probs.shape)
    u, regrets = _errors(loss, scores, probs, np.arange(N_CLASSES) < 2)
    share = _share(loss, u, regrets).min()
    finding = (
        f"regrets of {', '.join(f'{r:.3g}' for r in regrets)} at u up to {u.max():.2g} have at "
        f"least {share:.2%} of the bound"
    )
    figures = {"min_share": share, "scores": scores, "probs": probs}
    return evidence(f"{loss}, K = {N_CLASSES}", 0.99 <= share <= 1, finding, **figures)


def _errors(loss: str, scores: Array, probs: Array, allowed: Array) -> tuple[Array, Array]:
    """u, and the accuracy regret under the mask."""
    regrets = relative_error(scores, probs, allowed, loss="misclassification").constrained
    return relative_error(scores, probs, None, loss=loss).unconstrained, regrets


def _share(loss: str, u: Any, regrets: Any) -> Any:
    """The regrets, divided by their bounds."""
    return regrets / accuracy_bound(u + _ROUNDING, loss=loss, n_classes=N_CLASSES)


def _frontier(u: Array, regrets: Array) -> Any:
    """The rows that cost more than any with a lower u. The bound rises, so they come nearest."""
    costly = np.flatnonzero(regrets)
    rising = costly[np.argsort(u[costly])]
    return rising[regrets[rising] == np.maximum.accumulate(regrets[rising])]


def _shift(regrets: Array) -> Array:
    """What sets label 1 this far above label 0."""
    return np.outer(regrets, np.pad([-0.5, 0.5], (0, N_CLASSES - 2)))


def _least_errors(loss: str, n_steps: int, seed: int) -> Any:
    """For each of `REGRETS`, the least u that hill climbing finds for it.

    Label 0 beats label 1 and is rarer by the regret. The rest of the probability has any shape,
    and the scores are free offsets from the best ones for a tie of the two.
    """
    rng, regrets = np.random.default_rng(seed), np.repeat(REGRETS, _CLIMBERS_PER_REGRET)
    shape, shift = (len(regrets), N_CLASSES), _shift(regrets)

    def errors(weights: Array, offsets: Array) -> Any:
        weights[:, 1] = weights[:, 0]
        tied = weights * ((1 - regrets) / weights.sum(axis=1))[:, None] + np.abs(shift)
        scores = best_scores(tied, loss=loss) + offsets
        scores[:, 0] = scores[:, :2].max(axis=1)
        return relative_error(scores, tied + shift, None, loss=loss).unconstrained

    weights, offsets = rng.gamma(0.3, size=shape) + 1e-30, np.zeros(shape)
    least = errors(weights, offsets)
    for _ in range(n_steps):
        steps = rng.standard_normal((2, *shape)) * 10 ** rng.uniform(-4, 0.5, (2, shape[0], 1))
        new_weights = np.clip(weights * np.exp(steps[0]), 1e-30, 1e30)
        new_offsets = offsets + steps[1] * (rng.random((shape[0], 1)) < 0.3)
        found = errors(new_weights, new_offsets)
        better = found < least
        weights[better], offsets[better] = new_weights[better], new_offsets[better]
        least = np.minimum(least, found)
    return least.reshape(len(REGRETS), -1).min(axis=1)
