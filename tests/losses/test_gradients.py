"""Every loss's gradient, held against differences of its definition."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv
from itvcore import reference
from support.losses import LOSSES, Rows, extreme_rows, is_binary, random_rows
from support.losses_definition import INF, _dot, mp
from support.softmax_definition import FORMULAS, definition_of

pytestmark = pytest.mark.numerics

DIFFERENTIABLE = [loss for loss in LOSSES if itv.loss_info(loss).differentiable]
MULTICLASS = [loss for loss in DIFFERENTIABLE if not is_binary(loss)]
EVERY_FORMULA = sorted({*DIFFERENTIABLE, *(f"softmax:{text}" for text in FORMULAS)})
ON_A_SOFTMAX = [loss for loss in MULTICLASS if ":" not in loss and "max" not in loss]


def smooth_rows(n, k):
    """Finite scores away from kinks, which float32 holds exactly, and an allowed label for each."""
    rng, rows = np.random.default_rng(k), random_rows(n, k)
    scores = (rng.normal(size=(n, k)) * np.resize([0.3, 1, 3], (n, 1))).astype(np.float32)
    rows.allowed[:2], rows.allowed[2], rows.allowed[3] = True, np.arange(k) > 0, np.arange(k) != 1
    labels = (rng.random((n, k)) * rows.allowed).argmax(axis=1)
    return Rows(scores.astype(float), rows.probs, rows.allowed), labels


def defined_gradient(loss, scores, weights, allowed):
    """Of the terms that the mask leaves finite. `weights` is w · p."""
    definition = definition_of(loss)
    definition.best_risk = lambda *_: 0  # A constant, and slow.
    # The definition of entmax has 18 digits, and the others 50.
    step = mp.mpf(1e-6 if definition.family == "entmax" else 1e-20)
    p = [mp.mpf(x) for x in weights]

    def risk(j, shift):
        h = [mp.mpf(x) + shift * (i == j) for i, x in enumerate(scores)]
        return _dot(*definition.excess(h, p, allowed, -INF)[:2])

    slopes = [(risk(j, step) - risk(j, -step)) / (2 * step) for j in range(len(p))]
    return np.array(slopes[1] if is_binary(loss) else slopes, float)


@cache
def case(loss):
    k = 2 if is_binary(loss) else 4
    (rows, labels), weights = smooth_rows(6, k), np.array([3, 0.5, 0, 1.25][:k])
    targets = {"loss": np.eye(k)[labels], "risk": rows.probs, "weighted": rows.probs * weights}
    gradients = {
        name: np.array(
            [defined_gradient(loss, *x) for x in zip(rows.scores, p, rows.allowed, strict=True)]
        )
        for name, p in targets.items()
    }
    return rows, labels, weights, gradients


def test_only_step_functions_have_no_gradient():
    lacking = {loss for loss in itv.LOSSES if not itv.loss_info(loss).differentiable}
    steps = ("zero_one", "misclassification", "top_k_error")
    assert lacking == {loss for loss in itv.LOSSES if loss.endswith(steps)}


@pytest.mark.parametrize("loss", EVERY_FORMULA)
def test_gradients_are_those_of_the_definition(loss):
    assert_as_defined(loss, "float64")
    assert_as_defined(loss, "float32")
    if loss in itv.LOSSES:  # The reference takes long to prepare a formula.
        assert_as_defined(loss, "reference")


def assert_as_defined(loss, kind):
    rows, labels, weights, expected = case(loss)
    scores, probs, allowed = rows.arguments(loss)
    library, of_labels, dtype = itv, itv.loss_and_grad, kind
    tolerance = {"float64": 1e-10 if "max" in loss[:9] else 1e-13, "float32": 2e-6}.get(kind, 1e-8)
    if kind == "reference":
        library, of_labels, dtype = reference, reference.supervised_loss_and_grad, "float64"
    scores, by_label = scores.astype(dtype), (weights[labels] * expected["loss"].T).T
    for function, values_of, target, class_weights, gradient in [
        (of_labels, library.loss_values, labels, None, expected["loss"]),
        (of_labels, library.loss_values, labels, weights, by_label),
        (library.risk_and_grad, library.risk, probs, None, expected["risk"]),
        (library.risk_and_grad, library.risk, probs, weights, expected["weighted"]),
    ]:
        settings = {"loss": loss, "class_weights": class_weights}
        values, grads = function(scores, target, allowed, **settings)
        assert values.dtype == grads.dtype == dtype
        close = {"rtol": tolerance, "atol": tolerance, "equal_nan": False}
        assert_allclose(values, values_of(scores, target, allowed, **settings), **close)
        close["atol"] *= max(1, np.abs(gradient).max())
        assert_allclose(grads, gradient, **close)


@pytest.mark.parametrize("k", [37, 129, 1003])
@pytest.mark.parametrize("loss", MULTICLASS)
def test_both_layouts_match_differences_along_a_line(loss, k):
    if loss.startswith("pairwise"):
        k = min(k, 130)
    rows, labels = smooth_rows(11, k)
    direction = np.random.default_rng(0).normal(size=rows.scores.shape) * 1e-7
    probs = rows.probs * rows.allowed + 1e-3 * rows.allowed
    probs /= probs.sum(axis=1, keepdims=True)
    settings = {"loss": loss, "class_weights": np.linspace(0.5, 2, k)}
    for function, values_of, target in [
        (itv.loss_and_grad, itv.loss_values, labels),
        (itv.risk_and_grad, itv.risk, probs),
    ]:
        values, grads = function(rows.scores, target, rows.allowed, **settings)
        at, up, down = (
            values_of(rows.scores + x, target, rows.allowed, **settings)
            for x in (0, direction, -direction)
        )
        assert_allclose(values, at, rtol=1e-12, atol=1e-14)
        error = (grads * direction).sum(axis=1) - (up - down) / 2
        assert (np.abs(error) < 1e-13 * (1 + np.abs(at))).all()
        assert not grads[~rows.allowed].any()
        narrow = function(rows.scores.astype(np.float32), target, rows.allowed, **settings)
        assert_allclose(narrow[0], values, rtol=3e-6, atol=1e-7)
        assert_allclose(narrow[1], grads, rtol=3e-6, atol=1e-7)


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-5), ("float64", 1e-9)])
@pytest.mark.parametrize("loss", [loss for loss in ON_A_SOFTMAX if "smoothing" not in loss])
def test_a_confident_row_keeps_the_digits_of_its_tiny_gradient(loss, dtype, rtol):
    scores = np.array([20, 0, -1], dtype)
    for label in (0, 1):
        expected = defined_gradient(loss, scores.tolist(), np.eye(3)[label], [True] * 3)
        assert_allclose(itv.loss_and_grad(scores, label, loss=loss)[1], expected, rtol=rtol)
        assert_allclose(itv.risk_and_grad(scores, np.eye(3)[label], loss=loss)[1], expected, rtol)


@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("loss", EVERY_FORMULA)
def test_extreme_rows_give_no_nan_and_forbidden_scores_do_not_matter(loss, dtype, k):
    k = 2 if is_binary(loss) else k
    rows, largest = extreme_rows(min(k, 3)), np.finfo(dtype).max
    columns = np.arange(k) % 3
    scores, probs = rows.scores[:, columns], rows.probs[:, columns]
    scores = np.where(scores == -np.inf, scores, scores.clip(-largest, largest)).astype(dtype)
    allowed = np.concatenate([rows.allowed[:, columns], np.ones(scores.shape, bool)])
    probs = probs / probs.sum(axis=1, keepdims=True)
    scores, probs, _ = Rows(np.tile(scores, (2, 1)), np.tile(probs, (2, 1)), None).arguments(loss)
    is_read = allowed.all(axis=1) if is_binary(loss) else allowed
    junk = np.where(is_read, scores, np.resize([np.nan, np.inf, 1, -np.inf], scores.shape))
    last = k - 1 - allowed[:, ::-1].argmax(axis=1)
    for function, values_of, target in [
        (itv.loss_and_grad, itv.loss_values, allowed.argmax(axis=1)),
        (itv.loss_and_grad, itv.loss_values, last),
        (itv.risk_and_grad, itv.risk, probs),
    ]:
        values, grads = function(junk.astype(dtype), target, allowed, loss=loss)
        assert not np.isnan(grads).any()
        assert not grads[~is_read].any()
        assert_array_equal(grads, function(scores, target, allowed, loss=loss)[1])
        if loss in ON_A_SOFTMAX:
            assert np.abs(grads).max() <= 2
        expected = values_of(scores, target, allowed, loss=loss)
        # A difference of scores may overflow before a small factor multiplies it.
        fits = (expected < largest / 1e4) | (expected == np.inf)
        assert_allclose(values[fits], expected[fits], rtol=2e-6, atol=1e-7, equal_nan=False)
        assert (values[~fits] >= largest / 1e5).all()


@pytest.mark.parametrize("loss", [x for x in MULTICLASS if not x.startswith("one_")])
def test_one_allowed_label_has_no_gradient(loss):
    scores, allowed = np.float32([1.5, 0.3, 2]), [False, True, False]
    assert not itv.loss_and_grad(scores, 1, allowed, loss=loss)[1].any()
    assert not itv.risk_and_grad(scores, [0.2, 0.7, 0.1], allowed, loss=loss)[1].any()


@pytest.mark.parametrize(
    ("loss", "scores", "expected"),
    [
        ("binary:hinge", 1.0, 0),
        ("binary:ramp", 1.0, 0),
        ("binary:ramp", -1.0, -0.5),
        ("one_hot:hinge", [-1.0, 1.0, 0.0], [0, 0, 1]),
        ("pairwise:hinge", [0.0, 1.0, 1.0], [0, -1, 1]),
        ("pairwise:ramp(1)", [0.0, 0.0, 0.0], [0.5, -1, 0.5]),
        ("margin:hinge", [0.0, 0.0, 0.0], [1, -1, 0]),
        ("margin:hinge", [0.0, 0.5, 0.0], [1, -1, 0]),
        # At q = 1/2 the slope in q rises from -3 to -1, and dq/dh is 1/4.
        ("softmax:sqrt((q - 0.5)**2) - 2 * q", [0.0, 0.0], [0.25, -0.25]),
    ],
)
def test_a_kink_takes_the_slope_just_above_it(loss, scores, expected):
    assert_allclose(itv.loss_and_grad(scores, 1, loss=loss)[1], expected, atol=1e-12)


def test_a_formula_keeps_its_gradient_where_q_underflows():
    for score in (-800.0, -np.inf):
        grads = itv.loss_and_grad([score, 0.0], 0, loss="softmax:-(1 - q)**2 * log(q)")[1]
        assert_allclose(grads, [-1, 1])


@pytest.mark.parametrize("loss", ["cross_entropy", "label_smoothing", "masked_label_smoothing"])
def test_float32_stays_accurate_in_a_long_row_far_from_zero(loss):
    scores = (np.random.default_rng(0).normal(size=10**6) + 1e4).astype(np.float32)
    allowed = np.arange(10**6) % 3 > 0
    value, grad = itv.loss_and_grad(scores, 1, allowed, loss=loss)
    assert_allclose(value, reference.loss_values(scores, 1, allowed, loss=loss), rtol=5e-7)
    assert abs(grad.sum(dtype=float)) < 5e-7
