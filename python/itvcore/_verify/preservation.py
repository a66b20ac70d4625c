"""The experiments that show whether a loss preserves the relative error."""

import math
from collections.abc import Sequence

from itvcore._losses.parsing import LOSSES, as_loss
from itvcore._montecarlo.run import estimate
from itvcore._search.result import SearchReport, describe
from itvcore._search.run import search
from itvcore._verify.claim import Check, each, evidence
from itvcore._verify.result import Evidence

EXACT = -math.inf
FINITE = -10.0
# Enough to find every known violation.
_MIN_EVALUATIONS = 20_000


def family(name: str) -> list[str]:
    return [loss for loss in LOSSES if loss.startswith(f"{name}:")]


def budget(n_samples: int) -> int:
    """The instances for a search to try."""
    return max(n_samples // 4, _MIN_EVALUATIONS)


def preserved(losses: Sequence[str], *fills: float) -> Check:
    """That neither random instances nor a search shows a violation."""
    return each(_no_violation, fills, losses)


def not_preserved(losses: Sequence[str], *fills: float) -> Check:
    """That a search finds a counterexample."""
    return each(_violation, fills, losses)


def _violation(n_samples: int, seed: int, fill: float, loss: str) -> Evidence:
    report = search(loss, 3, fill, seed, budget=budget(n_samples))
    return _searched(report, supports=report.counterexample is not None)


def _no_violation(n_samples: int, seed: int, fill: float, loss: str) -> Evidence:
    n_searched = 0
    for n_classes in [2] if as_loss(loss).is_binary else [3, 10]:
        report = search(loss, n_classes, fill, seed, budget=budget(n_samples))
        if report.counterexample:
            return _searched(report, supports=False)
        n_searched += report.n_evaluations
    drawn = estimate(loss, n_samples=n_samples, fill=fill, rng=seed, progress=False)
    return evidence(
        _subject(report),
        drawn.n_violations == 0,
        "{n_violations:,} violations in {n_samples:,} random instances (largest gap "
        "{max_gap:.2g}) and {n_evaluations:,} searched",
        n_samples=n_samples,
        n_violations=drawn.n_violations,
        max_gap=drawn.max_gap,
        n_evaluations=n_searched,
    )


def _searched(report: SearchReport, *, supports: bool) -> Evidence:
    finding = "no counterexample in {n_evaluations:,} searched instances"
    if found := report.counterexample:
        finding = describe(found) + ", still growing at the edge of the box" * found.growing_at_edge
    figures = {"n_evaluations": report.n_evaluations, "counterexample": found and found.to_dict()}
    return evidence(_subject(report), supports, finding, **figures)


def _subject(report: SearchReport) -> str:
    return report.loss if report.fill == EXACT else f"{report.loss}, fill {report.fill:g}"
