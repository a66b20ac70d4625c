"""How often each interval and standard error covers a truth that is known in closed form."""

import math

import numpy as np
import pytest
from scipy import special

import itvcore as itv

pytestmark = pytest.mark.numerics

SEEDS = range(300)
# The model ranks label 0 first, rightly, and labels 1 and 2 the wrong way round.
ROW = {"probs": [[0.5, 0.3, 0.2]], "scores": [[2.0, -1.0, 0.5]]}


def coverage(means, truth):
    return np.mean([abs(mean - truth) <= 1.96 * stderr for mean, stderr in means])


def interval_coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def rare_runs(rate, **settings):
    """The gap of zero_one is 0.1 where label 0 is forbidden, and otherwise 0."""
    allowed = itv.RandomMask([1 - rate, 1, 1])
    return [itv.estimate("zero_one", **ROW, allowed=allowed, rng=s, **settings) for s in SEEDS]


@pytest.mark.parametrize("n_samples", [30, 100, 1000])
def test_a_skewed_mean_of_few_instances(n_samples):
    # Under flat scores, u is ln K less the entropy, whose mean under Dirichlet(1) is known.
    truth = math.log(3) - (special.digamma(4) - special.digamma(2))
    call = {"n_classes": 3, "n_samples": n_samples, "scores": itv.NoisyLogProbs(0, 0)}
    means = [itv.estimate("cross_entropy", **call, rng=seed).unconstrained for seed in SEEDS]
    assert np.isfinite(means).all()
    assert 0.9 <= coverage(means, truth) <= 0.99


def test_too_few_instances_get_no_standard_error():
    e = itv.estimate("cross_entropy", n_samples=29, rng=0)
    assert e.unconstrained.stderr == e.constrained.stderr == e.gap.stderr == math.inf
    assert "fewer than 30" in str(e)


@pytest.mark.parametrize("expected_count", [0.01, 0.17, 1, 3, 6, 20])
def test_rare_gaps_and_their_rate(expected_count):
    rate = expected_count / 500
    runs = rare_runs(rate, n_samples=500)
    assert coverage([e.gap for e in runs], 0.1 * rate) >= 0.9
    assert interval_coverage([e.violation_interval() for e in runs], rate) >= 0.9


def test_a_sample_without_variation_is_not_taken_for_a_constant():
    e = itv.estimate("zero_one", n_classes=1000, allowed=itv.RandomMask(0.99), n_samples=32, rng=0)
    assert (e.gap.mean, e.n_violations) == (0, 0)
    assert 0 < e.gap.stderr < math.inf
    assert "no variation in the gap" in " ".join(str(e).split())


@pytest.mark.parametrize(("rate", "target"), [(1e-4, 1e-4), (1e-3, 1e-4), (0.3, 1e-3)])
def test_a_run_that_stops_at_a_target(rate, target):
    runs = rare_runs(rate, n_samples=1e9, target_stderr=target)
    assert all(e.stopped_early and e.gap.stderr <= target for e in runs)
    assert coverage([e.gap for e in runs], 0.1 * rate) >= 0.9
    assert interval_coverage([e.violation_interval() for e in runs], rate) >= 0.9


@pytest.mark.parametrize("limit", [1, 4])
def test_a_run_that_stops_after_violations(limit):
    runs = rare_runs(2e-4, n_samples=1e9, stop_after_violations=limit)
    assert coverage([e.gap for e in runs], 2e-5) >= 0.9
    assert interval_coverage([e.violation_interval() for e in runs], 2e-4) >= 0.9


def test_a_target_is_not_met_before_the_first_gap():
    call = {"n_classes": 1000, "allowed": itv.RandomMask(0.99), "target_stderr": 2e-4, "rng": 0}
    for e in (itv.estimate("zero_one", **call), itv.sweep("zero_one", **call)[0]):
        assert e.stopped_early
        assert 0.003 < e.violation_rate < 0.01


