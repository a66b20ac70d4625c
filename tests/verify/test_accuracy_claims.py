"""The checks of our own claims, and of the shared label, fail where they should."""

import numpy as np
import pytest

import itvcore as itv
from itvcore._verify import bounds
from itvcore._verify.claims import accuracy, shared_label


@pytest.mark.parametrize("question", range(3))
@pytest.mark.parametrize(("loss", "holds"), [("cross_entropy", True), ("margin:zero_one", False)])
def test_each_wrong_verdict_is_caught(loss, holds, question):
    verdicts = tuple(holds != (i == question) for i in range(3))
    assert not accuracy.answers(1, 0, loss, verdicts).supports


def scale_bound(monkeypatch, factor):
    monkeypatch.setattr(
        bounds, "accuracy_bound", lambda u, **settings: factor * itv.accuracy_bound(u, **settings)
    )


@pytest.mark.parametrize(
    ("factor", "figure"),
    [(0.9, "max_share"), (0.99, "max_searched_share"), (0.05, "max_share_of_means")],
)
def test_a_bound_that_is_too_low_is_broken(factor, figure, monkeypatch):
    scale_bound(monkeypatch, factor)
    evidence = bounds.holds_everywhere(20_000, 0, "brier")
    assert evidence.figures[figure] > 1
    assert not evidence.supports


@pytest.mark.parametrize(("loss", "factor"), [("brier", 1.02), ("pairwise:zero_one", 1)])
def test_a_loose_bound_has_no_witness(loss, factor, monkeypatch):
    scale_bound(monkeypatch, factor)
    assert not bounds.reached(loss).supports


def test_the_frontier_has_the_rows_that_no_other_outdoes():
    u, regrets = np.random.default_rng(0).random((2, 300))
    is_outdone = ((u < u[:, None]) & (regrets > regrets[:, None])).any(axis=1)
    assert sorted(bounds._frontier(u, regrets)) == np.flatnonzero(~is_outdone).tolist()


def test_orthogonal_rows_learn_nothing_from_each_other_in_one_layer():
    # Each row keeps its first leader, which is the shared label half the time.
    for loss in ("libra", "nll"):
        assert shared_label.share_on_label(loss, 1, 0, 1000, 0) == pytest.approx(0.25, abs=0.05)
    assert not shared_label.more_often(1, 0, n_layers=1, cosine=0).supports
