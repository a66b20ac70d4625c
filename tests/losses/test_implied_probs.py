"""`implied_probs` undoes `best_scores`."""

import numpy as np
import pytest
from scipy import special

import itvcore as itv
from support.arrays import assert_same_bits
from support.losses import LOSSES, random_rows

pytestmark = pytest.mark.numerics

SMOOTH = ("logistic", "exponential", "squared_hinge")
UNDOABLE = [
    *("cross_entropy", "brier", "focal", "focal(0.5)", "focal(1)", "label_smoothing", "poly1"),
    "masked_label_smoothing",
    *("generalized_cross_entropy", "sparsemax", "entmax", "entmax(1.2)"),
    *(f"{family}:{binary}" for family in ("one_vs_rest", "one_hot") for binary in SMOOTH),
    *("pairwise:logistic", "pairwise:exponential", "softmax:-(1 - q)**2 * log(q)"),
]
ROW = [2, -1, 0.5], [False, True, True]


@pytest.mark.parametrize(
    ("loss", "second"),
    [
        ("focal(2)", 0.184550),
        ("label_smoothing(0.1)", 0.039119),
        ("brier", 0.182426),
        ("generalized_cross_entropy(0.7)", 0.389361),
        ("poly1(1)", 0.201515),
        ("entmax(1.5)", 0),
        ("one_hot:logistic", 0.301707),
    ],
)
def test_worked_values(loss, second):
    np.testing.assert_allclose(
        itv.implied_probs(*ROW, loss=loss), [0, second, 1 - second], atol=6e-7
    )


@pytest.mark.parametrize("k", [2, 5, 300])
@pytest.mark.parametrize("loss", UNDOABLE)
def test_a_perfect_model_implies_the_true_conditional_probabilities(loss, k):
    probs, allowed = np.random.default_rng(k).dirichlet(np.ones(k), 21), random_rows(21, k).allowed
    expected = probs * allowed / (probs * allowed).sum(axis=1, keepdims=True)
    for weights in (None, np.linspace(0.5, 4, k)):
        settings = {"loss": loss, "class_weights": weights}
        scores = itv.best_scores(probs, **settings)
        found = itv.implied_probs(scores, allowed, **settings)
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-13)
        assert_same_bits(itv.implied_probs(scores[7], allowed[7], **settings), found[7])
        narrow = itv.implied_probs(scores.astype(np.float32), allowed, **settings)
        assert narrow.dtype == np.float32
        np.testing.assert_allclose(narrow, expected, atol=2e-3)


@pytest.mark.parametrize(("dtype", "atol"), [("f8", 1e-12), ("f4", 1e-6)])
@pytest.mark.parametrize("depth", [50, 59, 100, 229, 250, 1000, 1e6])
@pytest.mark.parametrize(
    ("loss", "scale"),
    [
        *((loss, 1) for loss in ("cross_entropy", "focal", "poly1", "one_hot:logistic")),
        ("softmax:-(1 - q)**2 * log(q)", 1),
        ("softmax:-sqrt(q)", 0.5),
        ("generalized_cross_entropy(0.99)", 0.01),
        ("one_vs_rest:exponential", 2),
        # These give every allowed label 0, which leaves the masked softmax.
        *((loss, 1) for loss in ("label_smoothing", "sparsemax", "one_hot:squared_hinge")),
    ],
)
def test_allowed_labels_far_below_a_forbidden_one(loss, scale, depth, dtype, atol):
    scores = np.array([0, -depth, -depth - 2, -np.inf], dtype)
    found = itv.implied_probs(scores, [0, 1, 1, 1], loss=loss)
    expected = special.softmax(scale * scores[1:].astype(float))
    np.testing.assert_allclose(found, [0, *expected], atol=atol)


@pytest.mark.parametrize(("dtype", "rtol"), [("f8", 1e-12), ("f4", 1e-5)])
@pytest.mark.parametrize("loss", ["focal(2)", "softmax:-(1 - q)**2 * log(q)"])
def test_a_confident_row_keeps_its_small_probability(loss, dtype, rtol):
    q, log = special.expit([20, -20]), special.log_expit([20, -20])
    inverse = 1 / (q[::-1] ** 2 / q - 2 * q[::-1] * log)
    found = itv.implied_probs(np.array([20, 0], dtype), loss=loss)
    np.testing.assert_allclose(found, inverse / inverse.sum(), rtol=rtol)


@pytest.mark.parametrize("k", [3, 200])
@pytest.mark.parametrize(
    "loss", [*UNDOABLE, "focal(5)", "softmax:q**-3", "softmax:1 - 2*q + q**2", "softmax:1 - q**0.9"]
)
def test_float32_agrees_with_float64(loss, k):
    rows = random_rows(40, k)
    scores = (rows.scores * np.resize([1, 10, 100, 1e30], (40, 1))).astype(np.float32)
    for weights in (None, np.linspace(0.5, 4, k), np.geomspace(1e-30, 1e30, k)):
        settings = {"loss": loss, "class_weights": weights, "infeasible": "reject"}
        narrow = itv.implied_probs(scores, rows.allowed, **settings)
        wide = itv.implied_probs(scores.astype(float), rows.allowed, **settings)
        np.testing.assert_allclose(narrow, wide, atol=2e-5, equal_nan=False)
        assert_same_bits(itv.implied_probs(scores[7], rows.allowed[7], **settings), narrow[7])


@pytest.mark.parametrize("k", [3, 200])
@pytest.mark.parametrize("loss", UNDOABLE)
def test_extreme_rows_give_distributions(loss, k):
    rows = random_rows(40, k)
    scores = rows.scores * np.resize([1, 100, 1e300], (40, 1))
    found = itv.implied_probs(scores, rows.allowed, loss=loss, infeasible="reject")
    is_possible = (rows.allowed & (scores > -np.inf)).any(axis=1)
    np.testing.assert_allclose(found.sum(axis=1), is_possible, atol=1e-13)
    assert (found >= 0).all()
    assert not found[~rows.allowed].any()


@pytest.mark.parametrize(
    "loss", [*(x for x in LOSSES if x not in UNDOABLE), "softmax:1 - q", itv.CustomLoss(np.square)]
)
def test_a_loss_that_determines_no_probabilities_is_refused(loss):
    is_binary = str(loss).startswith("binary:")
    cause = "a score for each label" if is_binary else "determine no probabilities"
    with pytest.raises(ValueError, match=cause):
        itv.implied_probs([0.5, 1.0], loss=loss)


def test_bad_rows():
    for scores, allowed in [([0, 1], [0, 0]), ([-np.inf, 1], [1, 0])]:
        with pytest.raises(itv.InfeasibleError, match="row 1"):
            itv.implied_probs([[0, 0], scores], [[1, 1], allowed], loss="focal")
    with pytest.raises(ValueError, match="NaN in row 0"):
        itv.implied_probs([np.nan, 0, 0], ROW[1], loss="focal")
    with pytest.raises(ValueError, match="class_weights holds 0 at label 1"):
        itv.implied_probs(*ROW, class_weights=[1, 0, 1])
    with pytest.raises(ValueError, match="class_weights has 2 values"):
        itv.implied_probs(*ROW, class_weights=[1, 1])
