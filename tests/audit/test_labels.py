"""Names, ignored rows and groups give what plain arrays of the same rows give."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import itvcore as itv
from support.audit import predictions, true_probs, validation_set

SCORES, LABELS, ALLOWED = validation_set(120, 4)
NAMES = ["emu", "cat", "fox", "dog"]
NAMED = np.array(NAMES)[LABELS]
ORDER = [2, 0, 3, 1]


def frame(array, names=NAMES, order=range(4)):
    return pd.DataFrame({names[j]: array[:, j] for j in order})


def numbers(result):
    """The figures, without the names and the groups."""
    figures = result.to_dict() | {"class_names": None, "groups": None, "n_ignored": 0}
    for change in (figures.get("labels_gaining") or []) + (figures.get("labels_losing") or []):
        change["name"] = None
    return figures


EXPECTED = numbers(itv.audit(SCORES, LABELS, ALLOWED))


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        NAMED,
        NAMED.tolist(),
        NAMED.astype(bytes),
        np.char.upper(NAMED)[:, None],
        pd.Series(NAMED),
        pd.Series(NAMED, dtype="category"),
        pl.Series(NAMED, dtype=pl.Categorical),
    ],
    ids=range(8),
)
def test_labels_as_names(labels):
    for result in (
        itv.audit(frame(SCORES), labels, frame(ALLOWED, order=ORDER)),
        itv.audit(SCORES, labels, ALLOWED, class_names=NAMES),
        itv.audit(SCORES, labels, ALLOWED, class_names={j: NAMES[j] for j in ORDER}),
    ):
        assert numbers(result) == EXPECTED
        assert result.class_names == NAMES
        best = result.labels_gaining[0]
        assert best.name == NAMES[best.label]
        assert f"gains: {best.name}" in str(result)


@pytest.mark.parametrize("labels", [LABELS, NAMED, pl.Series(NAMED, dtype=pl.Categorical)])
def test_a_mask_names_the_columns_if_nothing_else_does(labels):
    result = itv.audit(SCORES, labels, frame(ALLOWED))
    assert (numbers(result), result.class_names) == (EXPECTED, NAMES)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical(NAMED, NAMES, ordered=True),
        pd.Series(pd.Categorical(NAMED, NAMES, ordered=True)),
        pl.Series(NAMED, dtype=pl.Enum(NAMES)),
        pa.DictionaryArray.from_arrays(LABELS, NAMES, ordered=True),
        pa.chunked_array([pa.DictionaryArray.from_arrays(LABELS, NAMES, ordered=True)]),
    ],
    ids=range(5),
)
def test_ordered_categories_name_the_columns(labels):
    assert numbers(itv.audit(SCORES, labels, ALLOWED)) == EXPECTED


@pytest.mark.parametrize("names", [[1, 2, 3, 4], [3, 0, 2, 1], ["10", "20", "30", "40"]])
def test_classes_that_are_named_by_numbers(names):
    labels = np.array(names, float)[LABELS]
    assert numbers(itv.audit(frame(SCORES, names), labels, ALLOWED)) == EXPECTED
    if names[0] == "10":
        assert numbers(itv.audit(frame(SCORES, names), LABELS, ALLOWED)) == EXPECTED


def test_label_numbers_count_in_class_names_where_the_columns_are_in_another_order():
    result = itv.audit(frame(SCORES, order=ORDER), LABELS, frame(ALLOWED), class_names=NAMES)
    assert result.accuracy_after.value == EXPECTED["accuracy_after"]["value"]
    assert result.class_names == [NAMES[j] for j in ORDER]


@pytest.mark.parametrize("held", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (LABELS, NAMES),
        (NAMED, NAMES),
        (pd.Categorical(NAMED, NAMES, ordered=True), None),
        (pl.Series(NAMED, dtype=pl.Enum(NAMES)), None),
    ],
    ids=range(4),
)
def test_a_frame_never_relabels_scores_without_names(held, labels, names):
    probs, mask = true_probs(SCORES / 2), frame(ALLOWED, order=ORDER)
    result = itv.audit(
        held(SCORES), labels, mask, probs=frame(probs, order=ORDER[::-1]), class_names=names
    )
    assert result.class_names == NAMES
    assert result.accuracy_after.value == np.mean(predictions(SCORES, ALLOWED) == LABELS)
    assert numbers(result) == numbers(itv.audit(SCORES, LABELS, ALLOWED, probs=probs))
    expected = numbers(itv.compare({"a": -SCORES, "b": SCORES}, LABELS, ALLOWED))
    for first in (-SCORES, frame(-SCORES, order=ORDER[::-1])):
        models = {"a": first, "b": held(SCORES)}
        assert numbers(itv.compare(models, labels, mask, class_names=names)) == expected


@pytest.mark.parametrize("held", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical(NAMED),
        pd.Series(pd.Categorical(NAMED, NAMES)),
        pl.Series(NAMED, dtype=pl.Categorical),
        pa.array(NAMED).dictionary_encode(),
        pa.chunked_array([NAMED]).dictionary_encode(),
    ],
    ids=range(5),
)
def test_unordered_categories_do_not_name_the_columns(held, labels):
    with pytest.raises(ValueError, match="pass class_names"):
        itv.audit(held(SCORES), labels, ALLOWED)
    with pytest.raises(ValueError, match="pass class_names"):
        itv.compare({"a": held(SCORES), "b": -SCORES}, labels, ALLOWED)
    with pytest.raises(ValueError, match="pass class_names"):
        itv.reference.audit(held(SCORES), labels, ALLOWED)
    assert numbers(itv.audit(held(SCORES), labels, ALLOWED, class_names=NAMES)) == EXPECTED


def test_class_names_match_columns_that_have_a_prefix():
    scores, mask = frame(SCORES, [f"logit_{x}" for x in NAMES]), frame(ALLOWED, order=ORDER)
    with pytest.raises(ValueError, match="class_names"):
        itv.audit(scores, LABELS, mask)
    assert numbers(itv.audit(scores, NAMED, mask, class_names=NAMES)) == EXPECTED


@pytest.mark.parametrize("seed", range(10))
def test_shuffling_named_rows_and_columns_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    index = [f"id{i}" for i in rng.permutation(120)]
    scores, other, mask, probs = (
        frame(x).set_axis(index) for x in (SCORES, -SCORES, ALLOWED, true_probs(SCORES / 2))
    )
    labels, groups = pd.Series(NAMED, index), pd.Series(rng.choice(["x", "y"], 120), index)

    def shuffled(x):
        return x.iloc[tuple(rng.permutation(n) for n in x.shape)]

    def results(move):
        y, allowed = move(labels), move(mask)
        return [
            itv.audit(scores, y, allowed, probs=move(probs), groups=move(groups)).to_dict(),
            itv.compare({"a": scores, "b": move(other)}, y, allowed).to_dict(),
            itv.reference.audit(scores, y, allowed),
        ]

    assert results(shuffled) == results(lambda x: x)
    moved = itv.audit(shuffled(scores), labels, mask).to_dict()
    for key in ("accuracy_before", "accuracy_change", "log_loss_after", "allowed_mass"):
        assert moved[key] == pytest.approx(EXPECTED[key], rel=1e-12)


def test_fresh_scores_go_by_position_unless_the_other_index_shuffles_theirs():
    split = pd.Series(LABELS, np.random.default_rng(0).permutation(500)[:120])
    assert numbers(itv.audit(frame(SCORES), split, ALLOWED)) == EXPECTED
    shuffled = pd.Series(LABELS).sample(frac=1, random_state=0)
    for labels, groups in ((shuffled, None), (LABELS, shuffled)):
        with pytest.raises(ValueError, match="sort_index"):
            itv.audit(frame(SCORES), labels, ALLOWED, groups=groups)


@pytest.mark.parametrize("function", [itv.audit, itv.reference.audit])
@pytest.mark.parametrize("labels", [[1, 2, 0], ["1", "2", "0"], [1.0, 2.0, 0.0]])
def test_one_unknown_label_does_not_turn_names_into_column_numbers(function, labels):
    with pytest.raises(ValueError, match=r"holds '?0.* in row 2, .*not among the class names"):
        function(5 * np.eye(3), labels, None, class_names=[1, 2, 3])


def test_numbers_among_names_that_are_words():
    options = {"allowed": None, "class_names": ["1", "2", "other"]}
    assert itv.audit(5 * np.eye(3), [0, 1, 2], **options).accuracy_before.value == 1
    assert itv.audit(5 * np.eye(3)[:2], ["1", "2"], **options).accuracy_before.value == 1
    with pytest.raises(ValueError, match="could be class names or column numbers"):
        itv.audit(5 * np.eye(3)[:2], [1, 2], **options)


@pytest.mark.parametrize("held", [list, np.array])
def test_a_group_is_one_however_its_accents_are_encoded(held):
    groups = held(["caf\u00e9", "cafe\u0301", "02139", "2139"] * 30)
    result = itv.audit(SCORES, LABELS, ALLOWED, groups=groups)
    sizes = {name: own.n_rows for name, own in result.groups.items()}
    assert sizes == {"02139": 30, "2139": 30, "caf\u00e9": 60}


def test_probs_and_models_are_matched_by_name():
    probs = true_probs(SCORES / 2)
    result = itv.audit(frame(SCORES), NAMED, ALLOWED, probs=frame(probs, order=ORDER))
    assert numbers(result) == numbers(itv.audit(SCORES, LABELS, ALLOWED, probs=probs))
    models = {"a": frame(SCORES), "b": frame(SCORES.round(), order=ORDER)}
    expected = itv.compare({"a": SCORES, "b": SCORES.round()}, LABELS, ALLOWED)
    assert numbers(itv.compare(models, NAMED, frame(ALLOWED, order=ORDER[::-1]))) == numbers(
        expected
    )


@pytest.mark.parametrize("held", [np.asarray, itv.Bitmask.from_bool])
@pytest.mark.parametrize(
    ("labels", "ignored"),
    [
        (LABELS, -100),
        (LABELS, math.nan),
        (LABELS.astype(str), "pad"),
        (NAMED, "pad"),
        (NAMED, -100),
    ],
    ids=range(5),
)
def test_ignored_rows_count_for_nothing(labels, ignored, held):
    kept = np.flatnonzero(np.arange(120) % 5)
    probs = true_probs(SCORES / 2)
    short = [x[kept].reshape(4, 24, *x.shape[1:]) for x in (SCORES, LABELS, ALLOWED, probs)]
    expected = numbers(itv.audit(*short[:3], probs=short[3]))
    for key in ("broken_rows", "label_forbidden_rows"):
        expected[key] = kept[expected[key]].tolist()
    scores, padded = SCORES.copy(), labels.astype(object)
    scores[::5], padded[::5] = np.nan, ignored
    scores, probs, allowed = (x.reshape(4, 30, 4) for x in (scores, probs, ALLOWED))
    options = {"class_names": NAMES, "ignore_index": ignored}
    padded = padded.reshape(4, 30).tolist()

    result = itv.audit(scores, padded, held(allowed), probs=probs, **options)
    assert (numbers(result), result.n_rows, result.n_ignored) == (expected, 96, 24)
    both = itv.compare({"a": scores, "b": -scores}, padded, held(allowed), **options)
    alone = itv.compare({"a": short[0], "b": -short[0]}, *short[1:3])
    assert numbers(both) == numbers(alone)
    scores[1, 2, 0] = np.nan
    with pytest.raises(ValueError, match="in row 32,"):
        itv.audit(scores, padded, held(allowed), **options)


def test_every_row_may_be_ignored():
    result = itv.audit(SCORES, [-1] * 120, ALLOWED, ignore_index=-1, groups=LABELS)
    assert (result.n_rows, result.groups) == (0, {})
    assert "leaving out 120" in str(result)


def test_each_group_has_its_own_audit():
    groups = np.array(["south", None, "north", 7], object)[np.arange(120) % 4]
    result = itv.audit(SCORES, LABELS, ALLOWED, groups=groups)
    assert numbers(result) == EXPECTED
    assert list(result.groups) == [7, "north", "south", None]
    for group, own in result.groups.items():
        rows = np.flatnonzero(groups == group)
        alone = itv.audit(SCORES[rows], LABELS[rows], ALLOWED[rows])
        assert (own.accuracy_after, own.headroom) == (alone.accuracy_after, alone.headroom)
        assert own.label_forbidden_rows.tolist() == rows[alone.label_forbidden_rows].tolist()
    figures = result.to_dict()
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    assert "north" in str(result)
    assert "north" in str(itv.audit(SCORES, None, None, probs=true_probs(SCORES), groups=groups))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["cat", "dog"], {"class_names": None}, "pass class_names"),
        (["cat", "dgo"], {}, "'dgo' in row 1.*Did you mean 'dog'"),
        (["cat", None], {}, "in row 1, which is no label"),
        (["cat", "cat"], {"class_names": ["cat", "cat"]}, "several columns"),
        ([0, -1], {"ignore_index": -100}, "-1 in row 1.*from 0 to 1"),
        ([0, 1], {"ignore_index": [0, 1]}, "one label"),
        ([0, 1], {"class_names": ["a"]}, "has 1 names"),
        ([0, 1], {"class_names": "ab"}, "list of names"),
        ([0, 1], {"class_names": {"cat": 0, "dog": 1}}, "must map the numbers 0 to 1"),
        ([0, 1], {"groups": [1]}, r"groups must have the shape \(2,\)"),
    ],
)
def test_mistakes_are_named(labels, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        itv.audit(np.eye(2) * 3, labels, None, **{"class_names": ["cat", "dog"], **options})


def test_groups_that_read_alike_stay_apart_in_json():
    result = itv.audit(SCORES, LABELS, ALLOWED, groups=[1, "1", None, "None"] * 30)
    assert list(result.to_dict()["groups"]) == ["1", "'1'", "'None'", "None"]


def test_ordered_numbers_name_the_columns_even_if_some_never_occur():
    labels = pd.Categorical([1, 2], [1, 2, 3], ordered=True)
    assert itv.audit(5 * np.eye(3)[:2], labels, None).accuracy_before.value == 1


def test_ignore_index_needs_labels():
    with pytest.raises(ValueError, match="labels is None"):
        itv.audit(SCORES, None, None, probs=true_probs(SCORES), ignore_index=0)


def test_too_many_groups_are_refused():
    with pytest.raises(ValueError, match="limit of 10,000"):
        itv.audit(np.zeros((10_001, 2)), [0] * 10_001, None, groups=np.arange(10_001))
