"""Scores that are probabilities, percentages or votes."""

import numpy as np
import pytest

import itvcore as itv
from support.audit import true_probs, validation_set, values

SCORES, LABELS, ALLOWED = validation_set(300, 5)
PROBS = true_probs(SCORES)
VOTES = np.random.default_rng(0).multinomial(50, PROBS)
SIGMOIDS = 1 / (1 + np.exp(-SCORES))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [2, 131])
def test_probabilities_give_the_figures_of_their_logarithms(dtype, n_classes):
    scores, labels, allowed = validation_set(100, n_classes)
    probs, truth = true_probs(scores / 2).astype(dtype), true_probs(scores)
    logits = np.log(probs.astype(float))
    result = itv.audit(probs, labels, allowed, probs=truth)
    assert values(result) == pytest.approx(values(itv.audit(logits, labels, allowed, probs=truth)))
    assert (result.scores_are, result.warnings) == ("probs", [])
    assert "read as probabilities" in str(result)

    both = itv.compare({"logits": logits, "probs": probs}, labels, allowed)
    assert both.scores_are == {"logits": "logits", "probs": "probs"}
    assert [d.before.value for d in both.differences] == pytest.approx([0, 0], abs=1e-12)
    assert "scores of probs were read as probabilities" in str(both)


@pytest.mark.parametrize(
    "scores",
    [
        100 * PROBS,
        (100 * PROBS).round(),
        VOTES,
        VOTES[:10],
        PROBS / 2,
        SIGMOIDS,
        SIGMOIDS[:10],
        np.vstack([PROBS[:-1], VOTES[-1:] + 1]),
    ],
    ids=range(8),
)
def test_ambiguous_scores_are_refused_until_scores_are_settles_it(scores):
    labels, allowed = LABELS[: len(scores)], ALLOWED[: len(scores)]
    for function in (itv.audit, itv.reference.audit):
        with pytest.raises(ValueError, match="scores_are"):
            function(scores, labels, allowed)
    with pytest.raises(ValueError, match=r"models\['b'\].*scores_are"):
        itv.compare({"a": -scores, "b": scores}, labels, allowed)

    rows = np.flatnonzero(allowed[np.arange(len(labels)), labels])
    with np.errstate(divide="ignore"):
        expected = -np.log(scores[rows, labels[rows]] / scores[rows].sum(axis=1)).mean()
    result = itv.audit(scores, labels, allowed, scores_are="probs")
    assert result.log_loss_before.value == pytest.approx(expected)
    for key, x in itv.reference.audit(scores, labels, allowed, scores_are="probs").items():
        assert values(result)[key] == pytest.approx(
            x, abs=0.05 / len(scores) * (key == "headroom") + 1e-12
        )
    as_logits = itv.audit(scores, labels, allowed, scores_are="logits")
    assert values(as_logits) == pytest.approx(values(itv.audit(scores - 200, labels, allowed)))


@pytest.mark.parametrize(
    "scores",
    [
        SCORES,
        abs(SCORES),
        SCORES + 1e4,
        np.log(PROBS),
        PROBS - PROBS[::-1] + 0.2,
        0 * SCORES,
        VOTES[:9],
        np.vstack([SIGMOIDS[:-1], SCORES[-1:]]),
    ],
    ids=range(8),
)
def test_anything_else_is_logits(scores):
    result = itv.audit(scores, LABELS[: len(scores)], None)
    assert result.scores_are == "logits"


def test_the_last_row_counts_but_an_ignored_one_does_not():
    probs, labels = np.tile(PROBS, (10, 1)), np.tile(LABELS, 10)
    probs[-1] = 0
    with pytest.raises(ValueError, match="not every row"):
        itv.audit(probs, labels, None)
    labels[-1] = -100
    result = itv.audit(probs, labels, None, ignore_index=-100, groups=labels % 2)
    assert [x.scores_are for x in (result, *result.groups.values())] == ["probs"] * 3


def test_nan_among_probabilities_is_named_as_the_cause():
    probs = PROBS.copy()
    probs[200, 1] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 200"):
        itv.audit(probs, LABELS, None)


def test_zeros_are_probabilities_like_any_other():
    result = itv.audit([[0.0, 0.4, 0.6], [1.0, 0.0, 0.0]], [0, 0], [True, True, False])
    assert (result.n_label_impossible, result.log_loss_after.value) == (1, np.inf)
    assert "a probability of 0 in 1 row" in str(result)
    assert "masked" not in str(result).replace("unmasked", "")


def test_rows_whose_allowed_labels_have_no_probability_are_infeasible():
    sure = np.eye(5)[SCORES.argmax(axis=1)]
    result = itv.audit(sure, LABELS, ALLOWED, probs=PROBS)
    assert result.n_infeasible == (~ALLOWED[sure == 1]).sum() > 0
    logits = np.where(sure, 0, -np.inf)
    expected = itv.audit(logits, LABELS, ALLOWED, probs=PROBS).to_dict()
    assert result.to_dict() == expected | {"scores_are": "probs"}


def test_probabilities_with_one_logarithm_keep_their_order():
    small = np.geomspace(1e-9, 1e-8, 50)
    probs = np.column_stack([small, np.nextafter(small, 1), 1 - 2 * small])
    assert itv.audit(probs, [1] * 50, [True, True, False]).accuracy_after.value == 1


@pytest.mark.parametrize("bad", [-0.1, np.nan, np.inf])
@pytest.mark.parametrize("n_classes", [3, 200])
def test_what_is_no_probability_is_named(bad, n_classes):
    probs = np.ones((40, n_classes))
    probs[17, 2] = bad
    with pytest.raises(ValueError, match="in row 17, at label 2, which is no probability"):
        itv.audit(probs, [0] * 40, None, scores_are="probs")


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="scores_are must be"):
        itv.audit(PROBS, LABELS, None, scores_are="probabilities")
