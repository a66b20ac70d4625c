"""A trial's figures, against scipy's fits to every subset and teachers drawn in numpy."""

import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, rel_entr, softmax
from scipy.stats import norm

import itvcore as itv
from support.linear import problem, with_ones

pytestmark = pytest.mark.numerics

MASKS = ["random", "keeps_label", "halfspaces", "obeyed"]


def table(cell, figure="mean"):
    methods = cell.inference, cell.training, cell.difference
    return np.array([[getattr(mean, figure) for mean in errors] for errors in methods])


def scipy_fit(x, labels, allowed, l2):
    kept = allowed[np.arange(len(x)), labels]
    x, truth, allowed = x[kept], np.eye(3, dtype=bool)[labels[kept]], allowed[kept]

    def objective(w):
        logs = log_softmax(np.where(allowed, x @ w.reshape(-1, 3), -np.inf), axis=1)
        return l2 / 2 * w @ w - logs[truth].sum(), l2 * w + (x.T @ (np.exp(logs) - truth)).ravel()

    return minimize(objective, np.zeros(3 * x.shape[1]), jac=True, tol=1e-10).x.reshape(-1, 3)


@pytest.fixture(scope="module")
def splits():
    """Seven rows, one with a forbidden label, and the figures of each way to train on four."""
    x, labels, allowed = problem(7, 2, 3)
    allowed[0] = np.arange(3) != labels[0]
    found, rows = [], with_ones(x)
    for train in map(list, itertools.combinations(range(7), 4)):
        test, both = np.setdiff1d(range(7), train), []
        for mask in np.ones((4, 3), bool), allowed[train]:
            scores = rows[test] @ scipy_fit(rows[train], labels[train], mask, 0.5)
            masked = np.where(allowed[test], scores, -np.inf)
            c, u = (-log_softmax(h, axis=1)[range(3), labels[test]] for h in (masked, scores))
            both.append([c[test > 0].mean(), u.mean(), (masked.argmax(1) != labels[test]).mean()])
        found.append([*both, np.subtract(*both)])
    return itv.Dataset(x, labels, allowed), np.array(found)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("module", [itv, itv.reference])
def test_a_trial_is_one_split_of_the_rows(splits, module):
    dataset, expected = splits
    for seed in range(6):
        (cell,) = module.learning_curve("cross_entropy", dataset, 4, l2=0.5, n_trials=1, rng=seed)
        # Two labels that the training rows lack may tie, so the judge is compared in the mean.
        assert abs(expected - table(cell))[..., :2].max(axis=(1, 2)).min() < 1e-5
        assert (cell.n_test, cell.n_trials, cell.n_unconverged) == (3, 1, 0)


def test_every_split_is_as_likely(splits):
    dataset, expected = splits
    (cell,) = itv.learning_curve("cross_entropy", dataset, 4, l2=0.5, n_trials=5000, rng=0)
    assert np.all(abs(table(cell) - expected.mean(0)) < 4 * expected.std(0) / 5000**0.5)


def numpy_trials(masks, n_trials, n_train=25, n=65, d=3, k=4, a=0.4, share=0.4):
    rng = np.random.default_rng(0)
    shapes = (d, k), (d, 32), (d, k), (32, k)
    w, u, m, v = (rng.normal(0, shape[0] ** -0.5, (n_trials, *shape)) for shape in shapes)
    x = rng.standard_normal((n_trials, n, d))
    hidden = (abs(x @ u) - (2 / np.pi) ** 0.5) / (1 - 2 / np.pi) ** 0.5
    p = softmax(3 * ((1 - share) ** 0.5 * x @ w + share**0.5 * hidden @ v), axis=-1)
    allowed = rng.random(p.shape) < a
    while masks == "random" and (empty := ~allowed.any(-1)).any():
        allowed[empty] = rng.random((empty.sum(), k)) < a
    if masks in ("halfspaces", "obeyed"):
        allowed = (x @ m >= norm.ppf(1 - a)) | np.eye(k, dtype=bool)[(x @ m).argmax(-1)]
    labels = np.log(p) + rng.gumbel(size=p.shape) - 1e9 * (~allowed & (masks == "obeyed"))
    labels = labels.argmax(-1)
    if masks == "keeps_label":
        allowed |= np.eye(k, dtype=bool)[labels]
    if masks in ("keeps_label", "obeyed"):
        p = p * allowed / (p * allowed).sum(-1, keepdims=True)
    both, train, test = [], np.s_[:, :n_train], np.s_[:, n_train:]
    for mask in None, allowed[train]:
        fit = itv.fit_linear(x[train], labels[train], mask, n_classes=k, forbidden_label="skip")
        scores = x[test] @ fit.weights + fit.intercepts[:, None]
        q, kept = softmax(np.where(allowed[test], scores, -np.inf), -1), (p * allowed)[test]
        c = rel_entr(kept, q * kept.sum(-1, keepdims=True)).sum(-1)
        regret = kept.max(-1) - np.take_along_axis(kept, q.argmax(-1)[..., None], -1)[..., 0]
        both.append(np.mean([c, rel_entr(p[test], softmax(scores, -1)).sum(-1), regret], axis=-1))
    return np.array([*both, np.subtract(*both)])


