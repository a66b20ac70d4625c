"""Without `takes_mask`, the exact mask gives a function's limit, or is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import itvcore as itv
from support import custom_losses
from support.custom_losses import cross_entropy


def softmax(scores):
    return np.exp(-cross_entropy(scores))


def brier(scores):
    q = softmax(scores)
    return (q**2).sum(axis=1, keepdims=True) - 2 * q + 1


def expected_distance(scores):
    labels = np.arange(scores.shape[1])
    return softmax(scores) @ np.abs(labels - labels[:, None])


def one_vs_rest(binary):
    return lambda h: binary(h) - binary(-h) + binary(-h).sum(axis=1, keepdims=True)


def rows(k, n=12):
    drawn = itv.draw("zero_one", n_samples=n, n_classes=k, rng=k)
    return drawn.scores, drawn.probs, drawn.allowed


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    ("function", "name"),
    [
        (brier, "brier"),
        (custom_losses.zero_one, "zero_one"),
        (custom_losses.focal, "focal"),
        (custom_losses.pairwise_sigmoid, "pairwise:sigmoid"),
        (lambda h: (1 - softmax(h) ** 0.05) / 0.05, "generalized_cross_entropy(0.05)"),
        (lambda h: np.exp(h[:, None] - h[..., None]).sum(axis=2) - 1, "pairwise:exponential"),
        (lambda h: softmax(h) ** -0.5, "softmax:q**-0.5"),
        (lambda h: -np.log(softmax(h) + 1e-12), "softmax:-log(q + 1e-12)"),
    ],
)
def test_risks_and_errors_are_those_of_the_built_in_loss(function, name, k):
    scores, probs, allowed = rows(k)
    custom = itv.CustomLoss(function)
    found, expected = (itv.risk(scores, probs, allowed, loss=x) for x in (custom, name))
    assert_allclose(found, expected, atol=1e-9)
    found, expected = (itv.relative_error(scores, probs, allowed, loss=x) for x in (custom, name))
    assert_allclose(found.constrained, expected.constrained, atol=1e-6)


@pytest.mark.parametrize("k", [3, 3000])
@pytest.mark.parametrize("factor", [1e-9, 1 / 50, 1])
def test_float32_and_a_temperature_pass_the_probe(factor, k):
    loss = itv.CustomLoss(lambda h: cross_entropy(np.float32(h * factor)))
    scores, probs, allowed = rows(k, 2)
    found = itv.risk(
        scores, probs * allowed / (probs * allowed).sum(1)[:, None], allowed, loss=loss
    )
    terms = -special.log_softmax(np.where(allowed, scores * factor, -1e9), axis=1)
    assert_allclose(found, np.average(terms, 1, probs * allowed), atol=1e-5)


def test_a_loss_of_the_true_labels_own_score():
    r = itv.relative_error([3, 1], [0.25, 0.75], [True, False], loss=itv.CustomLoss(np.square))
    assert (r.unconstrained, r.constrained) == pytest.approx((3, 2.25), abs=1e-6)


@pytest.mark.parametrize("factor", [1e-9, 1])
@pytest.mark.parametrize("k", [3, 40])
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (one_vs_rest(lambda x: np.logaddexp(0, -x)), "separately"),
        (one_vs_rest(lambda x: np.exp(-x)), "separately"),
        (one_vs_rest(lambda x: special.expit(-x) ** 2), "separately"),
        (lambda h: cross_entropy(h) + 1e-4 * special.logsumexp(h, 1)[:, None] ** 2, "separately"),
        (expected_distance, "numbers"),
        (lambda h: cross_entropy(h) * (1 + np.arange(h.shape[1])), "numbers"),
        (lambda h: cross_entropy(h) * np.where(np.arange(h.shape[1]) == 1, 2, 1), "numbers"),
        (custom_losses.label_smoothing, "how many"),
    ],
)
def test_other_functions_are_refused(function, cause, k, factor):
    loss, arrays = itv.CustomLoss(lambda h: factor * function(h)), rows(k)
    with pytest.raises(ValueError, match=f"{cause}.*takes_mask=True"):
        itv.risk(*arrays, loss=loss)
    assert np.isfinite(itv.risk(*arrays[:2], loss=loss)).all()
    assert np.isfinite(itv.risk(*arrays, loss=loss, fill=-30)).all()


def test_every_entry_point_refuses_and_the_advice_works():
    loss, row = itv.CustomLoss(expected_distance, key="1"), ([0, 0, 9e9], 0, [True, False, True])
    for call in (
        lambda: itv.loss_values(*row, loss=loss),
        lambda: itv.best_risk([0.5, 0.3, 0.2], row[2], loss=loss),
        lambda: itv.estimate("zero_one", judge=loss, n_classes=3, n_samples=8, rng=0),
        lambda: itv.sweep(loss, n_classes=3, n_samples=8, rng=0),
        lambda: itv.find_counterexample(loss, rng=0),
    ):
        with pytest.raises(ValueError, match="takes_mask=True"):
            call()
    advised = itv.CustomLoss(lambda h, allowed: expected_distance(h), takes_mask=True)
    assert itv.loss_values(*row, loss=advised) == 2


def test_a_best_risk_that_needs_the_mask_is_refused():
    loss = itv.CustomLoss(brier, best_risk=lambda p: 1 - (p**2).sum(axis=1))
    with pytest.raises(ValueError, match=r"best_risk can't know.*takes_mask"):
        itv.relative_error(*rows(3), loss=loss)


def test_forbidden_columns_lie_below_the_lowest_scores():
    scores = [0, -1e35, -1e35]
    assert itv.loss_values(scores, 1, [False, True, True], loss=itv.CustomLoss(brier)) == 0.5
