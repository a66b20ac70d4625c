"""Where names decide, where position does, and what is refused."""

import copy
import operator
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import itvcore as itv
from support.arrays import both_libraries
from support.processes import output_of

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["cat", "dog", "émeu", "fox"]
# Not its own inverse.
ORDER = [2, 0, 3, 1]
SCORES = np.random.default_rng(0).standard_normal((4, 4))
ALLOWED = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 1, 1, 1]], bool)
MASKED = np.where(ALLOWED, SCORES, -np.inf)


def masked(library, axis, own, others):
    return library.mask(
        pd.DataFrame(SCORES, **{axis: own}), pd.DataFrame(ALLOWED, **{axis: others})
    )


@both_libraries
@pytest.mark.parametrize(
    ("own", "others"),
    [
        (None, [17, 3, 8, 1]),
        ([17, 3, 8, 1], np.arange(4)),
        (None, [1, 2, 3, 4]),
        (None, [0, 0, 1, 3]),
        (["0", "1", "2", "3"], NAMES),
        (NAMES, None),
        (ORDER, ORDER),
        (list("aabb"), list("aabb")),
    ],
    ids=str,
)
@pytest.mark.parametrize("axis", ["index", "columns"])
def test_position_decides_unless_both_have_names(axis, own, others, library):
    assert_array_equal(masked(library, axis, own, others), MASKED)


@both_libraries
@pytest.mark.parametrize(
    ("own", "others", "cause"),
    [
        (NAMES, ["dog", "cat", "émeu", "wolf"], "in allowed: 'wolf'; only in scores: 'fox'"),
        (["credit card", *"abc"], ["credit_card", *"abc"], "'credit_card'.*'credit card'"),
        ([f"logit_{name}" for name in NAMES], NAMES[::-1], "'logit_cat'"),
        ([5, 6, 7, 8], [6, 7, 8, 9], "in allowed: 9; only in scores: 5"),
        (list("aabc"), list("abac"), "'a' is repeated"),
    ],
    ids=str,
)
@pytest.mark.parametrize("axis", ["index", "columns"])
def test_names_that_do_not_fit_are_refused(axis, own, others, cause, library):
    with pytest.raises(ValueError, match=rf"{cause}.*allowed\.to_numpy\(\)") as caught:
        masked(library, axis, own, others)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("own", "others"),
    [
        (NAMES, ["Cat", " dog ", "e\u0301meu", "FOX"]),
        (["a", "A", "b", "B"], ["a", "A", "b", "B"]),
        ([5, 6, 7, 8], ["5", "6.0", "07", "8"]),
        (pd.date_range("2020", periods=4), pd.date_range("2020", periods=4)),
        (pd.MultiIndex.from_product([[1, 2], [3, 4]]),) * 2,
    ],
    ids=["loose", "exact", "numbers", "dates", "levels"],
)
def test_kinds_and_spellings_of_names(own, others):
    allowed = pd.DataFrame(ALLOWED, others, others).iloc[ORDER, ORDER[::-1]]
    assert_array_equal(itv.mask(pd.DataFrame(SCORES, own, own), allowed), MASKED)


@both_libraries
def test_a_shuffled_default_index_is_refused_and_both_remedies_work(library):
    scores, labels = pd.DataFrame(SCORES), pd.Series([0, 1, 2, 3]).iloc[ORDER]
    with pytest.raises(ValueError, match=r"labels\.sort_index\(\).*labels\.to_numpy\(\)"):
        library.loss_values(scores, labels)
    with pytest.raises(ValueError, match=r"scores\.sort_index\(\)"):
        library.mask(scores.iloc[ORDER], pd.DataFrame(ALLOWED))
    by_position = library.loss_values(SCORES, ORDER)
    assert_array_equal(library.loss_values(scores, labels.to_numpy()), by_position)
    assert_array_equal(library.loss_values(SCORES, labels), by_position)
    by_index = library.loss_values(SCORES, [0, 1, 2, 3])
    assert_array_equal(library.loss_values(scores, labels.sort_index()), by_index)


@both_libraries
@pytest.mark.parametrize("axis", ["index", "columns"])
def test_scores_without_names_cannot_follow_two_orders(axis, library):
    probs = pd.DataFrame(np.full((4, 4), 0.25), **{axis: NAMES})
    allowed = pd.DataFrame(ALLOWED, **{axis: NAMES})
    expected = library.risk(SCORES, probs.to_numpy(), ALLOWED, fill=-9)
    assert_array_equal(library.risk(SCORES, probs, allowed, fill=-9), expected)
    with pytest.raises(ValueError, match=r"probs and allowed .* different orders, and scores"):
        library.risk(SCORES, probs, allowed.take(ORDER, axis=axis))


