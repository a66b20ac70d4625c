"""Learning curves, one trial after another."""

from statistics import NormalDist
from typing import Any

import numpy as np

from .._curve.api import experiments
from .._curve.cells import CurveCell, StudentErrors, TrialMean, doubts
from .._curve.job import Experiment
from .._curve.tasks import Dataset, Teacher
from .._inputs.scalars import as_count, as_seed
from .._losses.parsing import ParsedLoss
from ._arguments import Array
from ._linear import fit_linear
from ._losses import loss_values, relative_error
from ._masking import softmax


def learning_curve(
    loss: Any,
    task: Any,
    n_train: Any = None,
    *,
    l2: Any = 1.0,
    n_trials: int = 1000,
    n_test: int = 1000,
    judge: str | None = "misclassification",
    rng: Any = None,
) -> list[CurveCell]:
    """Compare masking at inference with training under it, as `itvcore.learning_curve` does.

    A seed draws other trials than it does there. The errors here are those of the trials alone,
    which is how far the two may differ. They leave out the error from a `Dataset`'s size.

    Parameters
    ----------
    loss : str or sequence of str
        What the students train with.
    task : Teacher, Dataset, or a sequence of them
        Where the rows come from.
    n_train : int or sequence of int, optional
        The number of training rows.
    l2 : float or sequence of float
        The strength of the penalty.
    n_trials : int
        The number of trials in each cell.
    n_test : int
        The most test rows in a trial.
    judge : str or None
        A second loss to test the students with.
    rng : int, numpy.random.Generator or None
        The source of the draws.

    Returns
    -------
    list of CurveCell
        The cells, whose intervals are from the normal distribution.

    Examples
    --------
    >>> from itvcore import Teacher, reference
    >>> (cell,) = reference.learning_curve("brier", Teacher(2, 3), 20, n_trials=3, rng=0)
    >>> cell.training.error.mean > 0
    True
    """
    seed, n_trials, cells = as_seed(rng), as_count(n_trials, "n_trials", 1, 2**63 - 1), []
    for own in experiments(loss, task, n_train, l2, n_test, judge):
        trials = [_trial(own, np.random.default_rng([seed, i])) for i in range(n_trials)]
        inference, training = np.transpose([errors for errors, _ in trials], (1, 2, 0))
        methods = inference, training, inference - training
        errors = [StudentErrors(*map(_mean, method)) for method in methods]
        settings = own.loss.name, repr(own.task), own.n_train, own.l2, own.n_test
        counts = n_trials, sum(n_unconverged for _, n_unconverged in trials)
        fields: list[Any] = [*settings, own.judge.name if own.judge else None, *counts, *errors]
        flags = doubts(own.task._setting.parameters, own.n_train, own.l2)
        cells.append(CurveCell(*fields, **flags))
    return cells


def _mean(values: Array) -> TrialMean:
    mean, stderr = float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5)
    return TrialMean(mean, stderr, mean - 1.96 * stderr, mean + 1.96 * stderr)


def _trial(own: Experiment, rng: np.random.Generator) -> tuple[list[list[float]], int]:
    """Each student's errors, and the number of fits that did not converge."""
    task, train, test = own.task, np.s_[: own.n_train], np.s_[own.n_train :]
    if isinstance(task, Dataset):
        rows = rng.permutation(len(task.labels))[: own.n_train + own.n_test]
        x, labels, allowed, probs = task.x[rows], task.labels[rows], task.allowed[rows], None
    else:
        x, labels, allowed, probs = _draw(task, own.n_train + own.n_test, rng)

    def error(scores: Array, loss: ParsedLoss, mask: Array | None) -> float:
        used = np.s_[:, 1] if loss.is_binary else np.s_[:, :]
        if probs is not None:
            errors = relative_error(scores[used], probs[test][used], mask, loss=loss.name)
            return float(errors.constrained.mean())
        values = loss_values(scores[used], labels[test], mask, loss=loss.name)
        return float(values[np.isfinite(values) | allowed[np.arange(len(x)), labels][test]].mean())

    options: Any = {"n_classes": task.n_classes, "l2": own.l2, "forbidden_label": "skip"}
    fits = [
        fit_linear(x[train], labels[train], mask, loss=own.loss.name, **options)
        for mask in (None, allowed[train])
    ]
    measures = [(own.loss, allowed[test]), (own.loss, None), (own.judge, allowed[test])]
    scores = [x[test] @ fit.weights + fit.intercepts for fit in fits]
    errors = [[error(h, loss, mask) for loss, mask in measures if loss] for h in scores]
    return errors, sum(not fit.converged for fit in fits)


def _draw(task: Teacher, n: int, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """A new teacher's features, labels, masks, and probabilities given the masks."""
    d, k, a, share = task.n_features, task.n_classes, task.p_allow, task.nonlinearity
    w, u, m, v = (rng.normal(0, i**-0.5, (i, j)) for i, j in [(d, k), (d, 32), (d, k), (32, k)])
    x = rng.standard_normal((n, d))
    hidden = (abs(x @ u) - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi)
    logits = task.signal * (np.sqrt(1 - share) * x @ w + np.sqrt(share) * hidden @ v)
    if task.masks in ("halfspaces", "obeyed"):
        threshold = -NormalDist().inv_cdf(a) if a < 1 else -np.inf
        allowed = x @ m >= np.minimum(threshold, (x @ m).max(axis=1, keepdims=True))
    else:
        allowed = rng.random((n, k)) < a
    if task.masks == "random":
        # Given that some label is allowed, the first one is geometric, and the later ones are free.
        chances = (1 - a) ** np.arange(k)
        first = rng.choice(k, (n, 1), p=chances / chances.sum())
        allowed = np.where(np.arange(k) > first, allowed, np.arange(k) == first)
    drawn_from = np.where(allowed | (task.masks != "obeyed"), logits, -np.inf)
    labels = (drawn_from + rng.gumbel(size=(n, k))).argmax(axis=1)
    allowed[np.arange(n), labels] |= task.masks == "keeps_label"
    return x, labels, allowed, softmax(logits, allowed | (task.masks in ("random", "halfspaces")))
