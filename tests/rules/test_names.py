"""Hierarchies as tables and dicts, and named rows and columns under every kind of constraint."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv
from itvcore import reference

pd = pytest.importorskip("pandas")

NAMES = ["animal", "dog", "puppy", "plant"]
BY_NAME = {"animal": None, "dog": "animal", "puppy": ["dog"], "plant": []}
VECTORS = np.array(list(np.ndindex(2, 2, 2, 2)))
EXPECTED = (VECTORS[:, 1] <= VECTORS[:, 0]) & (VECTORS[:, 2] <= VECTORS[:, 1])


@pytest.mark.parametrize("module", [itv, reference])
@pytest.mark.parametrize(
    "parents",
    [
        pd.Series([None, 0, 1, None]),
        pd.Series([None, 0, 1, None], dtype="Int64"),
        pd.Series([-1, 0, 1, -1], index=NAMES),
        pd.Series([None, "animal", "dog", np.nan], index=NAMES),
        pd.Series([None, "animal", "dog", "animal", ""], index=[*NAMES[:3], "puppy", "plant"]),
        pd.DataFrame({"first": [None, 0, 1, None], "second": [None, None, 0, None]}).to_numpy(),
        np.array([np.nan, 0, 1, -1], np.float32),
        BY_NAME,
        {2: 1.0, 3: np.nan, 0: -1, 1: [0]},
        {10: None, 30: 10.0, 20: 30, 5: -1},
    ],
    ids=range(10),
)
def test_every_form_of_a_hierarchy_reads_alike(parents, module):
    assert_array_equal(module.Rules.from_hierarchy(parents).check(VECTORS), EXPECTED)


@pytest.mark.parametrize(
    "parents", [{"puppy": "dog", "dog": "animal"}, pd.Series([None, "animal", "dog", ""])]
)
def test_labels_give_the_order_of_named_parents(parents):
    assert_array_equal(itv.Rules.from_hierarchy(parents, labels=NAMES).check(VECTORS), EXPECTED)
    assert itv.Rules.from_hierarchy(BY_NAME).labels == NAMES


@pytest.mark.parametrize(
    ("parents", "labels", "message"),
    [
        ({"dog": "animal"}, None, "mentions 'animal', .* list every name in labels"),
        (BY_NAME, NAMES[:3], "mentions 'plant'"),
        (pd.Series([None, 1, 1], index=[1, 2, 3]), None, r"to_dict\(\) .*tolist\(\)"),
        (pd.Series([1, None, 1], index=[2, 1, 0]), None, r"to_dict\(\) .*tolist\(\)"),
        ({"a": "b", "b": "a"}, None, "cycle: 'a' -> 'b' -> 'a'"),
    ],
)
def test_a_hierarchy_with_no_single_reading_is_refused(parents, labels, message):
    with pytest.raises(ValueError, match=message):
        itv.Rules.from_hierarchy(parents, labels=labels)


@pytest.mark.parametrize("module", [itv, reference])
def test_a_chain_s_mask_follows_the_rows_and_the_tags(module):
    tags, rng = ["O", "B", "I"], np.random.default_rng(0)
    chain = module.Chain.from_tags(tags, "BIO")
    scores, allowed = rng.normal(size=(4, 3)), np.eye(3, dtype=bool)[[1, 2, 0, 1]]
    frames = [pd.DataFrame(x, list("wxyz"), tags) for x in (scores, allowed)]
    shuffled = frames[0][["I", "O", "B"]], frames[1].iloc[[2, 0, 3, 1], ::-1]
    assert chain.predict(*shuffled).tolist() == [1, 2, 0, 1]
    with pytest.raises(ValueError, match="different names"):
        chain.predict(frames[0].add_prefix("logit_"))


@pytest.mark.parametrize("module", [itv, reference])
def test_totals_and_lengths_follow_the_rows(module):
    xarray = pytest.importorskip("xarray")
    values = np.random.default_rng(0).normal(size=(3, 4, 3))
    scores = xarray.DataArray(values, {"id": list("abc")}, ["id", "position", "value"])
    numbers = pd.Series({"c": 4, "a": 1, "b": 2})
    rule = pickle.loads(pickle.dumps(module.SumRule(numbers)))
    assert rule.predict(scores).sum(axis=1).tolist() == [1, 2, 4]
    tags = module.Chain(np.ones((3, 3))).predict(scores, lengths=numbers)
    assert (tags >= 0).sum(axis=1).tolist() == [1, 2, 4]


@pytest.mark.parametrize("module", [itv, reference])
def test_probs_follow_the_rows_of_the_scores_and_of_the_outcomes(module):
    rules, rng = module.Rules.from_hierarchy(BY_NAME), np.random.default_rng(0)
    arrays = rng.normal(size=(2, 4)), VECTORS[[1, 8, 12]], rng.dirichlet([1] * 3, 2)
    scores = pd.DataFrame(arrays[0], ["x", "y"], NAMES).iloc[:, ::-1]
    outcomes = pd.DataFrame(arrays[1], list("abc"), NAMES).iloc[[1, 2, 0], [2, 0, 1, 3]]
    probs = pd.DataFrame(arrays[2], ["x", "y"], list("abc")).iloc[::-1]
    found = rules.relative_error(scores, outcomes, probs)
    assert_allclose(found.constrained, rules.relative_error(*arrays).constrained)
