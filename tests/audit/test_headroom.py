"""Headroom finds what recalibration can gain, and nothing where there is none."""

import numpy as np
import pytest
from scipy.special import log_softmax

import itvcore as itv
from itvcore.reference import audit as reference_audit
from support.audit import validation_set


def true_gain(scores, calibrated, labels):
    gains = log_softmax(calibrated, axis=1) - log_softmax(scores, axis=1)
    return gains[np.arange(len(labels)), labels].mean()


@pytest.mark.parametrize(
    ("n_rows", "n_classes"), [(2000, 2), (100_000, 10), (1000, 129), (500, 2000), (40, 100_000)]
)
def test_a_calibrated_model_has_none_and_its_tripled_scores_clearly_have(n_rows, n_classes):
    scores, labels, allowed = validation_set(n_rows, n_classes)
    assert -0.2 < itv.audit(scores, labels, allowed).headroom.low <= 0
    tripled = itv.audit(3 * scores, labels, allowed)
    assert tripled.headroom.low > tripled.headroom.value / 2 > 0
    assert tripled.headroom.value == pytest.approx(true_gain(3 * scores, scores, labels), rel=0.1)
    assert tripled.temperature == pytest.approx(3, rel=0.25)


@pytest.mark.parametrize("n_rows", [2, 5, 20, 100])
@pytest.mark.parametrize("lead", [0.0, 2.5, 5.0])
def test_few_rows_seldom_show_false_headroom(n_rows, lead):
    """With a large lead of the top label, every row is often right by luck."""
    rng = np.random.default_rng(0)
    n_false = 0
    for _ in range(200):
        scores = lead * np.eye(3)[rng.integers(3, size=n_rows)]
        labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        n_false += itv.audit(scores, labels, None, scores_are="logits").headroom.low > 0
    assert n_false <= 5


def test_it_is_not_clipped_at_zero():
    values = [itv.audit(*validation_set(300, 10, seed)).headroom.value for seed in range(20)]
    assert np.mean(values) < 0


@pytest.mark.parametrize(("scale", "shift"), [(1, 2), (0.3, 0), (1e-3, 1e-3), (1e3, 500), (1e6, 0)])
def test_it_undoes_any_temperature_and_biases(scale, shift):
    calibrated, labels, allowed = validation_set(50_000, 6)
    order = np.argsort(labels, kind="stable")
    calibrated, labels = calibrated[order], labels[order]
    scores = scale * calibrated + shift * np.array([1, -1, 0, 0.5, -2, 0]) + 1e4
    result = itv.audit(scores, labels, None)
    assert result.headroom.value == pytest.approx(true_gain(scores, calibrated, labels), rel=5e-3)
    assert result.temperature == pytest.approx(scale, rel=0.03)
    assert itv.audit(scores, labels, allowed[order]).headroom.value == pytest.approx(
        result.headroom.value, rel=1e-12
    )


@pytest.mark.parametrize(("n_rows", "n_classes"), [(50, 2), (1001, 7), (400, 130), (40_000, 3)])
def test_the_reference_agrees(n_rows, n_classes):
    scores, labels, allowed = validation_set(n_rows, n_classes)
    scores = 1.7 * scores + np.random.default_rng(1).standard_normal(n_classes)
    scores[(scores < -3) & (np.arange(n_classes) != labels[:, None])] = -np.inf
    result = itv.audit(scores, labels, allowed, rng=7)
    for key, expected in reference_audit(scores, labels, allowed, rng=7).items():
        figure = getattr(result, key)
        # The fit stops within about 0.01 nats over all rows.
        tolerance = 0.05 / n_rows if key == "headroom" else 1e-12
        assert getattr(figure, "value", figure) == pytest.approx(expected, abs=tolerance), key


@pytest.mark.parametrize("n_classes", [10, 5000])
def test_labels_that_never_occur(n_classes):
    labels = np.random.default_rng(0).integers(2, size=600)
    result = itv.audit(np.zeros((600, n_classes)), labels, None)
    assert result.headroom.value == pytest.approx(np.log(n_classes / 2), abs=0.1)


@pytest.mark.parametrize("fill", [-np.inf, -1e9, np.finfo(float).min])
def test_labels_that_the_model_rules_out_change_nothing(fill):
    scores, labels, _ = validation_set(2000, 4)
    padded = np.column_stack([3 * scores, np.full(2000, fill)])
    expected = itv.audit(3 * scores, labels, None).headroom.value
    assert itv.audit(padded, labels, None).headroom.value == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(float).min])
def test_an_impossible_true_label_gains_nothing(fill):
    calibrated, labels, _ = validation_set(4000, 4)
    scores = 3 * calibrated
    expected = true_gain(scores[2000:], calibrated[2000:], labels[2000:]) / 2
    scores[np.arange(2000), labels[:2000]] = fill
    result = itv.audit(scores, labels, None)
    assert result.n_label_impossible == 2000
    assert result.headroom.value == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("scale", [0, 1e-300, 1e30, 1e140, 1e200, 1e307, -1])
def test_extreme_scores_give_a_finite_headroom(scale):
    scores, labels, allowed = validation_set(200, 5)
    headroom = itv.audit(scale * scores, labels, allowed).headroom
    assert -np.inf < headroom.low < headroom.value < headroom.high < np.inf


def test_only_headroom_depends_on_the_seed():
    arrays = validation_set(500, 5)
    first = itv.audit(*arrays, rng=np.random.default_rng(0)).to_dict()
    assert itv.audit(*arrays, rng=first["seed"]).to_dict() == first
    other = itv.audit(*arrays).to_dict()
    assert {key for key in first if first[key] != other[key]} == {"seed", "headroom", "temperature"}
