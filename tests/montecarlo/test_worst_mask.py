"""The sampler `WorstMask`, and the picture of a judge under the accuracy bound."""

import pickle

import numpy as np
import pytest

import itvcore as itv
from itvcore._output.outline import Figure
from itvcore._sweep.show import report
from itvcore.reference._sampling import _worst_masks

JUDGED = {"judge": "misclassification", "allowed": itv.WorstMask(), "n_samples": 2000, "rng": 0}


@pytest.mark.parametrize("fill", [-np.inf, -3.0])
@pytest.mark.parametrize(
    ("loss", "k"),
    [("binary:hinge", 2), *(("cross_entropy", k) for k in (2, 10, 64, 65, 129, 300))],
)
def test_it_is_the_worst_mask_of_the_drawn_rows(loss, k, fill):
    settings = {"n_classes": k, "fill": fill, "start": 21, "n_samples": 45, "rng": 0}
    d = itv.draw(loss, allowed=itv.WorstMask(), scores=itv.NoisyLogProbs(2.0), **settings)
    rows = d.scores, d.probs
    if loss.startswith("binary"):
        rows = np.column_stack([0 * d.scores, d.scores]), np.column_stack([1 - d.probs, d.probs])
    assert not d.allowed.all() or k == 2
    np.testing.assert_array_equal(d.allowed, itv.worst_mask(*rows))
    np.testing.assert_array_equal(d.allowed, _worst_masks(*rows))


def test_a_calibrated_model_keeps_every_label():
    settings = {"scores": itv.NoisyLogProbs(0), "allowed": itv.WorstMask(), "n_samples": 50}
    assert itv.draw("cross_entropy", rng=0, **settings).allowed.all()


@pytest.mark.parametrize("text", ["WorstMask()", "worst_mask", "itv.WorstMask()"])
def test_its_spelling(text):
    assert itv.estimate("brier", allowed=text, n_samples=1).settings["allowed"] == "WorstMask()"
    assert pickle.loads(pickle.dumps(itv.WorstMask())) == itv.WorstMask()
    with pytest.raises(ValueError, match="too many"):
        itv.estimate("brier", allowed="WorstMask(2)")


def lines_of(estimate):
    pytest.importorskip("matplotlib")
    return {line.get_label(): line for line in estimate.plot().axes[-1].lines}


@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        # Here nearly every bin has an instance on the bound.
        ("cross_entropy", {"n_classes": 2}),
        ("binary:logistic", {"fill": -5}),
        ("one_vs_rest:hinge", {"scores": itv.NoisyOptimum(0), "fill": -5}),
        ("cross_entropy", {"scores": [[0, -np.inf]], "probs": [0.2, 0.8]}),
    ],
)
def test_no_point_of_the_plot_lies_above_the_bound(loss, settings):
    e = itv.estimate(loss, **JUDGED, **settings)
    lines = lines_of(e)
    u, largest = lines["largest"].get_data()
    assert largest.max() == np.nanmax(e.transfer.max) > 0
    assert (largest <= np.interp(u, *lines["bound for every mask"].get_data())).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"judge": "zero_one"},
        {"class_weights": [1, 2, 3]},
        {"loss": itv.CustomLoss(lambda h: -itv.log_softmax(h), "brier"), "n_samples": 8},
        {"judge": itv.CustomLoss(lambda h: -itv.log_softmax(h), "misclassification")},
    ],
)
def test_the_bound_is_drawn_only_where_it_applies(settings):
    e = itv.estimate(**{"loss": "brier", "n_classes": 3, **JUDGED, "n_samples": 8, **settings})
    assert set(lines_of(e)) == {"largest", "mean"}


def test_a_report_has_a_panel_for_each_judged_cell():
    pytest.importorskip("matplotlib")
    settings = {**JUDGED, "judge": [None, "zero_one", "misclassification"]}
    s = itv.sweep(loss="cross_entropy", **settings)
    figures = [part for part in report.outline(s._results, s) if isinstance(part, Figure)]
    assert [(ax.get_title().split(), len(ax.lines)) for ax in figures[-1].draw().axes] == [
        (["Cell", "1:", "cross_entropy,", "judge:", "margin:zero_one"], 2),
        (["Cell", "2:", "cross_entropy,", "judge:", "misclassification"], 3),
    ]
