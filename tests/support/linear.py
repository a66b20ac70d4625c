"""Problems for `fit_linear`."""

import numpy as np


def problem(n, d, k, models=(), signal=1.5):
    """Features, labels from a linear teacher, and masks that allow them."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((*models, n, d))
    logits = signal * x @ rng.standard_normal((*models, d, k)) / np.sqrt(d)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)
    return x, labels, (rng.random(logits.shape) < 0.7) | np.eye(k, dtype=bool)[labels]


def with_ones(x):
    return np.column_stack([x, np.ones(len(x))])


def coefficients(fit):
    """The weights, with the intercepts as their last row."""
    return np.concatenate([fit.weights, fit.intercepts[..., None, :]], axis=-2)