@pytest.mark.parametrize("masks", MASKS)
def test_a_teachers_means_and_errors_are_those_of_its_definition(masks):
    task, trials = itv.Teacher(3, 4, signal=3, nonlinearity=0.4, masks=masks, p_allow=0.4), 1500
    expected = numpy_trials(masks, trials)
    (cell,) = itv.learning_curve("cross_entropy", task, 25, n_trials=trials, n_test=40, rng=0)
    assert np.all(abs(table(cell) - expected.mean(-1)) < 5.5 * table(cell, "stderr"))
    assert_allclose(table(cell, "stderr"), expected.std(-1) / trials**0.5, rtol=0.25)
    (plain,) = itv.reference.learning_curve("cross_entropy", task, 25, n_trials=6, n_test=40, rng=0)
    assert np.all(abs(table(plain) - expected.mean(-1)) < 4 * expected.std(-1) / 6**0.5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("loss", "k"),
    [("brier", 3), ("binary:logistic", 2), ("one_vs_rest:logistic", 3), ("focal", 140)],
)
def test_any_loss_is_tested_as_loss_values_does(loss, k):
    x, labels, allowed = problem(4, 2, k)
    allowed[0] = np.arange(k) != labels[0]
    used, expected = np.s_[..., 1] if k == 2 else np.s_[...], []
    for train in map(list, itertools.combinations(range(4), 2)):
        test, both = np.setdiff1d(range(4), train), []
        for mask in None, allowed[train]:
            options = {"n_classes": k, "loss": loss, "forbidden_label": "skip"}
            fit = itv.fit_linear(x[train], labels[train], mask, **options)
            scores = (x[test] @ fit.weights + fit.intercepts)[used]
            c, u = (
                itv.loss_values(scores, labels[test], a, loss=loss) for a in (allowed[test], None)
            )
            both.append([c[np.isfinite(c)].mean(), u.mean()])
        expected.append(both)
    for seed in range(5):
        (cell,) = itv.learning_curve(loss, itv.Dataset(x, labels, allowed), 2, n_trials=1, rng=seed)
        assert abs(expected - table(cell)[:2, :2]).max(axis=(1, 2)).min() < 1e-6


def test_losses_and_both_methods_see_the_same_trials():
    x, labels, _ = problem(40, 2, 3)
    tasks = [itv.Teacher(2, 3, p_allow=1), itv.Dataset(x, labels, [True] * 3)]
    curve = itv.learning_curve(["cross_entropy", "softmax:-log(q)"], tasks, 20, n_trials=30, rng=0)
    for cell, again in zip(curve[:2], curve[2:], strict=True):
        assert_allclose(table(again), table(cell), atol=1e-6)
        assert cell.inference == cell.training
        assert (cell.difference.error, cell.winner) == ((0, 0, 0, 0), None)


def test_fits_without_an_optimum_are_counted():
    dataset = itv.Dataset(np.arange(-5.0, 5)[:, None], np.arange(10) // 5, [True, True])
    curve = itv.learning_curve("cross_entropy", dataset, 6, l2=[0, 1], n_trials=7, rng=0)
    assert [cell.n_unconverged for cell in curve] == [14, 0]
    assert "14 of 28 fits did not converge" in str(curve)


def test_failed_fits_name_no_winner():
    teacher = itv.Teacher(masks="obeyed")
    (cell,) = itv.learning_curve("cross_entropy", teacher, 200, n_trials=20, rng=0)
    winners = [dataclasses.replace(cell, n_unconverged=n).winner for n in (0, 4, 5)]
    assert winners == ["training", "training", None]


def test_an_infinite_test_loss_names_no_winner():
    x, labels, allowed = problem(30, 1, 3)
    x[0] = 1e6
    (cell,) = curve = itv.learning_curve(
        "one_vs_rest:exponential",
        itv.Dataset(x, labels, allowed),
        10,
        judge=None,
        rng=0,
        n_trials=12,
    )
    assert (cell.inference.unmasked_error[:2], cell.winner) == ((np.inf, np.inf), None)
    assert "infinite test losses" in " ".join(str(curve).split())
