"""Our own claims, which are not the paper's: what masking costs in accuracy."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from itvcore._losses import best_scores
from itvcore._montecarlo.run import estimate
from itvcore._montecarlo.samplers import NoisyOptimum, WorstMask
from itvcore._verify import bounds
from itvcore._verify.claim import Claim, Evidence, Reading
from itvcore._verify.preservation import EXACT, family, search

ORDER = 40

_N_CLASSES = 4
# Enough to show every known failure of a perfect model.
_MIN_SAMPLES = 1000
# `best_scores` are within 1e-9 of perfect.
_NEGLIGIBLE = 1e-6
_OURS = "ours, not the paper's; the exact mask"


class Verdicts(NamedTuple):
    preserves: bool
    stays_optimal: bool
    keeps_accuracy: bool


class Row(NamedTuple):
    """Losses that answer the three questions alike."""

    name: str
    losses: Sequence[str]
    verdicts: Verdicts
    class_weights: Sequence[float] | None = None


def _per_label(*binaries: str) -> list[str]:
    return [f"{family}:{binary}" for family in ("one_vs_rest", "one_hot") for binary in binaries]


_PAIRWISE = [loss for loss in family("pairwise") if loss != "pairwise:hinge"]

TABLE = [
    Row("cross-entropy and pairwise", ["cross_entropy", *_PAIRWISE], Verdicts(True, True, True)),
    Row("label smoothing", ["label_smoothing"], Verdicts(True, True, True)),
    Row(
        "smooth one-vs-rest",
        _per_label("logistic", "exponential", "squared_hinge"),
        Verdicts(True, True, True),
    ),
    Row(
        "other one-vs-rest",
        _per_label("zero_one", "hinge", "ramp", "sigmoid"),
        Verdicts(True, True, False),
    ),
    Row("class weights", ["cross_entropy"], Verdicts(True, True, False), (1, 2, 4, 8)),
    Row("generalized cross-entropy", ["generalized_cross_entropy"], Verdicts(False, True, True)),
    Row(
        "focal loss and its like",
        ["focal", "brier", "masked_label_smoothing", "poly1", "entmax", "sparsemax"],
        Verdicts(False, False, True),
    ),
    Row(
        "margins and pairwise hinge",
        [*family("margin"), "pairwise:hinge", "misclassification"],
        Verdicts(False, False, False),
    ),
]

_TIGHT = [
    *("cross_entropy", "label_smoothing", "brier", "entmax", "sparsemax"),
    *(f"one_hot:{binary}" for binary in ("logistic", "exponential", "squared_hinge")),
    *(loss for loss in _PAIRWISE if loss != "pairwise:zero_one"),
]
_NUMERICAL = [
    *("focal", "poly1", "generalized_cross_entropy", "one_vs_rest:logistic", "one_vs_rest:hinge"),
    *("pairwise:hinge", "margin:zero_one", "margin:logistic"),
]


def answers(row: Row, n_samples: int, seed: int) -> Iterator[Evidence]:
    n = max(n_samples // 10, _MIN_SAMPLES)
    perfect: dict[str, Any] = {
        "n_classes": _N_CLASSES,
        "scores": NoisyOptimum(0),
        "class_weights": row.class_weights,
        "n_samples": n,
        "rng": seed,
        "progress": False,
    }
    for loss in row.losses:
        outcome = search(loss, _N_CLASSES, EXACT, n, seed, row.class_weights)
        gap = outcome.counterexample.gap if outcome.counterexample else 0.0
        error = max(estimate(loss, **perfect).max_gap, 0.0)
        transfer = estimate(
            loss, judge="misclassification", allowed=WorstMask(), **perfect
        ).transfer
        assert transfer is not None
        regret = float(np.nanmax(transfer.max))
        yield Evidence(
            loss + f", weights {row.class_weights}" * bool(row.class_weights),
            f"largest gap {gap:.3g} in {outcome.n_evaluations:,} searched instances; {n:,} perfect "
            f"models have c up to {error:.2g} and a regret up to {regret:.2g}",
            Verdicts(gap == 0, error <= _NEGLIGIBLE, regret <= _NEGLIGIBLE) == row.verdicts,
            {
                "n_evaluations": outcome.n_evaluations,
                "max_gap": gap,
                "n_samples": n,
                "max_constrained": error,
                "max_regret": regret,
            },
        )


def _claim_of(row: Row) -> Claim:
    preserves, stays_optimal, keeps_accuracy = row.verdicts
    return Claim(
        f"Ours: {row.name}",
        f"Each of these losses {'preserves' if preserves else 'does not preserve'} the relative "
        f"error. Once masked, a perfect model {'stays' if stays_optimal else 'may not stay'} "
        f"perfect, and {'keeps the best' if keeps_accuracy else 'can lose'} accuracy.",
        Reading(f"{_OURS}; K = {_N_CLASSES}", partial(answers, row)),
    )


def _bound_holds(losses: Sequence[str], n_samples: int, seed: int) -> Iterator[Evidence]:
    return (bounds.holds_everywhere(loss, n_samples, seed) for loss in losses)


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

CLAIMS = [
    *map(_claim_of, TABLE),
    Claim(
        "Ours: closed-form bounds",
        f"{_BOUND}, where it has a closed form.",
        Reading(_WORST, partial(_bound_holds, [*_TIGHT, "pairwise:zero_one"])),
    ),
    Claim(
        "Ours: numerical bounds",
        f"{_BOUND}, where it is numerical.",
        Reading(_WORST, partial(_bound_holds, _NUMERICAL)),
        note="For focal loss, poly-1 and the pairwise hinge, the bound rests on an unproven shape "
        "of the worst probabilities. The search assumes no shape.",
    ),
    Claim(
        "Ours: tight bounds",
        "These bounds are reached within 1%: the closed forms at any regret, and those of the "
        "zero-one loss and the one-versus-rest hinge by a perfect model.",
        Reading(_OURS, _reached),
        note="The closed form of pairwise:zero_one is not tight: the regret is at most u, not 2u.",
    ),
]