@pytest.mark.parametrize("weight", [1, 1e-8, 1e7])
def test_a_gap_that_is_always_0_stops_by_the_scale_of_the_loss(weight):
    call = {"allowed": None, "class_weights": [weight] * 10, "target_stderr": 1e-4 * weight}
    n_samples = itv.estimate("cross_entropy", **call, rng=0).n_samples
    assert 0 <= n_samples - math.sqrt(3) / 1e-4 <= 2048


@pytest.mark.parametrize("noise", [0.5, 1.5, 2, 3, 5])
def test_heavy_tails(noise):
    # Each label adds 2 sqrt(a b) (cosh(noise z) - 1), with the weights a and b of its two terms.
    p = np.array([0.5, 0.3, 0.2])
    truth = np.sum(2 * np.sqrt(p * (1 - p) / 2)) * math.expm1(noise**2 / 2)
    call = {"probs": p, "scores": itv.NoisyOptimum(noise), "n_samples": 2000}
    runs = [itv.estimate("one_vs_rest:exponential", **call, rng=seed) for seed in SEEDS]
    assert coverage([e.unconstrained for e in runs], truth) >= 0.9
    if noise == 0.5:
        assert not any(e.dominated for e in runs)


@pytest.mark.parametrize(
    ("loss", "noise"), [("one_vs_rest:exponential", 5), ("pairwise:exponential", 3)]
)
def test_a_dominated_mean_says_so_everywhere(loss, noise):
    s = itv.sweep(loss, scores=itv.NoisyOptimum(noise), n_samples=10_000, rng=0)
    assert "A few instances dominate u" in str(s[0])
    assert s[0].to_dict()["unconstrained"]["stderr"] == "inf"
    assert s.to_records()[0]["gap_stderr"] == math.inf


def test_ordinary_settings_keep_their_standard_errors():
    losses = [loss for loss in itv.LOSSES if "exponential" not in loss]
    for e in itv.sweep(losses, fill=[-math.inf, -1e9], n_samples=2000, rng=0):
        assert np.isfinite([e.unconstrained, e.constrained, e.gap]).all(), e


@pytest.mark.parametrize("share", [0.002, 0.01, 0.03])
@pytest.mark.parametrize("allowed", [[0, 1, 1], itv.RandomMask([0.5, 1, 1])])
def test_the_error_across_rows_of_which_few_have_a_gap(allowed, share):
    truth = 0.1 * share * (1 if isinstance(allowed, list) else 0.5)
    means = []
    for seed in SEEDS:
        is_wrong = np.random.default_rng(seed).random((200, 1)) < share
        scores = np.where(is_wrong, ROW["scores"], [2.0, 0.5, -1.0])
        call = {"probs": ROW["probs"][0], "scores": scores, "allowed": allowed, "n_samples": 4000}
        means.append(itv.estimate("zero_one", **call, rng=seed).across_rows.gap)
    assert coverage(means, truth) >= 0.9


@pytest.mark.parametrize("source", ["rows", "rows and random masks", "masks"])
def test_the_error_across_rows(source):
    pool = itv.draw("zero_one", n_classes=4, n_samples=100_000, rng=0)
    truth = itv.relative_error(pool.scores, pool.probs, pool.allowed, loss="zero_one")
    runs = []
    for seed in SEEDS:
        rows = slice(200 * seed, 200 * seed + 200)
        model = {"scores": pool.scores[rows], "probs": pool.probs[rows]}
        call = {
            "rows": {**model, "allowed": pool.allowed[rows]},
            "rows and random masks": model,
            "masks": {"allowed": itv.Rows(pool.allowed[rows])},
        }[source]
        runs.append(itv.estimate("zero_one", **call, n_samples=4000, rng=seed).across_rows)
    for name in ("unconstrained", "constrained", "gap"):
        assert coverage([getattr(e, name) for e in runs], getattr(truth, name).mean()) >= 0.9
    assert interval_coverage([e.violation_interval for e in runs], truth.violated.mean()) >= 0.9