def test_one_row_goes_with_every_other():
    scores, allowed = pd.DataFrame(SCORES, NAMES, NAMES), pd.DataFrame(ALLOWED, list("wxyz"), NAMES)
    for row in (allowed.loc["x"].iloc[ORDER], allowed.loc[["x"]].iloc[:, ORDER]):
        assert_array_equal(itv.mask(scores, row), itv.mask(SCORES, ALLOWED[1]))
    # One row of scores has no order of rows, so the probabilities set it.
    probs = pd.DataFrame(itv.softmax(SCORES, ALLOWED), allowed.index)
    found = itv.risk(SCORES[0], probs, allowed.iloc[ORDER])
    assert_array_equal(found, itv.risk(SCORES[0], probs.to_numpy(), ALLOWED))
    with pytest.raises(ValueError, match="different names"):
        itv.mask(scores[:1], allowed[:1])


def test_the_mask_of_one_of_the_rows_is_not_that_of_all():
    scores, allowed = pd.DataFrame(SCORES, NAMES), pd.DataFrame(ALLOWED, NAMES).loc[["fox"]]
    with pytest.raises(ValueError, match="only in scores: 'cat'"):
        itv.mask(scores, allowed)
    assert_array_equal(itv.mask(scores, allowed.to_numpy()), itv.mask(SCORES, ALLOWED[3]))


def test_a_missing_row_or_column_is_named():
    scores, allowed = pd.DataFrame(SCORES, NAMES, NAMES), pd.DataFrame(ALLOWED, NAMES, NAMES)
    for axis in ("index", "columns"):
        with pytest.raises(ValueError, match="only in scores: 'dog'"):
            itv.predict(scores, allowed.drop("dog", axis=axis))


@both_libraries
@pytest.mark.parametrize("spell", [int, str, float, "column_{}".format])
@pytest.mark.parametrize("columns", [None, NAMES, "array"])
def test_a_permutation_of_the_label_numbers(columns, spell, library):
    scores = SCORES if columns == "array" else pd.DataFrame(SCORES, columns=columns)
    allowed = pd.Series({spell(j): ALLOWED[1, j] for j in ORDER})
    assert_array_equal(library.mask(scores, allowed), library.mask(SCORES, ALLOWED[1]))
    assert_array_equal(itv.Bitmask.from_bool(allowed).to_bool(), ALLOWED[1])


@both_libraries
@pytest.mark.parametrize(
    ("labels", "loss"),
    [
        ([1, 1, 1, 0], "cross_entropy"),
        ([True, True, True, False], "binary:logistic"),
        ([1, 1, 1, -1], "binary:logistic"),
    ],
)
def test_weights_from_value_counts(labels, loss, library):
    scores = SCORES[:, 0] if loss.startswith("binary") else SCORES[:, :2]
    weights = 1 / pd.Series(labels).value_counts()
    found = library.loss_values(scores, labels, loss=loss, class_weights=weights)
    expected = library.loss_values(scores, labels, loss=loss, class_weights=[1, 1 / 3])
    assert_array_equal(found, expected)


@both_libraries
def test_a_label_number_means_the_column_of_that_name(library):
    scores, labels = pd.DataFrame(SCORES).iloc[:, ORDER], [0, 1, 2, 3]
    found = library.loss_values(scores, labels, pd.DataFrame(ALLOWED))
    assert_array_equal(found, library.loss_values(SCORES, labels, ALLOWED))
    with pytest.raises(ValueError, match="allowed has no names"):
        library.loss_values(scores, labels, ALLOWED)


@pytest.mark.parametrize("function", [itv.loss_and_grad, itv.reference.supervised_loss_and_grad])
def test_a_gradient_follows_columns_that_are_named_by_label_numbers(function):
    found = function(pd.DataFrame(SCORES).iloc[:, ORDER], [0, 1, 2, 3])[1]
    assert_array_equal(found, function(SCORES, [0, 1, 2, 3])[1][:, ORDER])


def test_a_plain_row_among_named_ones_goes_by_position():
    rows = [ALLOWED[0].tolist(), *(pd.Series(row, NAMES).iloc[ORDER] for row in ALLOWED[1:])]
    assert_array_equal(itv.mask(pd.DataFrame(SCORES, columns=NAMES), rows), MASKED)


