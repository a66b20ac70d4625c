"""The claims of Nishino, Nakamura and Yasuda (2024) on plain classifiers."""

import itertools
from collections.abc import Iterator

import numpy as np

from itvcore._losses.functions import best_risk, relative_error, risk
from itvcore._montecarlo.run import draw
from itvcore._search.run import search
from itvcore._verify.claim import Claim, each, evidence
from itvcore._verify.preservation import EXACT, FINITE, budget, family, not_preserved, preserved
from itvcore._verify.result import Evidence

_EXACT = "the exact mask"
_FINITE = f"the finite fill {FINITE:g}"
_BOTH = "the exact mask and a finite fill alike"
_BOUNDED = ("zero_one", "ramp", "sigmoid")
_MARGIN_BOUNDED = [f"margin:{binary}" for binary in _BOUNDED]
_PAIRWISE_BOUNDED = [f"pairwise:{binary}" for binary in _BOUNDED]
_REJECTING = ["cross_entropy", "one_vs_rest:logistic", "pairwise:sigmoid"]
_PAIRWISE_CONVEX = ["pairwise:hinge", "pairwise:logistic"]


def _n_rows(n_samples: int) -> int:
    """For the experiments that hold their instances in memory."""
    return min(max(n_samples, 100), 100_000)


def _half_is_reached(n_samples: int, seed: int) -> Iterator[Evidence]:
    n = _n_rows(n_samples)
    scores = np.random.default_rng(seed).standard_normal((n, 5))
    ranks = np.argsort(np.argsort(-scores, axis=1), axis=1)
    # The top label is forbidden, and ties for the likeliest with one that is not the runner-up.
    probs = np.where((ranks == 0) | (ranks == 2), 0.5, 0.0)
    for loss in _MARGIN_BOUNDED:
        spaced = loss != "margin:zero_one"
        errors = relative_error(-40 * ranks if spaced else scores, probs, ranks > 0, loss=loss)
        u, c = errors.unconstrained.max(), errors.constrained.min()
        finding = f"u is at most {u:.2g} and c at least {c:.6g} for {n:,} random "
        finding += "orders of scores 40 apart" if spaced else "score vectors"
        is_half = u <= 1e-9 and c >= 0.5 - 1e-9
        yield evidence(loss, is_half, finding, n_samples=n, max_unconstrained=u, min_constrained=c)
    report = search("margin:zero_one", 3, EXACT, seed, budget=budget(n_samples))
    gap = report.counterexample.gap if report.counterexample else 0.0
    yield evidence(
        "margin:zero_one, the worst case",
        abs(gap - 0.5) <= 1e-9,
        "the largest gap in {n_evaluations:,} searched instances is {max_gap:.6g}",
        n_evaluations=report.n_evaluations,
        max_gap=gap,
    )


def _half_by_close_scores(_n_samples: int, _seed: int, loss: str) -> Evidence:
    scores, steps = (0.2, 0.1, 0.0), 200
    grid = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    masks = [mask for mask in itertools.product([False, True], repeat=3) if any(mask)]
    gaps = relative_error(scores, np.array(grid)[:, None] / steps, masks, loss=loss).gap
    finding = (
        f"at h = {scores}, the largest gap over all masks and a grid of {len(grid):,} "
        f"distributions is {gaps.max():.4g}"
    )
    return evidence(
        loss, gaps.max() >= 0.5 - 1e-9, finding, n_samples=gaps.size, max_gap=gaps.max()
    )


