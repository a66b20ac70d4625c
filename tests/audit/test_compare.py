"""Comparing models."""

import json
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import itvcore as itv
from support.audit import predictions, validation_set

ALLOWED = [False, True, True]
# With the true label 1, whether each row is right before masking and after it.
BOTH, AFTER, NEITHER = [-1, 1, 0], [2, 1, -1], [2, -1, 1]


@pytest.mark.parametrize("n_classes", [3, 200])
def test_figures_equal_audits_and_plain_differences(n_classes):
    truth, labels, allowed = validation_set(1001, n_classes)
    rng = np.random.default_rng(1)
    noises = {"mid": 1.0, "best": 0.0, "worst": 4.0, "poor": 2.0}
    models = {name: truth + x * rng.standard_normal(truth.shape) for name, x in noises.items()}
    models["mid"] = models["mid"].astype(np.float32)
    result = itv.compare(models, labels, allowed).to_dict()

    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert result["ranking_before"] == result["ranking_after"] == ["best", "mid", "poor", "worst"]
    for name, figures in result["models"].items():
        alone = itv.audit(models[name], labels, allowed).to_dict()
        assert figures == {key: alone[key] for key in figures}
        assert result["label_forbidden_rate"] == alone["label_forbidden_rate"]
    kept = allowed[np.arange(len(labels)), labels]
    found = {(d["first"], d["second"], d["metric"]): d for d in result["differences"]}
    assert len(found) == 12
    for pair in combinations(models, 2):
        for when, mask in (("before", np.ones_like(allowed)), ("after", allowed)):
            a, b = (predictions(models[name], mask) == labels for name in pair)
            assert found[*pair, "accuracy"][when]["value"] == pytest.approx(a.mean() - b.mean())
            a, b = (
                itv.reference.loss_values(models[x][kept], labels[kept], mask[kept]) for x in pair
            )
            figure = found[*pair, "log_loss"][when]
            expected = tuple(stats.ttest_rel(a, b).confidence_interval())
            assert (figure["low"], figure["high"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("first", "second", "verdict", "words"),
    [
        ([BOTH, NEITHER], [AFTER, AFTER], "flipped", "a is the better before masking, and b after"),
        ([AFTER, AFTER], [BOTH, NEITHER], "flipped", "b is the better before masking, and a after"),
        ([NEITHER, AFTER], [AFTER, AFTER], "parted", "before masking; after it, b is better"),
        ([BOTH, AFTER], [AFTER, AFTER], "merged", "In accuracy, a is better before masking"),
        ([BOTH, BOTH], [NEITHER, AFTER], "held", "No ranking flips by more than noise"),
        ([BOTH, NEITHER], [NEITHER, BOTH], "tied", "No ranking flips by more than noise"),
    ],
)
def test_verdicts(first, second, verdict, words):
    result = itv.compare({"a": first * 50, "b": second * 50}, [1] * 100, ALLOWED)
    assert (result.differences[0].verdict, result.flipped) == (verdict, verdict == "flipped")
    assert words in " ".join(str(result).split())


def test_a_flip_within_noise_is_no_flip():
    models = {"a": [BOTH, NEITHER] + [BOTH] * 98, "b": [AFTER, AFTER] + [BOTH] * 98}
    result = itv.compare(models, [1] * 100, ALLOWED)
    assert (result.ranking_before, result.ranking_after) == (["a", "b"], ["b", "a"])
    assert not result.flipped


def test_with_many_models_the_summary_keeps_to_the_leader_and_the_flips():
    rows = {"a": [BOTH] * 2, "b": [BOTH, NEITHER], "c": [AFTER] * 2}
    rows |= dict.fromkeys("de", (NEITHER, NEITHER))
    text = str(itv.compare({name: x * 50 for name, x in rows.items()}, [1] * 100, ALLOWED))
    shown = {a + b for a, b in combinations(rows, 2) if f"\n{a} - {b} " in text}
    assert shown == {"ab", "ac", "ad", "ae", "bc"}


def test_infinite_log_losses():
    sure, other = [[0, -np.inf, 1]] + [BOTH] * 9, [BOTH] * 9 + [[0, -np.inf, 1]]
    result = itv.compare({"sure": sure, "fine": [BOTH] * 10, "other": other}, [1] * 10, ALLOWED)
    log_losses = [d for d in result.to_dict()["differences"] if d["metric"] == "log_loss"]
    assert [d["after"]["value"] for d in log_losses] == ["inf", "nan", "-inf"]
    assert [d["verdict"] for d in log_losses] == ["held", "tied", "held"]


@pytest.mark.parametrize(("n_infinite", "verdict"), [(2, "tied"), (10, "held")])
def test_a_model_that_rules_out_labels_may_be_finite_by_luck(n_infinite, verdict):
    lucky = [[0.0, 0.6, 0.4]] * 100
    unlucky = [[0.6, 0.0, 0.4]] * n_infinite + lucky[n_infinite:]
    difference = itv.compare({"a": unlucky, "b": lucky}, [1] * 100, None).differences[1]
    assert (difference.after.value, difference.verdict) == (np.inf, verdict)


def test_zero_rows():
    result = itv.compare(dict.fromkeys("ab", np.empty((0, 3))), [], ALLOWED)
    assert (result.n_rows, result.flipped) == (0, False)
    assert "0 rows" in str(result)


@pytest.mark.parametrize(
    ("models", "error", "message"),
    [
        ([[BOTH], [BOTH]], TypeError, "must be a dict"),
        ({"a": [BOTH]}, ValueError, "from 2 to 64 models, not 1"),
        (dict.fromkeys(range(65), (BOTH,)), ValueError, "from 2 to 64 models, not 65"),
        ({1: [BOTH], "1": [BOTH]}, ValueError, "the same as text"),
        ({"a": [BOTH], "b": [BOTH] * 2}, ValueError, r"'a'\] has the shape \(1, 3\) and .*'b'"),
        ({"a": [BOTH], "b": None}, TypeError, r"models\['b'\]"),
        ({"a": [BOTH], "b": [["x"] * 3]}, TypeError, r"models\['b'\] must hold real numbers"),
        ({"a": [BOTH], "b": [[np.nan, 0, 0]]}, ValueError, "model 'b': scores holds NaN in row 0"),
    ],
)
def test_bad_models(models, error, message):
    with pytest.raises(error, match=message):
        itv.compare(models, [1], ALLOWED)
