"""The figures of an audit against plain numpy and scipy."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax

import itvcore as itv
from support.arrays import FLOAT_DTYPES, LAYOUTS, MASK_FORMATS
from support.audit import predictions, true_probs, validation_set


def assert_rate(figure, flags):
    expected = stats.binomtest(int(flags.sum()), flags.size).proportion_ci(method="wilson")
    assert figure["value"] == flags.mean()
    assert (figure["low"], figure["high"]) == pytest.approx(tuple(expected), abs=1e-12)


def assert_mean(figure, values):
    radius = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    expected = {"value": values.mean(), "low": values.mean() - radius}
    expected["high"] = values.mean() + radius
    assert figure == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3, 10, 33, 128, 129, 1000])
@pytest.mark.parametrize("ties", [False, True])
def test_figures_equal_plain_counting(n_classes, ties):
    scores, labels, allowed = validation_set(1003, n_classes)
    rows = np.arange(len(labels))
    allowed[::97] = False
    if ties:
        scores = scores.round()
        scores[(rows[:, None] + np.arange(n_classes)) % 5 == 0] = -np.inf
        scores[rows, labels] = np.maximum(scores[rows, labels], -3)
    result = itv.audit(scores, labels, allowed).to_dict()

    before, after = predictions(scores), predictions(scores, allowed)
    fixed, broken = (before != labels) & (after == labels), (before == labels) & (after != labels)
    kept = allowed[rows, labels]
    assert_rate(result["accuracy_before"], before == labels)
    assert_rate(result["accuracy_after"], after == labels)
    assert_rate(result["prediction_forbidden_rate"], ~allowed[rows, before])
    assert_rate(result["label_forbidden_rate"], ~kept)
    assert (result["n_fixed"], result["n_broken"]) == (fixed.sum(), broken.sum())
    assert result["accuracy_change"]["value"] == (fixed.sum() - broken.sum()) / len(rows)
    assert result["n_infeasible"] == (after == -1).sum() > 0
    assert result["broken_rows"] == np.flatnonzero(broken).tolist()
    assert result["label_forbidden_rows"] == np.flatnonzero(~kept).tolist()
    for key, h in (("before", scores), ("after", np.where(allowed, scores, -np.inf))):
        losses = -log_softmax(h[kept], axis=1)[np.arange(kept.sum()), labels[kept]]
        assert_mean(result[f"log_loss_{key}"], losses)
    assert_mean(result["allowed_mass"], (softmax(scores, axis=1) * allowed).sum(axis=1))


def test_labels_that_gain_and_lose_most():
    scores, labels, allowed = validation_set(3000, 40, p_label_allowed=0.7)
    right = [predictions(scores, mask) == labels for mask in (True, allowed)]
    counts = {
        "n_rows": np.ones(len(labels)),
        "n_fixed": right[1] & ~right[0],
        "n_broken": right[0] & ~right[1],
        "n_label_forbidden": ~allowed[np.arange(len(labels)), labels],
    }
    table = [
        {"label": j, "name": None}
        | {key: flags[labels == j].sum() for key, flags in counts.items()}
        for j in range(40)
    ]
    result = itv.audit(scores, labels, allowed).to_dict()
    for key, sign in (("labels_gaining", 1), ("labels_losing", -1)):
        change = [sign * (x["n_fixed"] - x["n_broken"]) for x in table]
        order = sorted((j for j in range(40) if change[j] > 0), key=lambda j: -change[j])
        assert result[key] == [table[j] for j in order[:10]] != []


def test_row_lists_stop_at_their_limit_but_counts_do_not():
    n_rows = 500_000
    allowed = np.stack([np.arange(n_rows) % 3 > 0, np.ones(n_rows, bool)], axis=1)
    result = itv.audit([2.0, 0.0], np.zeros(n_rows, int), allowed)
    assert result.n_broken == result.n_label_forbidden == 166_667
    np.testing.assert_array_equal(result.broken_rows, np.arange(0, 300_000, 3))
    np.testing.assert_array_equal(result.label_forbidden_rows, result.broken_rows)


@pytest.mark.parametrize("shape", [(701,), (701, 1), (20_000,)])
@pytest.mark.parametrize("mask_format", ["bool", "bitmask_uint32"])
def test_true_errors_equal_the_reference(shape, mask_format):
    truth, _, allowed = validation_set(int(np.prod(shape)), 4)
    scores = truth + np.random.default_rng(1).standard_normal(truth.shape)
    scores[5, 0] = -np.inf
    scores, probs, allowed = (x.reshape(*shape, 4) for x in (scores, true_probs(truth), allowed))
    result = itv.audit(scores, None, MASK_FORMATS[mask_format](allowed), probs=probs).to_dict()
    for loss, figures in result["relative_error"].items():
        r = itv.reference.relative_error(scores, probs, allowed, loss=loss, infeasible="reject")
        finite = np.isfinite(r.unconstrained)
        for key in ("unconstrained", "constrained", "gap"):
            assert_mean(figures[key], getattr(r, key)[finite])
        assert_rate(figures["violation_rate"], r.violated)
        assert figures["n_violations"] == r.violated.sum()
        assert figures["n_infinite"] == (~finite).sum() == (loss == "cross_entropy")
    assert result["relative_error"]["zero_one"]["n_violations"] > 0


def test_without_labels_their_figures_are_none_and_the_others_the_same():
    scores, labels, allowed = validation_set(200, 5)
    full, bare = (itv.audit(scores, y, allowed, probs=true_probs(scores)) for y in (labels, None))
    given = {key: value for key, value in bare.to_dict().items() if value is not None}
    assert given == {key: full.to_dict()[key] for key in given}
    assert {"allowed_mass", "prediction_forbidden_rate", "relative_error"} < set(given)
    assert bare.headroom is bare.accuracy_before is bare.n_fixed is None
    assert "Without labels" in str(bare)


@pytest.fixture(scope="module", params=[5, 130])
def plain(request):
    arrays = validation_set(60, request.param)
    return *arrays, itv.audit(*arrays).to_dict()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(plain, layout):
    arrays = [x.reshape(4, 15, *x.shape[1:]) for x in plain[:3]]
    held = map(LAYOUTS[layout], arrays)
    assert itv.audit(*held).to_dict() == itv.audit(*arrays).to_dict()


@pytest.mark.parametrize("mask_format", MASK_FORMATS)
def test_mask_formats(plain, mask_format):
    scores, labels, allowed, expected = plain
    assert itv.audit(scores, labels, MASK_FORMATS[mask_format](allowed)).to_dict() == expected


@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values(), ids=FLOAT_DTYPES)
def test_every_dtype_is_computed_in_float64(plain, dtype):
    scores, labels, allowed, _ = plain
    narrow = scores.astype(dtype)
    expected = itv.audit(narrow.astype(float), labels, allowed).to_dict()
    assert itv.audit(narrow, labels, allowed).to_dict() == expected


def test_one_mask_for_all_rows_and_no_mask():
    scores, labels, _ = validation_set(100, 5)
    probs = true_probs(scores)
    for mask, row in ((itv.forbid([2], 5),) * 2, (None, [True] * 5)):
        expected = itv.audit(scores, labels, np.tile(row, (100, 1)), probs=probs).to_dict()
        assert itv.audit(scores, labels, mask, probs=probs).to_dict() == expected


def test_far_apart_scores_keep_the_masked_loss():
    result = itv.audit(np.float32([[0, 0, 2000]] * 2), [0, 1], [True, True, False])
    assert result.log_loss_after.value == pytest.approx(np.log(2), rel=1e-14)
    assert (result.log_loss_before.value, result.allowed_mass.value) == (2000, 0)


def test_rows_without_a_finite_score():
    scores = [[5, -np.inf, -np.inf], [-np.inf] * 3, [0, 2, 1]]
    result = itv.audit(scores, [1, 0, 1], [False, True, True])
    assert (result.n_infeasible, result.n_label_impossible) == (2, 2)
    assert result.accuracy_before.value == result.prediction_forbidden_rate.value == 1 / 3
    assert result.to_dict()["log_loss_after"] == dict.fromkeys(("value", "low", "high"), "inf")
    assert np.isfinite(result.headroom.value)
    assert "scores the true label -inf in 2 rows" in str(result)


def test_zero_rows_and_one_row():
    none = np.empty((0, 3))
    empty = itv.audit(none, [], [True, True, False], probs=none)
    assert empty.to_dict()["accuracy_after"] == {"value": "nan", "low": 0, "high": 1}
    assert "0 rows" in str(empty)
    single = itv.audit([2.0, 1.0, 0.0], 1, [False, True, True], probs=[0.2, 0.5, 0.3])
    assert (single.n_fixed, single.headroom.sign) == (1, 0)
    assert (single.log_loss_after.low, single.log_loss_after.high) == (0, np.inf)


def test_the_result_is_strict_json_with_int_counts_and_pickles():
    scores, labels, allowed = validation_set(50, 3)
    result = itv.audit(scores, labels, allowed, probs=true_probs(scores))
    figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert all(type(value) is int for key, value in figures.items() if key.startswith("n_"))
    assert pickle.loads(pickle.dumps(result)).to_dict() == figures
