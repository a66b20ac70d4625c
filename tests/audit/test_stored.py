"""Pickled results are marked if, and only if, they come from methods that were since corrected."""

import pickle
from pathlib import Path

import pytest

import itvcore as itv
from support.audit import validation_set

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("folder", ["pickles", "pickles-2"])
@pytest.mark.parametrize("name", ["audit", "comparison"])
def test_an_unnumbered_pickle_is_marked_wherever_it_is_shown(folder, name):
    loaded = pickle.loads((FIXTURES / folder / f"{name}.pickle").read_bytes())
    result = pickle.loads(pickle.dumps(loaded))
    assert "more than two axes" in result.to_dict()["stale"]
    assert "probabilities" not in result.stale
    assert "stale" in str(result)
    assert "stale" in repr(result)
    assert "Stale" in result.plot().get_suptitle()


def test_misread_probabilities_and_uncorrected_verdicts_are_named():
    scores, labels, allowed = validation_set(200, 3)
    state = dict(vars(itv.compare({"a": scores, "b": -scores}, labels, allowed)))
    state["warnings"] = ["the scores of 'a' look like probabilities (non-negative rows ...)"]
    result = itv.Comparison.__new__(itv.Comparison)
    result.__setstate__(state)
    assert "probabilities were read as logits" in result.stale
    assert "verdicts" in result.stale


def test_a_new_pickle_has_no_mark_and_no_private_name():
    scores, labels, allowed = validation_set(50, 3)
    for result in (
        itv.audit(scores, labels, allowed, probs=itv.softmax(scores), groups=labels),
        itv.compare({"a": scores, "b": -scores}, labels, allowed),
    ):
        stored = pickle.dumps(result)
        assert b"itvcore._" not in stored
        assert pickle.loads(stored).to_dict() == result.to_dict() | {"stale": ""}
