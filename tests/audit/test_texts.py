"""Scores with more than two axes, whose first holds the independent units."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax

import itvcore as itv
from support.audit import true_probs, validation_set, values


def texts(n_texts, length, n_classes=3):
    """The rows of a text share a temperature."""
    arrays = validation_set(n_texts * length, n_classes)
    scores, labels, allowed = (x.reshape(n_texts, length, *x.shape[1:]) for x in arrays)
    return scores * np.linspace(0.2, 3, n_texts)[:, None, None], labels, allowed


@pytest.mark.parametrize(("length", "n_classes"), [(3, 3), (101, 3), (1500, 3), (41, 130)])
def test_texts_of_one_length_get_students_interval_of_their_means(length, n_classes):
    scores, labels, _ = texts(60, length, n_classes)
    scores = (
        10 * np.eye(n_classes)[(labels + 1) % n_classes] * np.linspace(1, 6, 60)[:, None, None]
        + scores / 9
    )
    log_probs = np.take_along_axis(log_softmax(scores, axis=-1), labels[..., None], -1)
    expected = stats.ttest_1samp(-log_probs.mean(axis=(1, 2)), 0).confidence_interval()
    other = 2 * scores - 1
    for figure in (
        itv.audit(scores, labels, None).log_loss_before,
        itv.compare({"a": scores, "b": other}, labels, None).models["a"].log_loss_before,
    ):
        assert figure.low == pytest.approx(expected.low, rel=1e-6)
        assert figure.high == pytest.approx(expected.high, rel=1e-6)


@pytest.mark.parametrize("shape", [(12, 50), (12, 5, 10), (1, 600), (300, 2)])
def test_only_the_intervals_and_the_folds_depend_on_the_shape(shape):
    flat = validation_set(600, 4)
    scores, labels, allowed = (x.reshape(*shape, *x.shape[1:]) for x in flat)
    result = itv.audit(scores, labels, allowed, probs=true_probs(scores / 2))
    expected = values(itv.audit(*flat, probs=true_probs(flat[0] / 2)))
    by_text = {key: values(result)[key] for key in ("headroom", "temperature")}
    assert values(result) == expected | by_text | {"n_independent": shape[0]}


def test_texts_of_one_row_are_independent_rows():
    scores, labels, allowed = texts(100, 4)
    expected = itv.audit(scores[:, 0], labels[:, 0], allowed[:, 0])
    labels[:, 1:] = -100
    result = itv.audit(scores, labels, allowed, ignore_index=-100)
    assert (result.accuracy_after, result.headroom) == (expected.accuracy_after, expected.headroom)


def test_a_group_is_audited_as_if_the_other_rows_were_ignored():
    scores, labels, allowed = texts(20, 30)
    groups = np.random.default_rng(0).integers(3, size=(20, 30)) * (np.arange(20) % 2)[:, None]
    for group, own in itv.audit(scores, labels, allowed, groups=groups).groups.items():
        alone = itv.audit(scores, np.where(groups == group, labels, -1), allowed, ignore_index=-1)
        assert own.to_dict() == alone.to_dict() | {"n_ignored": 0}
        assert own.n_independent == (groups == group).any(axis=1).sum()


def test_one_text_gives_no_interval_and_says_why():
    scores, labels, allowed = texts(1, 200)
    result = itv.audit(scores, labels, allowed)
    assert (result.accuracy_after.low, result.accuracy_after.high) == (0, 1)
    assert (result.log_loss_after.low, result.log_loss_after.high) == (0, np.inf)
    assert (result.accuracy_change.low, result.headroom.low) == (-1, -np.inf)
    both = itv.compare({"a": scores, "b": -scores}, labels, allowed)
    assert {d.verdict for d in both.differences} == {"tied"}
    scores, labels, allowed = texts(3, 20)
    by_text = itv.audit(scores, labels, allowed, groups=np.indices(labels.shape)[0])
    for summary in (result, both, by_text):
        assert "One text can't show how texts vary" in " ".join(str(summary).split())


@pytest.mark.parametrize("length", [5, 200])
def test_the_topics_of_texts_are_no_headroom(length):
    """Each text has its own label, so only a fit that has seen that text could gain."""
    labels = np.arange(20).repeat(length).reshape(20, length)
    assert itv.audit(np.zeros((20, length, 100)), labels, None).headroom.value < 0


@pytest.mark.parametrize(("length", "n_classes"), [(3, 4), (50, 4), (10, 130)])
def test_texts_show_real_headroom(length, n_classes):
    flat = validation_set(3000, n_classes)
    scores, labels = 3 * flat[0].reshape(-1, length, n_classes), flat[1].reshape(-1, length)
    expected = itv.audit(3 * flat[0], flat[1], None).headroom.value
    assert itv.audit(scores, labels, None).headroom.value == pytest.approx(expected, rel=0.02)
