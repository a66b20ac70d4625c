"""Our claims on masking at inference against training with the mask."""

from typing import Any

from itvcore._curve.api import learning_curve
from itvcore._curve.cells import CurveCell, TrialMean
from itvcore._curve.tasks import Masks, Teacher
from itvcore._verify.claim import Claim, each, evidence
from itvcore._verify.result import Evidence

# Measured with numpy and scipy: for each number of rows, both students' accuracy regrets in points.
_REGRETS: dict[Masks, dict[int, tuple[float, float]]] = {
    "random": {50: (8.9, 13.1), 500: (1.4, 3.5), 5000: (0.15, 0.40)},
    "keeps_label": {50: (17.9, 20.1), 500: (2.8, 3.7), 5000: (0.29, 0.38)},
    "obeyed": {50: (22.1, 20.0), 500: (10.5, 3.9), 5000: (8.3, 0.43)},
    "halfspaces": {50: (17.0, 17.8), 500: (12.0, 12.3), 5000: (10.3, 9.1)},
}
# The share by which a measured value, or a limit at finite n, may itself be off.
_SLACK = 0.05


def _cell(n_trials: int, seed: int, task: Teacher, n_train: int, l2: float) -> CurveCell:
    n_trials = min(max(n_trials, 10), 200)
    options: Any = {"l2": l2, "n_trials": n_trials, "n_test": 200, "rng": seed, "progress": False}
    return learning_curve("cross_entropy", task, n_train, **options)[0]


def _agrees(found: TrialMean, expected: float) -> bool:
    """Three times the 95% margin, as a few dozen skewed means are compared."""
    return abs(found.mean - expected) <= 3 * (found.high - found.mean) + _SLACK * expected


def law(n_samples: int, seed: int, masks: Masks) -> Evidence:
    d, k, n = 3, 4, 3000
    cell = _cell(n_samples // 500, seed, Teacher(d, k, signal=1, masks=masks), n, 1e-6)
    limit, found = (d + 1) * (k - 1) / (2 * n), {"training_c": cell.training.error}
    finding = f"over {cell.n_trials} trials, as shares of D/2n, c of training is {{training_c:.2f}}"
    if masks == "random":
        found["inference_u"] = cell.inference.unmasked_error
        finding += ", and u of inference is {inference_u:.2f}"
    holds = all(_agrees(figure, limit) for figure in found.values())
    return evidence(masks, holds, finding, **{name: x.mean / limit for name, x in found.items()})


def regrets(n_samples: int, seed: int, masks: Masks, n_train: int) -> Evidence:
    task = Teacher(masks=masks, nonlinearity=0.7 if masks == "halfspaces" else 0)
    cell = _cell(n_samples // (4 * n_train), seed, task, n_train, 1.0)
    stated = _REGRETS[masks][n_train]
    first, second = (x.judged or x.error for x in (cell.inference, cell.training))
    holds = _agrees(first, stated[0] / 100) and _agrees(second, stated[1] / 100)
    holds &= cell.winner != ("training" if stated[0] < stated[1] else "inference")
    finding = (
        f"over {cell.n_trials} trials, inference loses {100 * first.mean:.3g} points and training "
        f"{100 * second.mean:.3g}, where numpy and scipy gave {stated[0]} and {stated[1]}"
    )
    subject = f"{masks}, {n_train:,} rows"
    return evidence(subject, holds, finding, inference=first.mean, training=second.mean)


CLAIMS = [
    Claim(
        "Ours: the error of training is D/2n",
        "Under cross-entropy and a linear teacher, the mean c of a student trained with the mask "
        "tends to D/2n, where D = (d + 1)(K - 1). Under random masks, so does the mean u of one "
        "trained without it.",
        {"d = 3, K = 4, n = 3,000": each(law, ["random", "keeps_label", "obeyed"])},
    ),
    Claim(
        "Ours: retraining wins or loses",
        "In accuracy, masking at inference wins where linear students can fit the unmasked truth, "
        "and training with the mask where they can't, the mask depends on the input, and there "
        "are enough rows. Their regrets are those measured apart with numpy and scipy.",
        {"cross-entropy, d = K = 10": each(regrets, _REGRETS, [50, 500, 5000])},
        "Under halfspaces the teacher's nonlinearity is 0.7.",
    ),
]
