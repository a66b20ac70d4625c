"""Worked values, and which losses preserve the relative error under a mask."""

import itertools
from functools import cache

import numpy as np
import pytest

import itvcore as itv
from itvcore import reference
from support.losses import LOSSES, Rows, is_binary

pytestmark = pytest.mark.numerics

FIRST_FORBIDDEN = [False, True, True]
WITH_VERDICTS = [loss for loss in LOSSES if itv.loss_info(loss).preserves is not None]


@pytest.mark.parametrize(
    ("loss", "u", "c_exact", "c_filled"),
    [
        ("cross_entropy", 0.411658283, 0.214200805, 4.802823502),
        ("one_vs_rest:hinge", 0.55, 0.3, 0.3),
        ("one_vs_rest:logistic", 0.275347479, 0.157537097, 0.157537097),
        ("pairwise:sigmoid", 0.145970279, 0.081757448, 0.281724508),
        ("pairwise:hinge", 0.95, 0.35, 9.5),
        ("pairwise:logistic", 0.646020679, 0.214200805, 8.914530275),
        ("margin:zero_one", 0, 0.1, 0.1),
        ("margin:ramp(0.5)", 0, 0.1, 0.1),
        ("margin:logistic", 0.662418320, 0.214200805, 5.107573226),
        ("focal(2)", 0.689205898, 0.258127180, 5.204735479),
        ("label_smoothing(0.1)", 0.428472572, 0.208816325, 4.632823502),
        ("masked_label_smoothing(0.1)", 0.428472572, 0.204777366, 4.632823502),
        ("brier", 0.150238480, 0.270221991, 0.598511045),
        ("generalized_cross_entropy(0.7)", 0.027891862, 0.080818985, 0.283303334),
        ("poly1(1)", 0.359678149, 0.258285752, 4.917907940),
        ("sparsemax", 0.89, 0.33, 5.366666667),
        ("entmax(1.5)", 0.685249851, 0.266243151, 5.145299708),
        ("one_hot:logistic", 0.809852777, 0.376071946, 0.376071946),
        ("one_hot:squared_hinge", 5.07, 1.57, 1.57),
    ],
)
def test_worked_values(library, loss, u, c_exact, c_filled):
    for fill, c in ((-np.inf, c_exact), (-10, c_filled)):
        r = library.relative_error(
            [2, -1, 0.5], [0.5, 0.3, 0.2], FIRST_FORBIDDEN, loss=loss, fill=fill
        )
        assert (r.unconstrained, r.constrained) == pytest.approx((u, c), abs=6e-10)
        assert r.gap == r.constrained - r.unconstrained
        assert r.violated == (c > u)


@pytest.mark.parametrize(
    ("loss", "probs", "scores", "c"),
    [
        ("pairwise:hinge", [0.7, 0.2, 0.1], [1, 0, 0], 0.1),
        ("margin:hinge", [0.4, 0.35, 0.25], [0, 0, 0], 0.1),
        ("margin:zero_one", [0.5, 0.5, 0], [3, 1, 2], 0.5),
    ],
)
def test_optimal_scores_that_a_mask_spoils(library, loss, probs, scores, c):
    r = library.relative_error(scores, probs, FIRST_FORBIDDEN, loss=loss)
    assert (r.unconstrained, r.constrained) == pytest.approx((0, c), abs=1e-15)
    assert r.violated


@cache
def near_optimal_rows(loss, k, n=4000):
    """Rows at and around the best scores, where u is small and a false violation would show."""
    rng = np.random.default_rng(k)
    log_weights = rng.normal(size=(n, k)) * rng.choice([0.3, 1, 20, 300], (n, 1))
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    probs = weights / weights.sum(axis=1, keepdims=True)
    best = reference.best_scores(probs, loss=loss.replace("binary", "one_vs_rest"))
    scores = best + rng.normal(size=(n, k)) * rng.choice([0, 1e-8, 0.3, 3, 30], (n, 1))
    allowed = (rng.random((n, k)) < 0.5) | (np.arange(k) == rng.integers(k, size=(n, 1)))
    return Rows(scores, probs, allowed)


@pytest.mark.parametrize("fill", [-np.inf, -30.0])
@pytest.mark.parametrize("loss", WITH_VERDICTS)
def test_which_losses_preserve(library, loss, fill):
    for k in [2] if is_binary(loss) else [4 if loss == "top_k_error(2)" else 3, 6]:
        rows = near_optimal_rows(loss, k).above(fill)
        r = library.relative_error(*rows.arguments(loss), loss=loss, fill=fill)
        assert r.violated.any() != itv.loss_info(loss, fill).preserves, rows[r.gap.argmax()]
        np.testing.assert_array_equal(r.violated, r.gap > 1e-9 * np.maximum(1, r.unconstrained))


@pytest.mark.parametrize("fill", [-np.inf, -30.0])
@pytest.mark.parametrize("loss", [loss for loss in WITH_VERDICTS if not is_binary(loss)])
def test_what_happens_to_a_perfect_model(loss, fill):
    rng = np.random.default_rng(0)
    probs = np.concatenate([rng.dirichlet([alpha] * 4, 300) for alpha in (0.3, 3)])[:, None]
    masks = np.array(list(itertools.product([False, True], repeat=4))[1:])
    scores = itv.best_scores(probs, loss=loss)
    # Ties go to the first label, and random rows are in no order.
    regret = (probs * masks).max(axis=2) - np.take_along_axis(
        probs[:, 0], itv.predict(scores, masks), 1
    )
    info = itv.loss_info(loss, fill)
    assert (regret.max() < 1e-9) == info.keeps_accuracy
    # A fill just below the lowest score matters even to a loss that levels off.
    fill = fill if fill == -np.inf else scores.min() - 0.01
    errors = itv.relative_error(scores, probs, masks, loss=loss, fill=fill)
    assert errors.unconstrained.max() < 1e-9
    assert (errors.constrained.max() < 1e-9) == info.stays_optimal


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss.startswith("one_")])
@pytest.mark.parametrize("fill", [-1e300, -1e9, -0.5, 0.0, 30.0])
def test_one_vs_rest_preserves_under_any_fill(library, loss, fill):
    rows = near_optimal_rows(loss, 3).above(fill)
    assert not library.relative_error(*rows.arguments(loss), loss=loss, fill=fill).violated.any()


def test_the_cross_entropy_gap_grows_with_the_depth_of_the_fill(library):
    row = [2, -1, 0.5], [0.5, 0.3, 0.2], FIRST_FORBIDDEN
    shallow, deep = (library.relative_error(*row, fill=fill).gap for fill in (-100, -1000))
    assert deep - shallow == pytest.approx(0.5 * 900)


def test_the_zero_one_gap_is_at_most_a_half(library):
    rows = near_optimal_rows("margin:zero_one", 3)
    assert (
        0.4 < library.relative_error(*rows.arguments("zero_one"), loss="zero_one").gap.max() <= 0.5
    )


@pytest.mark.parametrize("fill", [-np.inf, -30.0])
def test_a_probability_below_the_rounding_of_one_still_counts(library, fill):
    row = [40, -20, -20], [1 - 2**-53, 6e-17, 0], [True, True, False]
    r = library.relative_error(*row, loss="one_vs_rest:exponential", fill=fill)
    assert r.constrained == pytest.approx(3e-17 * np.exp(40), rel=1e-6)
    assert not r.violated
