"""`top_k_error`, against `top_k` itself. The conformance tests cover it for small k."""

import numpy as np
import pytest

import itvcore as itv
from support.losses import random_rows

pytestmark = pytest.mark.numerics


def listed_mass(values, probs, allowed, k):
    labels = itv.top_k(values, allowed, k=k)
    return (np.take_along_axis(probs, labels, 1) * (labels >= 0)).sum(1)


# Both layouts of a tile, both ways to find the labels, and more places than labels.
@pytest.mark.parametrize("n_classes", [3, 40, 131])
@pytest.mark.parametrize("k", [2, 5, 24, 25, 200])
def test_it_is_the_probability_that_top_k_misses(n_classes, k):
    rows, loss = random_rows(60, n_classes), f"top_k_error({k})"
    h, p, allowed = rows.arguments(loss)
    labels = np.arange(60) % n_classes
    is_listed = (itv.top_k(h, allowed, k=k) == labels[:, None]).any(1)
    np.testing.assert_array_equal(itv.loss_values(h, labels, allowed, loss=loss), ~is_listed)

    weights = np.arange(n_classes) % 3 + 0.5
    r = itv.relative_error(h, p, allowed, loss=loss, class_weights=weights)
    for found, mask in (r.unconstrained, None), (r.constrained, allowed):
        best = np.sort(p * weights * (True if mask is None else mask))[:, ::-1][:, :k].sum(1)
        np.testing.assert_allclose(found, best - listed_mass(h, p * weights, mask, k), atol=1e-14)

    perfect = itv.best_scores(p, loss=loss)
    assert itv.relative_error(perfect, p, allowed, loss=loss).unconstrained.max() < 1e-15

    h = rows.above(-1.0).scores
    filled = listed_mass(np.where(allowed, h, -1.0), p, None, k)
    np.testing.assert_allclose(itv.risk(h, p, allowed, loss=loss, fill=-1), 1 - filled, atol=1e-14)


def test_as_a_judge():
    e = itv.estimate("cross_entropy", judge="top_k_error(3)", n_samples=1000, rng=0)
    d = itv.draw("cross_entropy", n_samples=1000, rng=0)
    best, own = (listed_mass(values, d.probs, d.allowed, 3) for values in (d.probs, d.scores))
    assert e.judged.constrained.mean == pytest.approx((best - own).mean())
    assert e.judged.settings["loss"] == "top_k_error(3)"


def test_a_violation_needs_two_more_labels_than_places():
    assert len(itv.find_counterexample("top_k_error(3)", rng=0).probs) == 5
    assert itv.estimate("top_k_error(3)", n_classes=4, n_samples=1e4, rng=0).n_violations == 0
    assert "with 5 or more labels" in str(itv.loss_info("top_k_error(3)"))
    assert itv.loss_info("top_k_error(3)", class_weights=[1, 1, 1, 0, 0]).preserves is None


def test_it_bounds_no_accuracy_regret():
    r = itv.relative_error([1, 0, -1], [0, 1, 0], None, loss="top_k_error(2)")
    assert r.unconstrained == 0
    assert itv.accuracy_bound([0, 0.1], loss="top_k_error(2)").tolist() == [1, 1]


@pytest.mark.parametrize("k", ["0", "-1", "2.5", "1e30"])
def test_k_is_a_count(k):
    with pytest.raises(ValueError, match="a whole number from 1"):
        itv.loss_info(f"top_k_error({k})")
