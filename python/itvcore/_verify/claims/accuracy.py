"""Our own claims, which are not the paper's: what masking costs in accuracy."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from itvcore._losses.functions import best_scores
from itvcore._losses.info import loss_info
from itvcore._losses.parsing import LOSSES
from itvcore._montecarlo.run import estimate
from itvcore._montecarlo.samplers import NoisyOptimum, WorstMask
from itvcore._search.run import search
from itvcore._verify import bounds
from itvcore._verify.claim import Claim, each, evidence
from itvcore._verify.preservation import EXACT, budget
from itvcore._verify.result import Evidence

_N_CLASSES = 4
# Enough to show every known failure of a perfect model.
_MIN_SAMPLES = 1000
# `best_scores` are within 1e-9 of perfect.
_NEGLIGIBLE = 1e-6
_OURS = "ours, not the paper's; the exact mask"
# Whether a loss preserves, and whether a perfect model stays optimal and keeps its accuracy.
Verdicts: TypeAlias = tuple[bool | None, bool | None, bool | None]
_KINDS: dict[Verdicts, str] = {
    (True, True, True): "cross-entropy and its like",
    (True, True, False): "one-vs-rest hinge and its like",
    (False, True, True): "generalized cross-entropy",
    (False, False, True): "focal loss and its like",
    (False, False, False): "margins and their like",
}

_TIGHT = [
    *("cross_entropy", "label_smoothing", "brier", "entmax", "sparsemax"),
    *(f"one_hot:{binary}" for binary in ("logistic", "exponential", "squared_hinge")),
    *(f"pairwise:{binary}" for binary in ("ramp", "sigmoid", "logistic", "exponential")),
]
_NUMERICAL = [
    *("focal", "poly1", "generalized_cross_entropy", "one_vs_rest:logistic", "one_vs_rest:hinge"),
    *("pairwise:hinge", "margin:zero_one", "margin:logistic"),
]


def answers(
    n_samples: int, seed: int, loss: str, verdicts: Verdicts, weights: Sequence[float] | None = None
) -> Evidence:
    """That a search, and perfect models under random and worst masks, give these verdicts."""
    n = max(n_samples // 10, _MIN_SAMPLES)
    report = search(loss, _N_CLASSES, EXACT, seed, weights, budget(n))
    gap = report.counterexample.gap if report.counterexample else 0.0
    perfect: dict[str, Any] = {"n_classes": _N_CLASSES, "scores": NoisyOptimum(0)}
    perfect |= {"class_weights": weights, "n_samples": n, "rng": seed, "progress": False}
    error = max(estimate(loss, **perfect).max_gap, 0.0)
    transfer = estimate(loss, judge="misclassification", allowed=WorstMask(), **perfect).transfer
    assert transfer is not None
    regret = np.nanmax(transfer.max)
    return evidence(
        loss + f", weights {weights}" * bool(weights),
        (gap == 0, error <= _NEGLIGIBLE, regret <= _NEGLIGIBLE) == verdicts,
        "largest gap {max_gap:.3g} in {n_evaluations:,} searched instances; {n_samples:,} perfect "
        "models have c up to {max_constrained:.2g} and a regret up to {max_regret:.2g}",
        n_evaluations=report.n_evaluations,
        max_gap=gap,
        n_samples=n,
        max_constrained=error,
        max_regret=regret,
    )


def _verdicts_of(loss: str, weights: Sequence[float] | None = None) -> Verdicts:
    info = loss_info(loss, class_weights=weights)
    return info.preserves, info.stays_optimal, info.keeps_accuracy


def _catalogue_claim(name: str, losses: list[str], weights: Sequence[float] | None = None) -> Claim:
    """That `loss_info` is right about these losses, which it says the same of."""
    verdicts = preserves, stays_optimal, keeps_accuracy = _verdicts_of(losses[0], weights)
    return Claim(
        f"Ours: {name}",
        f"Each of these losses {'preserves' if preserves else 'does not preserve'} the relative "
        f"error. Once masked, a perfect model {'stays' if stays_optimal else 'may not stay'} "
        f"perfect, and {'keeps the best' if keeps_accuracy else 'can lose'} accuracy.",
        {f"{_OURS}; K = {_N_CLASSES}": each(answers, losses, verdicts=verdicts, weights=weights)},
    )


def _reached(_n_samples: int, _seed: int) -> Iterator[Evidence]:
    yield from map(bounds.reached, _TIGHT)
    # Perfect models, which tie labels 0 and 1.
    k, nudge = bounds.N_CLASSES, 1e-6
    for loss, leading in (
        ("margin:zero_one", [0, 0.5 - nudge, 0.5 + nudge]),
        ("one_vs_rest:hinge", [1 / k + nudge, 1 - 1 / k - nudge]),
    ):
        probs = np.pad([leading], [(0, 0), (0, k - len(leading))])
        yield bounds.witness(loss, best_scores(probs, loss=loss), probs)


_BOUND = (
    "No mask costs more accuracy than accuracy_bound of the relative error, for one row or between "
    "the means over many"
)
_WORST = f"{_OURS}; each row's worst mask; K = {bounds.N_CLASSES}"

_MULTICLASS = {loss: _verdicts_of(loss) for loss in LOSSES if not loss.startswith("binary:")}

CLAIMS = [
    *(
        _catalogue_claim(name, [loss for loss, own in _MULTICLASS.items() if own == verdicts])
        for verdicts, name in _KINDS.items()
    ),
    _catalogue_claim("class weights", ["cross_entropy"], (1, 2, 4, 8)),
    Claim(
        "Ours: closed-form bounds",
        f"{_BOUND}, where it has a closed form.",
        {_WORST: each(bounds.holds_everywhere, [*_TIGHT, "pairwise:zero_one"])},
    ),
    Claim(
        "Ours: numerical bounds",
        f"{_BOUND}, where it is numerical.",
        {_WORST: each(bounds.holds_everywhere, _NUMERICAL)},
        "For focal loss, poly-1 and the pairwise hinge, the bound rests on an unproven shape "
        "of the worst probabilities. The search assumes no shape.",
    ),
    Claim(
        "Ours: tight bounds",
        "These bounds are reached within 1%: the closed forms at any regret, and those of the "
        "zero-one loss and the one-versus-rest hinge by a perfect model.",
        {_OURS: _reached},
        "The closed form of pairwise:zero_one is not tight: the regret is at most u, not 2u.",
    ),
]