def test_each_frame_of_a_list_has_its_own_rows():
    ids = [list("abcd"), list("efgh")]
    scores = [pd.DataFrame(SCORES, index) for index in ids]
    allowed = [pd.DataFrame(ALLOWED, index).iloc[ORDER] for index in ids]
    assert_array_equal(itv.mask(scores, allowed), [MASKED, MASKED])
    with pytest.raises(ValueError, match="different names"):
        itv.mask(scores, allowed[::-1])


def test_the_default_columns_of_polars_are_no_names():
    pl = pytest.importorskip("polars")
    scores = pl.DataFrame(SCORES, orient="row")
    assert_array_equal(itv.mask(scores, pl.DataFrame(ALLOWED, NAMES, orient="row")), MASKED)


def test_the_dimensions_of_xarray():
    xr = pytest.importorskip("xarray")
    coords = {"text": list("abcd"), "token": [5, 6, 7, 8], "label": NAMES}
    scores = xr.DataArray(np.stack([SCORES] * 4, axis=1), coords)
    allowed = xr.DataArray(ALLOWED, {name: coords[name] for name in ("text", "label")})
    for form in (allowed, allowed.T, allowed[ORDER, ORDER]):
        assert_array_equal(itv.mask(scores, form), np.stack([MASKED] * 4, axis=1))
    with pytest.raises(ValueError, match="dimensions"):
        itv.mask(scores, allowed.rename(label="tag"))
    assert_array_equal(itv.mask(xr.DataArray(SCORES), xr.DataArray(ALLOWED)), MASKED)


@both_libraries
def test_a_chain_matches_its_rows_ends_and_scores_to_its_columns(library):
    # The only valid sequence of three tags is cat, dog, émeu.
    steps = pd.DataFrame(np.eye(4, k=1, dtype=bool), NAMES, NAMES)
    first, last = (pd.Series(np.arange(4) == j, NAMES).iloc[ORDER] for j in (0, 2))
    scores = pd.DataFrame(SCORES[:3], columns=NAMES).iloc[:, ORDER]
    for transitions in (steps, steps.iloc[ORDER], steps.reset_index(drop=True)):
        made = library.Chain(transitions, start=first, end=last)
        for chain in (made, pickle.loads(pickle.dumps(made))):
            assert chain.predict(scores).tolist() == [0, 1, 2]
            expected = SCORES[:3].trace() - np.log(np.exp(SCORES[:3]).sum(axis=1)).sum()
            assert chain.log_prob_allowed(scores) == pytest.approx(expected, rel=1e-12)


def test_no_library_of_data_frames_is_imported():
    code = "import sys, itvcore as i; i.audit([[1, 2]], [1], [0, 1]); i.predict([1, 2], [0, 1]); "
    code += "print({'pandas', 'polars', 'pyarrow', 'xarray', 'scipy.sparse'} & set(sys.modules))"
    assert output_of(code).strip() == "set()"


@both_libraries
def test_an_index_that_pyarrow_keeps_as_a_column_names_the_rows(library):
    pa = pytest.importorskip("pyarrow")
    scores, allowed = (pd.DataFrame(x, [17, 3, 8, 1], NAMES) for x in (SCORES, ALLOWED))
    tables = pa.Table.from_pandas(scores), pa.Table.from_pandas(allowed.iloc[ORDER, ORDER])
    assert_array_equal(library.mask(*tables), MASKED)
    assert_array_equal(library.predict(tables[0]), SCORES.argmax(axis=1))


@both_libraries
def test_the_mask_of_a_column_of_lists_keeps_its_index(library):
    scores = pd.DataFrame(SCORES, NAMES)
    listed = pd.Series([np.flatnonzero(row) for row in ALLOWED], NAMES).iloc[ORDER]
    padded = pd.DataFrame(np.where(ALLOWED, -1, np.arange(4)), NAMES).iloc[ORDER]
    allowed = itv.allow(listed, 4)
    for mask in (allowed, ~itv.forbid(listed, 4), itv.forbid(padded, 4), ALLOWED[ORDER] & allowed):
        assert_array_equal(library.mask(scores, mask), MASKED)
    shuffled = itv.allow(listed.set_axis(ORDER), 4)
    with pytest.raises(ValueError, match=r"allowed\.sort_index\(\).*allowed\.to_numpy\(\)"):
        library.mask(pd.DataFrame(SCORES), shuffled)
    assert_array_equal(library.mask(pd.DataFrame(SCORES), shuffled.sort_index()), MASKED)
    assert_array_equal(
        library.mask(pd.DataFrame(SCORES[ORDER]), shuffled.to_numpy()), MASKED[ORDER]
    )


