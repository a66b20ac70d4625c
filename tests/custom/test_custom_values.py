"""Built-in losses written as custom ones give the closed forms' values and verdicts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv
from support import custom_losses

CROSS_ENTROPY = itv.CustomLoss(custom_losses.cross_entropy)
HINGE = itv.CustomLoss(custom_losses.pairwise_hinge)
TWINS = [(CROSS_ENTROPY, "cross_entropy"), (HINGE, "pairwise:hinge")]


def rows(n, k, fill=-np.inf, **settings):
    drawn = itv.draw("zero_one", n_samples=n, n_classes=k, fill=fill, rng=k, **settings)
    return drawn.scores, drawn.probs, drawn.allowed


def assert_same_errors(custom, name, arrays, **options):
    found, expected = (itv.relative_error(*arrays, loss=x, **options) for x in (custom, name))
    assert_allclose(found.unconstrained, expected.unconstrained, rtol=0, atol=1e-6)
    assert_allclose(found.constrained, expected.constrained, rtol=0, atol=1e-6)
    assert_array_equal(found.violated, expected.violated)
    assert_array_equal(found.rejected, expected.rejected)
    assert (found.numerical, found.tolerance) == (True, 1e-6)
    assert (expected.numerical, expected.tolerance) == (False, None)


@pytest.mark.parametrize(
    ("n", "k", "alpha", "fill"),
    [(200, 3, 1, -np.inf), (60, 3, 1, -10), (40, 5, 0.1, -np.inf), (10, 10, 1, -np.inf)],
)
@pytest.mark.parametrize(("custom", "name"), TWINS)
def test_relative_errors(custom, name, n, k, alpha, fill):
    assert_same_errors(custom, name, rows(n, k, fill, probs=itv.Dirichlet(alpha)), fill=fill)


@pytest.mark.parametrize(
    ("function", "name", "fill"),
    [
        (custom_losses.naive_cross_entropy, "cross_entropy", -np.inf),
        (custom_losses.zero_one, "zero_one", -np.inf),
        (custom_losses.margin_hinge, "margin:hinge", -np.inf),
        (custom_losses.pairwise_sigmoid, "pairwise:sigmoid", -10),
        (custom_losses.one_vs_rest_logistic, "one_vs_rest:logistic", -10),
    ],
)
def test_losses_that_overflow_are_flat_or_are_not_convex(function, name, fill):
    assert_same_errors(itv.CustomLoss(function), name, rows(40, 4, fill), fill=fill)


def test_kinks_at_margins_that_are_not_round():
    stretched = itv.CustomLoss(lambda scores: custom_losses.pairwise_hinge(scores * np.sqrt(2)))
    probs = rows(40, 4)[1]
    expected = itv.best_risk(probs, loss="pairwise:hinge")
    assert_allclose(itv.best_risk(probs, loss=stretched), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("fill", [-np.inf, -10])
@pytest.mark.parametrize(("custom", "name"), TWINS)
def test_the_other_functions_with_zeros_broadcasting_and_rejection(custom, name, fill):
    scores = np.array([[[2, -1, 0.5]], [[0, 0, 1]]], np.float32)
    probs = [[0.5, 0.3, 0.2], [0, 0.5, 0.5], [0, 0, 1], [1, 0, 0], [0.2, 0.2, 0.6]]
    flags = np.array([[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 1, 1], [0, 0, 0]], bool)
    allowed, options = itv.Bitmask.from_bool(flags), {"fill": fill, "infeasible": "reject"}
    assert_same_errors(custom, name, (scores, probs, allowed), **options)
    for function, arrays in [
        (itv.risk, (scores, probs)),
        (itv.best_risk, (probs,)),
        (itv.loss_values, (scores, [0, 1, 2, 0, 1])),
    ]:
        found, expected = (function(*arrays, allowed, loss=x, **options) for x in (custom, name))
        assert found.shape == expected.shape
        assert_allclose(found, expected, rtol=0, atol=1e-6)
    reached = itv.risk(itv.best_scores(probs, loss=custom), probs, loss=name)
    assert_allclose(reached, itv.best_risk(probs, loss=name), rtol=0, atol=1e-6)


def test_no_rows_and_a_single_row():
    nothing = np.empty((0, 3))
    for fill in (-np.inf, -10):
        assert itv.relative_error(nothing, nothing, None, loss=HINGE, fill=fill).gap.shape == (0,)
    single = itv.relative_error([1, 0, 0], [0.7, 0.2, 0.1], [0, 1, 1], loss=HINGE)
    assert single.gap == pytest.approx(0.1, abs=1e-6)
    assert single.violated is np.True_


def test_a_row_does_not_depend_on_its_batch():
    arrays, focal = rows(20, 4), itv.CustomLoss(custom_losses.focal)
    alone = itv.relative_error(*(array[7] for array in arrays), loss=focal)
    assert itv.relative_error(*arrays, loss=focal).gap[7] == alone.gap


def test_what_the_function_sees():
    seen = []
    spy = itv.CustomLoss(lambda h: (seen.extend(h.tolist()), custom_losses.cross_entropy(h))[1])
    scores, probs = [1, 2, 3], [0.2, 0.3, 0.5]
    itv.risk(scores, probs, [1, 0, 1], loss=spy)
    assert seen[-1] == [1, 3]
    itv.risk(scores, probs, [1, 0, 1], loss=spy, fill=-7)
    assert seen[-2:] == [[1, 3], [1, -7, 3]]
    assert itv.relative_error(scores, probs, [0, 1, 0], loss=spy).constrained == 0
    assert min(map(len, seen)) == 2


def test_a_violation_is_reported_only_after_a_tighter_optimisation():
    def count_full_rows(scores):
        counted = []

        def function(h):
            counted.append(len(h) * (h.shape[1] == 3))
            return custom_losses.pairwise_hinge(h)

        r = itv.relative_error(scores, [0.7, 0.2, 0.1], [0, 1, 1], loss=itv.CustomLoss(function))
        return bool(r.violated), sum(counted)

    (violated, checked), (harmless, unchecked) = map(count_full_rows, ([1, 0, 0], [0, 1, 0]))
    assert (violated, harmless) == (True, False)
    assert checked > 2 * unchecked


def test_rows_share_their_calls():
    calls = []
    loss = itv.CustomLoss(lambda h: (calls.append(len(h)), custom_losses.cross_entropy(h))[1])
    itv.relative_error(*rows(500, 3), loss=loss)
    assert len(calls) < 500
