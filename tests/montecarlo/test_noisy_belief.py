"""`NoisyBelief` gives every loss the best scores for one shared belief."""

import numpy as np
import pytest
from scipy import special, stats

import itvcore as itv
from itvcore import reference

MODEL = {"scores": itv.NoisyBelief(0.7), "n_samples": 200, "rng": 3}


def beliefs(**settings):
    return special.softmax(itv.draw("cross_entropy", **MODEL | settings).scores, axis=1)


def test_the_log_odds_err_by_a_normal():
    d = itv.draw("cross_entropy", **MODEL | {"n_samples": 5000})
    noise = d.scores - np.log(d.probs)
    for pair in noise[:, 0] - noise[:, 1], noise[:, 4] - noise[:, 9]:
        assert stats.kstest(pair / (0.7 * np.sqrt(2)), "norm").pvalue > 0.001
    np.testing.assert_array_equal(d.probs, itv.draw("brier", n_samples=5000, rng=3).probs)


@pytest.mark.numerics
@pytest.mark.parametrize("loss", [*itv.LOSSES, "top_k_error(2)", "softmax:(1 - q)**2"])
def test_every_loss_has_the_same_belief(loss):
    k = 2 if loss.startswith("binary") else 5
    belief = beliefs(n_classes=k)[:, 1 if k == 2 else slice(None)]
    for weights in None, np.arange(1.0, k + 1):
        d = itv.draw(loss, n_classes=k, class_weights=weights, **MODEL)
        expected = itv.best_scores(belief, loss=loss, class_weights=weights)
        np.testing.assert_allclose(d.scores, expected, rtol=1e-6, atol=1e-6)


def test_a_custom_loss_has_it_too():
    loss = itv.CustomLoss(lambda h: -special.log_softmax(h, axis=1))
    d = itv.draw(loss, n_classes=3, **MODEL)
    np.testing.assert_allclose(special.softmax(d.scores, axis=1), beliefs(n_classes=3), atol=2e-3)


def test_losses_that_keep_the_order_lose_the_same_accuracy_in_a_sweep():
    s = itv.sweep(["cross_entropy", "sparsemax", "focal"], judge="misclassification", **MODEL)
    assert len({e.judged.constrained.mean for e in s}) == 1
    assert s[1].judged.constrained.mean > 0
    assert s[1].judged.settings["drawn_for"] == "sparsemax"


@pytest.mark.parametrize("noise", [0, 1e3, 1e100])
def test_an_impossible_label_is_never_believed(noise):
    belief = beliefs(scores=itv.NoisyBelief(noise), probs=[0.5, 0, 0.5])
    assert np.isfinite(belief).all()
    assert belief[:, 1].max() < 1e-99


@pytest.mark.parametrize("loss", ["brier", "binary:logistic"])
def test_the_reference_agrees(loss):
    settings = MODEL | {"n_samples": 5000}
    a, b = (library.estimate(loss, **settings).unconstrained for library in (itv, reference))
    assert abs(a.mean - b.mean) < 4 * np.hypot(a.stderr, b.stderr)
