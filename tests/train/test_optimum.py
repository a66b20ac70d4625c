"""`fit_linear` reaches the optimum that other solvers find, and says so only when it has."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, linprog, minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import itvcore as itv
from support.linear import coefficients, problem, with_ones

pytestmark = pytest.mark.numerics

TRAINABLE = [loss for loss in itv.LOSSES if itv.loss_info(loss).differentiable]
SMOOTH_AND_CONVEX = [
    *("cross_entropy", "label_smoothing", "masked_label_smoothing", "sparsemax", "entmax"),
    *("one_vs_rest:logistic", "one_hot:squared_hinge", "pairwise:exponential"),
]


def objective(w, x, labels, allowed, loss, l2=1.0):
    scores = with_ones(x) @ w.reshape(x.shape[1] + 1, -1)
    scores = scores[:, 1] if loss.startswith("binary") else scores
    return itv.loss_values(scores, labels, allowed, loss=loss).sum() + l2 / 2 * (w**2).sum()


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 2), (50, 10, 10), (403, 9, 8), (5, 17, 3)])
@pytest.mark.parametrize("l2", [0.01, 30.0])
def test_cross_entropy_under_a_mask_agrees_with_scipy(n, d, k, l2):
    x, labels, allowed = problem(n, d, k)

    def value_and_grad(w):
        logs = log_softmax(np.where(allowed, with_ones(x) @ w.reshape(-1, k), -np.inf), axis=1)
        grad = with_ones(x).T @ (np.exp(logs) - np.eye(k)[labels])
        return l2 / 2 * w @ w - logs[np.arange(n), labels].sum(), grad.ravel() + l2 * w

    start, options = np.zeros((d + 1) * k), {"ftol": 0, "gtol": 1e-9}
    best = minimize(value_and_grad, start, jac=True, method="L-BFGS-B", options=options)
    fit = itv.fit_linear(x, labels, allowed, l2=l2)
    assert fit.converged
    assert_allclose(coefficients(fit).ravel(), best.x, atol=2e-5)
    assert value_and_grad(coefficients(fit).ravel())[0] == pytest.approx(best.fun, rel=1e-11)


def test_scikit_learn_agrees():
    x, labels, _ = problem(120, 3, 4)
    shared = {"C": 0.5, "fit_intercept": False, "tol": 1e-10, "max_iter": 10**6}
    for loss, y, peer in [
        ("cross_entropy", labels, LogisticRegression(solver="newton-cg", **shared)),
        ("one_hot:squared_hinge", labels, LinearSVC(**shared)),
        ("one_hot:hinge", labels, LinearSVC(loss="hinge", random_state=0, **shared)),
        ("binary:logistic", labels % 2 * 2 - 1, LogisticRegression(solver="newton-cg", **shared)),
    ]:
        fit, expected = itv.fit_linear(x, y, loss=loss, l2=2), peer.fit(with_ones(x), y).coef_.T
        assert fit.converged
        if loss.startswith("binary"):
            expected = np.column_stack([np.zeros(4), expected])
        assert_allclose(coefficients(fit), expected, atol=1e-5, err_msg=loss)


@pytest.mark.parametrize("loss", ["margin:hinge", "pairwise:hinge"])
@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_a_minimum_at_kinks_is_that_of_the_linear_or_quadratic_program(loss, l2):
    x, labels, allowed = problem(40, 2, 3, signal=0.7)
    rows, rivals = np.nonzero(allowed & ~np.eye(3, dtype=bool)[labels])
    signs = np.eye(3)[labels[rows]] - np.eye(3)[rivals]
    margins = (with_ones(x)[rows, :, None] * signs[:, None]).reshape(len(rows), 9)
    slacks = np.eye(40)[rows] if loss == "margin:hinge" else np.eye(len(rows))
    matrix, is_slack = np.hstack([margins, slacks]), np.arange(9 + slacks.shape[1]) >= 9
    bounds = [(0 if slack else None, None) for slack in is_slack]
    best = linprog(is_slack, -matrix, -np.ones(len(rows)), bounds=bounds)
    if l2:
        best = minimize(
            lambda v: (v[9:].sum() + v[:9] @ v[:9] / 2, np.where(is_slack, 1, v)),
            best.x,
            jac=True,
            method="SLSQP",
            bounds=bounds,
            constraints=LinearConstraint(matrix, 1),
            options={"ftol": 1e-12, "maxiter": 1000},
        )
    fit = itv.fit_linear(x, labels, allowed, loss=loss, l2=l2)
    assert fit.converged
    found = objective(coefficients(fit), x, labels, allowed, loss, l2)
    assert found == pytest.approx(best.fun, rel=1e-8)


@pytest.mark.parametrize("loss", [*TRAINABLE, "softmax:(1 - q)**2"])
def test_every_loss_ends_at_a_local_minimum(loss):
    x, labels, allowed = problem(30, 2, 2 if loss.startswith("binary") else 3)
    fit = itv.fit_linear(x, labels, allowed, loss=loss)
    w, rest = coefficients(fit), (x, labels, allowed, loss)
    assert fit.converged
    assert objective(w, *rest) < objective(0 * w, *rest)
    for step in np.random.default_rng(0).normal(0, 1e-5, (20, *w.shape)):
        assert objective(w + step, *rest) > objective(w, *rest) - 1e-10


@pytest.mark.parametrize("loss", [*SMOOTH_AND_CONVEX, "binary:logistic"])
def test_the_reference_agrees(loss):
    x, labels, allowed = problem(20, 1, 2 if loss.startswith("binary") else 3)
    labels[:3] = 1 - labels[:3].clip(0, 1)
    options = {"loss": loss, "l2": 2.0, "forbidden_label": "skip"}
    fit, plain = (m.fit_linear(x, labels, allowed, **options) for m in (itv, itv.reference))
    assert fit.converged
    assert plain.converged
    assert_allclose(coefficients(fit), coefficients(plain), atol=2e-6)


@pytest.mark.parametrize("loss", ["cross_entropy", "sparsemax", "brier", "one_vs_rest:logistic"])
def test_many_labels_of_which_most_never_occur(loss):
    x, labels, allowed = problem(30, 2, 131)
    fit = itv.fit_linear(x, labels, allowed, loss=loss)
    grads = itv.loss_and_grad(x @ fit.weights + fit.intercepts, labels, allowed, loss=loss)[1]
    assert fit.converged
    assert_allclose(with_ones(x).T @ grads, -coefficients(fit), atol=1e-6)


@pytest.mark.parametrize(
    ("scales", "offset"), [([1e-3, 1, 1e3], 0), ([1e-200, 1, 1e200], 0), ([1, 1e6, 1], [1e8, 0, 0])]
)
def test_without_a_penalty_the_units_of_the_features_change_no_probability(scales, offset):
    x, labels, _ = problem(200, 3, 4)
    plain, moved = (
        itv.fit_linear(x, labels, l2=0),
        itv.fit_linear(x * scales + offset, labels, l2=0),
    )
    assert plain.converged
    assert moved.converged
    assert_allclose(
        softmax((x * scales + offset) @ moved.weights + moved.intercepts, axis=1),
        softmax(x @ plain.weights + plain.intercepts, axis=1),
        atol=1e-6,
    )


def test_with_a_penalty_features_a_million_times_apart_reach_the_optimum():
    x, labels, _ = problem(200, 3, 4)
    x *= [1, 1e6, 1e-6]
    fit = itv.fit_linear(x, labels, n_classes=5)
    residuals = softmax(x @ fit.weights + fit.intercepts, axis=1) - np.eye(5)[labels]
    gradient = with_ones(x).T @ residuals + coefficients(fit)
    assert fit.converged
    assert abs(gradient / [[1], [1e6], [1], [1]]).max() < 1e-5


@pytest.mark.parametrize("l2", [0, 1])
def test_repeated_and_constant_features(l2):
    x, labels, _ = problem(100, 2, 3)
    x = np.column_stack([x, x[:, 0], np.full(100, 0.1), np.zeros(100), x.sum(axis=1)])
    fit = itv.fit_linear(x, labels, l2=l2)
    residuals = softmax(x @ fit.weights + fit.intercepts, axis=1) - np.eye(3)[labels]
    assert fit.converged
    assert abs(fit.weights).max() < 10
    assert_allclose(with_ones(x).T @ residuals, -l2 * coefficients(fit), atol=1e-6)


@pytest.mark.parametrize(
    "loss", ["cross_entropy", "focal", "brier", "pairwise:logistic", "one_hot:exponential"]
)
def test_separable_rows_have_an_optimum_only_under_a_penalty(loss):
    labels = np.arange(30) % 3
    x = np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.1, (30, 3))
    fit = itv.fit_linear(x, labels, loss=loss, l2=0)
    assert not fit.converged
    assert "1 did not converge" in str(fit)
    assert ((x @ fit.weights + fit.intercepts).argmax(axis=1) == labels).all()
    assert itv.fit_linear(x, labels, loss=loss, l2=1e-6).converged
    assert itv.fit_linear(x, labels, loss="margin:hinge", l2=0).converged


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_the_size_of_a_loss_does_not_matter(size):
    x, labels, allowed = problem(40, 2, 3)
    fit = itv.fit_linear(x, labels, allowed, loss=f"softmax:-{size} * log(q)", l2=size)
    assert fit.converged
    assert_allclose(fit.weights, itv.fit_linear(x, labels, allowed).weights, atol=1e-6)
