"""Mistakes get an error or a warning that names them."""

import warnings

import numpy as np
import pytest

import itvcore as itv
from support.audit import true_probs, validation_set


@pytest.fixture
def arrays():
    return validation_set(300, 4)


def test_an_inverted_mask(arrays):
    scores, labels, allowed = arrays
    with pytest.warns(UserWarning, match="probably inverted"):
        assert "probably inverted" in " ".join(str(itv.audit(scores, labels, ~allowed)).split())
    with pytest.warns(UserWarning, match="probably inverted"):
        itv.compare({"a": scores, "b": scores}, labels, ~allowed)


def test_a_mask_that_allows_nothing_is_counted(arrays):
    with pytest.warns(UserWarning, match="probably inverted"):
        result = itv.audit(*arrays[:2], [False] * 4, probs=true_probs(arrays[0]))
    assert (result.n_infeasible, result.accuracy_after.value) == (300, 0)
    assert "undefined" in str(result)


def test_sound_input_gets_no_warning(arrays):
    scores, labels, allowed = arrays
    summing_to_one = scores - scores.mean(axis=1, keepdims=True) + 0.25
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for h in (scores, np.abs(scores), summing_to_one, np.log(true_probs(scores))):
            assert itv.audit(h, labels, allowed).warnings == []


def test_the_summary_blames_the_constraint_or_the_label_only_where_it_should(arrays):
    scores, labels, allowed = arrays
    words = "the constraint or the label is wrong"
    assert words in " ".join(str(itv.audit(scores, labels, allowed)).split())
    sound = " ".join(str(itv.audit(scores, labels, None)).split())
    assert words not in sound
    assert "lower bound on it, and is no guarantee" in sound


@pytest.mark.parametrize("form", [lambda y: y[:, None], np.float32, np.uint8, list])
def test_forms_of_labels(arrays, form):
    scores, labels, allowed = arrays
    assert itv.audit(scores, form(labels), allowed).to_dict() == itv.audit(*arrays).to_dict()


@pytest.mark.parametrize("label", [-1, -100, 4, 1.5, np.nan, np.inf, 2.0**40])
def test_a_bad_label_is_named(arrays, label):
    scores, labels, allowed = arrays
    labels = labels.astype(float)
    labels[[203, 250]] = label
    with pytest.raises(ValueError, match=r"labels holds .* in row 203, .* from 0 to 3"):
        itv.audit(scores, labels, allowed)


@pytest.mark.parametrize("score", [np.nan, np.inf])
@pytest.mark.parametrize("n_classes", [4, 200])
def test_a_bad_score_is_named_even_at_a_forbidden_label(score, n_classes):
    scores, labels, allowed = validation_set(300, n_classes)
    scores[[77, 290], 2], allowed[77, 2] = score, False
    with pytest.raises(ValueError, match=r"scores holds .* in row 77, at label 2"):
        itv.audit(scores, labels, allowed)


def test_bad_probs_are_named_by_their_row_in_the_whole_array():
    probs = np.full((300_000, 2), 0.5)
    probs[299_999] = 0.7
    with pytest.raises(ValueError, match=r"probs sums to 1\.4 in row 299999"):
        itv.audit([0.0, 2.0], None, None, probs=probs)


def test_bad_shapes(arrays):
    scores, labels, allowed = arrays
    for arguments, message in [
        ((scores, None, allowed), "labels is None"),
        ((scores, labels[:-1], allowed), r"labels must have the shape \(300,\)"),
        ((scores, np.eye(4)[labels], allowed), "For one-hot labels"),
        ((scores[:, 0], labels % 2, None), "For one logit a row"),
        ((scores, labels, allowed[:-1]), "don't line up"),
        ((scores, labels, allowed[:, :3]), "allowed must have 4 booleans"),
        ((scores, labels, np.where(allowed, 0, -np.inf)), "additive mask"),
    ]:
        with pytest.raises(ValueError, match=message):
            itv.audit(*arguments)


@pytest.mark.parametrize("shape", [(300,), (300, 1)])
@pytest.mark.parametrize("allowed", [None, [True, False], np.ones((300, 2), bool)])
def test_one_logit_a_row_gets_its_mend(shape, allowed):
    scores, labels = np.zeros(shape), np.arange(300) % 2
    with pytest.raises(ValueError, match="For one logit a row"):
        itv.audit(scores, labels, allowed)
    with pytest.raises(ValueError, match="For one logit a row"):
        itv.compare({"a": scores, "b": scores}, labels, allowed)


def test_control_characters_in_names_stay_off_the_terminal(arrays):
    scores, labels, allowed = arrays
    names = [f"\x1b[2J{letter}\x9b" for letter in "abcd"]
    groups = np.take(names, labels)
    models = {names[0]: true_probs(scores), names[1]: -scores}
    texts = [
        str(itv.audit(scores, labels, allowed, class_names=names, groups=groups)),
        str(itv.compare(models, labels, allowed)),
    ]
    for bad_models, bad_labels in [
        (models, ["unlike any name"] * 300),
        (models | {names[2]: scores * np.nan}, labels),
        (models | {names[2]: 100 * true_probs(scores)}, labels),
    ]:
        with pytest.raises(ValueError, match="2J") as caught:
            itv.compare(bad_models, bad_labels, allowed, class_names=names)
        texts.append(str(caught.value))
    assert all("2J" in text and text.replace("\n", "").isprintable() for text in texts)
