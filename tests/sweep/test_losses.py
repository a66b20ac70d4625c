"""Judges, class weights and custom losses as cells."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import itvcore as itv
from itvcore._montecarlo.run_settings import Settings
from itvcore._sweep import job
from support.sweeps import figures


def log_loss(scores):
    return -itv.log_softmax(scores)


@pytest.mark.usefixtures("short_batches")
def test_each_cell_is_its_estimate_after_extending_on_an_executor(path):
    axes = {
        "loss": ["cross_entropy", "zero_one"],
        "scores": ["NoisyLogProbs(1)", "NoisyOptimum(1)"],
        "class_weights": [None, [1, 2, 4]],
        "judge": [None, "zero_one", "margin:hinge"],
    }
    call = {"n_classes": 3, "n_samples": 40_001, "rng": 1}
    itv.sweep("zero_one", judge="margin:hinge", **call | {"n_samples": 20_480}, checkpoint=path)
    with ThreadPoolExecutor(2) as pool:
        s = itv.sweep(**axes, **call, checkpoint=path, executor=pool)
    cells = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    assert figures(s) == figures(itv.estimate(**cell, **call) for cell in cells)
    loaded = itv.load_sweep(path)
    assert (figures(loaded), loaded.to_records()) == (figures(s), s.to_records())
    record = s.to_records()[4]
    assert (record["class_weights"], record["judge_given"]) == ("[1.0, 2.0, 4.0]", "zero_one")
    assert record["judged_constrained_mean"] == s[4].judged.constrained.mean
    assert s.to_records()[0]["judged_constrained_mean"] is None


def test_cells_share_their_draws_where_the_instances_are_the_same(monkeypatch):
    summarise, sizes = job.summarise, []

    def watched(jobs, threads):
        sizes.extend(len(span.cells) for span in jobs)
        return summarise(jobs, threads=threads)

    monkeypatch.setattr(job, "summarise", watched)
    losses, scores = (
        ["cross_entropy", "zero_one", "binary:hinge"],
        ["NoisyLogProbs(1)", "NoisyOptimum(1)"],
    )
    with ThreadPoolExecutor(1) as pool:
        for executor in (None, pool):
            sizes.clear()
            call = {"n_classes": 2, "n_samples": 99, "executor": executor}
            itv.sweep(losses, scores=scores, judge=[None, "margin:hinge"], **call)
            assert sorted(sizes) == [2, 2, 2, 2, 4]


@pytest.mark.parametrize(
    ("weights", "n_cells"), [([1, 2], 1), (np.ones(2), 1), (np.eye(2), 2), ([[1, 2], [1, 2, 3]], 2)]
)
def test_a_flat_list_is_one_set_of_weights(weights, n_cells):
    assert len(itv.sweep("zero_one", class_weights=weights, n_samples=1)) == n_cells


def test_a_custom_loss_is_known_by_its_key_and_never_as_a_built_in_one(path, computed):
    def run(function=log_loss, **options):
        mine = itv.CustomLoss(function, "cross_entropy", **{"key": "'1'", **options})
        return mine, itv.sweep([mine, "cross_entropy"], judge=mine, **call, checkpoint=path)

    call = {"n_classes": 3, "n_samples": 20, "rng": 0}
    mine, s = run(lambda h: log_loss(h))
    assert figures(s[:1]) == figures([itv.estimate(mine, judge=mine, **call)])
    for again in (itv.load_sweep(path), pickle.loads(pickle.dumps(s))):
        assert (figures(again), str(again)) == (figures(s), str(s))
        assert [e.numerical for e in again] == [True, False]
        for e in (again[0], again[1].judged):
            assert "Theory says:" not in str(e)
    assert s.to_records()[0]["loss"] == """CustomLoss('cross_entropy', key="'1'")"""
    computed.clear()
    run()
    assert not computed
    run(key="2")
    run(best_risk=lambda p: itv.best_risk(p))
    run(lambda h, allowed: np.tanh(h) ** 2, takes_mask=True)
    assert computed == [20] * 6


def test_a_custom_loss_needs_a_key_of_its_own():
    with pytest.raises(TypeError, match="give it a key"):
        itv.sweep("zero_one", judge=itv.CustomLoss(log_loss))
    with pytest.raises(ValueError, match="give each its own key"):
        itv.sweep([itv.CustomLoss(f, "mine", key="1") for f in (log_loss, np.square)])


def test_a_new_revision_of_one_loss_restarts_only_its_cells(path, computed, monkeypatch):
    call = {"loss": "cross_entropy", "judge": ["zero_one", "margin:hinge"], "checkpoint": path}
    itv.sweep(**call, n_samples=2048)
    version = Settings.numerics_version.fget
    raised = property(lambda self: version(self) + (self.judge.name == "margin:hinge"))
    monkeypatch.setattr(Settings, "numerics_version", raised)
    computed.clear()
    with pytest.warns(UserWarning, match=r"from the start \(1 of 2\).*numerics version"):
        itv.sweep(**call, n_samples=4096)
    assert computed == [2048] * 3


def test_the_summary_has_each_losss_verdicts():
    losses = ["cross_entropy", "one_vs_rest:hinge", "pairwise:logistic"]
    text = " ".join(str(itv.sweep(losses, n_samples=1)).split())
    assert "cross_entropy, pairwise:logistic. Theory says: under the exact mask" in text
    assert "can lose accuracy" in text.partition("one_vs_rest:hinge. Theory")[2]


@pytest.mark.parametrize("role", ["loss", "judge"])
def test_a_function_that_changed_under_its_key_is_computed_again(path, computed, role):
    def call(factor):
        mine = itv.CustomLoss(lambda h: factor * log_loss(h), "mine", key="1")
        return {"loss": "zero_one", role: mine, "n_classes": 3, "n_samples": 9, "rng": 0}

    first = itv.sweep(**call(1), checkpoint=path)
    with pytest.warns(UserWarning, match="function of yours has changed"):
        second = itv.sweep(**call(2), checkpoint=path)
    assert figures(second) == figures([itv.estimate(**call(2))]) != figures(first)
    assert figures(itv.load_sweep(path)) == figures(second)
    computed.clear()
    # Another CPU gives other last bits.
    assert figures(itv.sweep(**call(1 + 1e-15), checkpoint=path)) == figures(first)
    assert (figures(itv.load_sweep(path)), computed) == (figures(first), [])


def test_shards_of_two_functions_are_not_merged(tmp_path):
    parts = [tmp_path / name for name in "abc"]
    for part, number, factor in zip(parts, (0, 1, 1), (1, 1 + 1e-15, 2), strict=True):
        mine = itv.CustomLoss(lambda h, factor=factor: factor * log_loss(h), key="1")
        itv.sweep(mine, n_classes=[3, 4], n_samples=9, rng=0, shard=(number, 2), checkpoint=part)
    assert not itv.load_sweep(parts[:2]).partial
    with pytest.raises(ValueError, match="different functions under one key"):
        itv.load_sweep(parts[::2])
