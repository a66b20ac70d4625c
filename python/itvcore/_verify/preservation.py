"""The experiments that show whether a loss preserves the relative error."""

import math
from collections.abc import Iterator, Sequence

from itvcore._losses.parsing import LOSSES, as_loss
from itvcore._montecarlo.run import estimate
from itvcore._search.problem import MAX_EVALUATIONS, Problem
from itvcore._search.result import Outcome, describe
from itvcore._search.run import solve
from itvcore._verify.claim import Check, Evidence

EXACT = -math.inf
FINITE = -10.0
# Enough to find every known violation.
_MIN_EVALUATIONS = 20_000


def family(name: str) -> list[str]:
    return [loss for loss in LOSSES if loss.startswith(f"{name}:")]


def preserved(losses: Sequence[str], *fills: float) -> Check:
    """That neither random instances nor a search shows a violation."""

    def check(n_samples: int, seed: int) -> Iterator[Evidence]:
        for fill in fills:
            for loss in losses:
                yield _no_violation(loss, fill, n_samples, seed)

    return check


def not_preserved(losses: Sequence[str], *fills: float, n_classes: int = 3) -> Check:
    """That a search finds a counterexample."""

    def check(n_samples: int, seed: int) -> Iterator[Evidence]:
        for fill in fills:
            for loss in losses:
                outcome = search(loss, n_classes, fill, n_samples, seed)
                yield _report(outcome, supports=outcome.counterexample is not None)

    return check


def search(
    loss: str,
    n_classes: int,
    fill: float,
    n_samples: int,
    seed: int,
    class_weights: Sequence[float] | None = None,
) -> Outcome:
    n_evaluations = min(max(n_samples // 4, _MIN_EVALUATIONS), MAX_EVALUATIONS)
    return solve(Problem(as_loss(loss, class_weights), n_classes, fill, n_evaluations), seed)


def subject(loss: str, fill: float) -> str:
    return loss if fill == EXACT else f"{loss}, fill {fill:g}"


def _no_violation(loss: str, fill: float, n_samples: int, seed: int) -> Evidence:
    sizes = [2] if as_loss(loss).is_binary else [3, 10]
    n_searched = 0
    for n_classes in sizes:
        outcome = search(loss, n_classes, fill, n_samples, seed)
        if outcome.counterexample:
            return _report(outcome, supports=False)
        n_searched += outcome.n_evaluations
    drawn = estimate(loss, n_samples=n_samples, fill=fill, rng=seed, progress=False)
    return Evidence(
        subject(loss, fill),
        f"{drawn.n_violations:,} violations in {n_samples:,} random instances (largest gap "
        f"{drawn.max_gap:.2g}) and {n_searched:,} searched",
        drawn.n_violations == 0,
        {
            "n_samples": n_samples,
            "n_violations": drawn.n_violations,
            "max_gap": drawn.max_gap,
            "n_evaluations": n_searched,
        },
    )


def _report(outcome: Outcome, *, supports: bool) -> Evidence:
    found = outcome.counterexample
    if found:
        finding = describe(found) + ", still growing at the edge of the box" * found.growing_at_edge
    else:
        finding = f"no counterexample in {outcome.n_evaluations:,} searched instances"
    figures = {"n_evaluations": outcome.n_evaluations, "counterexample": found and found.to_dict()}
    return Evidence(subject(outcome.loss, outcome.fill), finding, supports, figures)
