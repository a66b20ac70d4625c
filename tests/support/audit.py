"""Validation sets whose true probabilities are known."""

import numpy as np
from scipy.special import softmax


def validation_set(n_rows, n_classes, seed=0, *, p_label_allowed=0.9):
    """A calibrated model's scores, labels drawn from them, and masks that are sometimes wrong."""
    rng = np.random.default_rng(seed)
    scores = 2 * rng.standard_normal((n_rows, n_classes))
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    allowed = rng.random(scores.shape) < 0.5
    allowed[np.arange(n_rows), labels] = rng.random(n_rows) < p_label_allowed
    return scores, labels, allowed


def true_probs(scores):
    return softmax(scores, axis=-1)


def predictions(scores, allowed=True):
    """By plain numpy; -1 where no allowed score is above -inf."""
    masked = np.where(allowed, scores, -np.inf)
    return np.where(masked.max(axis=1) > -np.inf, masked.argmax(axis=1), -1)


def values(audit):
    """An audit's numbers by name, without their intervals."""
    figures = dict(vars(audit))
    for loss, errors in (audit.relative_error or {}).items():
        figures |= {f"{loss} {key}": x for key, x in vars(errors).items()}
    figures = {key: getattr(x, "value", x) for key, x in figures.items()}
    return {key: x for key, x in figures.items() if isinstance(x, int | float)}
