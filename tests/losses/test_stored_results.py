"""Results that were stored under a definition that has been corrected say so."""

import math
import pickle
from pathlib import Path

import pytest

import itvcore as itv
from itvcore._search.run import search

FIXTURES = Path(__file__).parents[1] / "fixtures"


def load(name, folder="pickles-2"):
    return pickle.loads((FIXTURES / folder / f"{name}.pickle").read_bytes())


def assert_marked(result, cause):
    for copy in (result, pickle.loads(pickle.dumps(result))):
        assert cause in copy.stale
        assert copy.to_dict()["stale"] == copy.stale
        assert "stale" in str(copy)


def test_a_counterexample_for_label_smoothing_is_now_one_for_the_masked_form():
    old = load("smoothing-counterexample")
    assert_marked(old, "masked_label_smoothing")
    assert "stale" in repr(old)
    row = old.scores, old.probs, old.allowed
    assert not itv.relative_error(*row, loss=old.loss).violated
    assert itv.relative_error(*row, loss=f"masked_{old.loss}").gap == old.gap


def test_the_verdicts_of_brier():
    focal, brier = load("loss-info")
    assert_marked(brier, "brier")
    assert brier.stays_optimal != itv.loss_info("brier").stays_optimal
    assert focal == itv.loss_info("focal(2)")


def test_a_verification_marks_only_the_experiments_that_measured_their_c():
    old = load("verification")
    assert_marked(old, "brier")
    marked = [(entry.name, x.subject) for entry in old for x in entry.evidence if x.stale]
    assert marked == [
        ("Ours: Brier and its like", "brier"),
        ("Ours: focal loss and its like", "label_smoothing"),
    ]
    for entry in old:
        assert ("stale" in repr(entry)) == (entry.name in dict(marked))


@pytest.mark.parametrize("folder", ["pickles", "pickles-2"])
def test_other_results_are_not_marked(folder):
    assert load("counterexample", folder).stale == ""


def test_new_results_are_not_marked_and_name_no_private_class():
    for result in (
        itv.loss_info("brier"),
        search("brier", 3, -math.inf, 0, budget=1).counterexample,
    ):
        stored = pickle.dumps(result)
        assert b"itvcore._" not in stored
        assert pickle.loads(stored).stale == ""


@pytest.mark.parametrize(("note", "is_stale"), [("The function saw…", True), ("", False)])
def test_a_counterexample_for_a_custom_loss_is_marked_if_it_dropped_columns(note, is_stale):
    state = vars(load("counterexample")) | {"loss": "brier", "tolerance": 1e-6, "note": note}
    del state["stale"]
    old = object.__new__(itv.Counterexample)
    old.__setstate__(state)
    assert bool(old.stale) is ("takes_mask" in old.stale) is is_stale