def test_the_mask_of_a_column_of_lists_is_still_an_array():
    allowed = itv.allow(pd.Series([np.flatnonzero(row) for row in ALLOWED], [17, 3, 8, 1]), 4)
    assert allowed[1].tolist() == ALLOWED[1].tolist()
    assert allowed.any() is np.True_
    assert type(SCORES * allowed) is np.ndarray
    for scores in (SCORES, pd.DataFrame(SCORES)):
        assert_array_equal(itv.mask(scores, allowed), MASKED)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1:],
        np.s_[::-1, :],
        [3, 0],
        np.arange(4) != 1,
        np.ix_(ORDER, range(4)),
    ],
    ids=str,
)
def test_some_rows_of_the_mask_of_a_column_of_lists_keep_their_index(key):
    allowed = itv.allow(pd.Series([np.flatnonzero(row) for row in ALLOWED], NAMES), 4)[key]
    rows = np.indices(ALLOWED.shape)[0][key][::-1, 0]
    assert_array_equal(itv.mask(pd.DataFrame(SCORES, NAMES).iloc[rows], allowed), MASKED[rows])


@pytest.mark.parametrize("combine", [operator.and_, operator.iand, np.logical_and])
@pytest.mark.parametrize("is_frame", [False, True])
def test_masks_from_lists_are_combined_by_their_indexes(combine, is_frame):
    columns = pd.Series({"ann": [2], "bob": [0]}), pd.Series({"bob": [2], "ann": [1]})
    masks = [itv.forbid(column, 3) for column in columns]
    if is_frame:
        masks[1] = pd.DataFrame(masks[1].to_numpy(), columns[1].index)
    scores = pd.DataFrame(np.zeros((2, 3)), ["bob", "ann"])
    assert itv.softmax(scores, combine(*masks)).tolist() == [[0, 1, 0], [1, 0, 0]]


def test_masks_from_lists_of_other_rows_are_not_combined():
    left, right = (itv.allow(pd.Series([[0], [1]], index), 2) for index in (["a", "b"], ["a", "c"]))
    with pytest.raises(ValueError, match=r"different names.*right\.to_numpy\(\)"):
        left &= right
    assert (left & right.to_numpy()).tolist() == [[True, False], [False, True]]


def test_ragged_lists_as_the_mask_are_sent_to_allow():
    with pytest.raises(ValueError, match=r"itvcore\.allow\(labels"):
        itv.predict(np.zeros((2, 3)), [[0], [1, 2]])


def test_the_keys_of_a_dict_are_not_read_as_labels():
    with pytest.raises(TypeError, match="list of label numbers"):
        itv.forbid({1: [2], 0: []}, 3)


def test_weights_from_the_value_counts_of_a_frame():
    labels = [2, 2, 2, 2, 0, 0, 0, 3, 3, 1]
    found = itv.loss_values(SCORES, ORDER, class_weights=pd.DataFrame(labels).value_counts())
    assert_array_equal(found, itv.loss_values(SCORES, ORDER, class_weights=np.bincount(labels)))


def test_a_hierarchy_from_a_column_of_pyarrow():
    parents = pytest.importorskip("pyarrow").chunked_array([[None, 0, 1]])
    assert itv.Rules.from_hierarchy(parents).predict([-1, -1, 5]).all()


@pytest.mark.parametrize("axis", ["index", "columns"])
def test_a_bitmask_refuses_the_names_that_it_would_drop(axis):
    frame = pd.DataFrame(ALLOWED, **{axis: NAMES})
    with pytest.raises(ValueError, match="a Bitmask can't keep"):
        itv.Bitmask.from_bool(frame)
    for plain in (np.asarray(frame), pd.DataFrame(ALLOWED)):
        assert_array_equal(itv.Bitmask.from_bool(plain).to_bool(), ALLOWED)


@pytest.mark.parametrize(
    "duplicate",
    [lambda x: x.copy(), copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))],
)
def test_a_copy_of_a_mask_from_lists_keeps_its_index(duplicate):
    scores = pd.DataFrame([[0.0, 1.0], [0.0, 1.0]], index=["adult", "minor"])
    allowed = duplicate(itv.forbid(pd.Series({"minor": [1], "adult": []}), 2))
    assert itv.predict(scores, allowed).tolist() == [1, 0]