def _rejection_preserves(n_samples: int, seed: int, loss: str) -> Evidence:
    n = _n_rows(n_samples)
    drawn = draw(loss, n_classes=3, n_samples=n, rng=seed, progress=False)
    scores, probs = drawn.scores, drawn.probs
    allowed = drawn.allowed & (np.arange(n) % 4 > 0)[:, None]
    errors = relative_error(scores, probs, allowed, loss=loss, infeasible="reject")
    rejected, nothing = errors.rejected, np.zeros(3, bool)
    # What rejection costs a hypothesis, beyond what it costs the best one.
    surplus = risk(scores[rejected], probs[rejected], nothing, loss=loss, infeasible="reject")
    surplus -= best_risk(probs[rejected], nothing, loss=loss, infeasible="reject")
    u, c = errors.unconstrained.mean(), errors.constrained.mean()
    return evidence(
        loss,
        rejected.any() and not surplus.any() and not errors.violated.any() and c <= u,
        "{n_violations:,} violations in {n_samples:,} random instances, of which {n_rejected:,} "
        "are rejected (largest gap {max_gap:.2g}); over all, u = {unconstrained:.4g} and "
        "c = {constrained:.4g}",
        n_samples=n,
        n_rejected=rejected.sum(),
        n_violations=errors.violated.sum(),
        max_gap=errors.gap.max(),
        unconstrained=u,
        constrained=c,
    )


CLAIMS = [
    Claim(
        "Theorem 4.2",
        "With two labels and one score, masking never raises the relative error of any loss.",
        {_BOTH: preserved(family("binary"), EXACT, FINITE)},
    ),
    Claim(
        "Proposition 4.4",
        "Softmax cross-entropy preserves the relative error.",
        {
            _EXACT: preserved(["cross_entropy"], EXACT),
            _FINITE: preserved(["cross_entropy"], FINITE),
        },
        "The paper holds each forbidden label's probability at a constant d, which gives the exact "
        "mask's relative error for every d. If the forbidden scores are held constant instead, "
        "the best hypothesis can sink its allowed scores to them.",
    ),
    Claim(
        "Proposition 4.5",
        "The one-versus-rest loss preserves the relative error, over any binary loss.",
        {_BOTH: preserved(family("one_vs_rest"), EXACT, FINITE)},
    ),
    Claim(
        "Proposition 4.6",
        "The pairwise loss preserves the relative error over zero-one, ramp and sigmoid.",
        {
            _EXACT: preserved(_PAIRWISE_BOUNDED, EXACT),
            _FINITE: preserved(_PAIRWISE_BOUNDED, FINITE),
        },
        "The proof takes the terms of forbidden labels as constants. Under a finite fill, those of "
        "the ramp and the sigmoid change as an allowed score nears the fill.",
    ),
    Claim(
        "Proposition 5.1",
        "With three or more labels, the multi-class margin loss does not preserve the relative "
        "error.",
        {_BOTH: not_preserved(family("margin"), EXACT, FINITE)},
        "For a differentiable binary loss the paper asks for four labels, but three suffice.",
    ),
    Claim(
        "Proposition 5.2",
        "The pairwise loss does not preserve the relative error over the hinge or the logistic "
        "loss.",
        {
            _FINITE: not_preserved(_PAIRWISE_CONVEX, FINITE),
            _EXACT: not_preserved(_PAIRWISE_CONVEX, EXACT),
        },
        "The proof moves allowed scores towards a finite fill. Under the exact mask the hinge "
        "still fails, but the logistic loss, which the proof adds in its last line, preserves.",
    ),
    Claim(
        "Theorem 5.3",
        "Under the margin loss over zero-one, ramp or sigmoid, a hypothesis without ties is "
        "optimal for some distribution and yet, once masked, at least 1/2 worse than the best.",
        {
            f"{_EXACT}; scores far apart for ramp and sigmoid": _half_is_reached,
            f"{_EXACT}; any scores without ties": each(_half_by_close_scores, _MARGIN_BOUNDED),
        },
        "The paper says every hypothesis, and proves it for the zero-one loss.",
    ),
    Claim(
        "Section 6 (rejection)",
        "If inputs with no allowed label are rejected, at the same cost to every hypothesis, a "
        "loss that preserves the relative error still does.",
        {f"{_EXACT}; a rejection costs 0": each(_rejection_preserves, _REJECTING)},
    ),
]
