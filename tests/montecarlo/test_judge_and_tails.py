"""Judges, quantiles and early stops, against numpy on the drawn instances."""

import math
import pickle

import numpy as np
import pytest

import itvcore as itv


def errors(loss, drawn, **options):
    return itv.relative_error(drawn.scores, drawn.probs, drawn.allowed, loss=loss, **options)


@pytest.mark.parametrize(
    ("loss", "judge", "settings"),
    [
        ("cross_entropy", "zero_one", {}),
        ("zero_one", "zero_one", {"n_classes": 3}),
        ("pairwise:sigmoid", "cross_entropy", {"n_classes": 130, "n_samples": 301}),
        (
            "cross_entropy",
            "cross_entropy",
            {"class_weights": [1, 0, 5], "scores": "NoisyOptimum(1)"},
        ),
        ("margin:exponential", "one_vs_rest:exponential", {"scores": "NoisyLogProbs(300)"}),
        ("binary:hinge", "binary:zero_one", {}),
    ],
)
def test_the_judge_and_the_transfer_are_of_the_drawn_instances(loss, judge, settings):
    settings = {"n_samples": 9003, "rng": 4, **settings}
    e, d = itv.estimate(loss, judge=judge, **settings), itv.draw(loss, **settings)
    alone = itv.estimate(loss, **settings).to_dict()
    assert e.to_dict() | {"judged": None, "transfer": None} == alone | {
        "judge": e.settings["judge"]
    }
    u = errors(loss, d, class_weights=settings.get("class_weights")).unconstrained
    r = errors(judge, d)
    assert (e.judged.n_violations, e.judged.max_gap) == (r.violated.sum(), r.gap.max())
    np.testing.assert_array_equal(e.judged.worst.scores, d.scores[r.gap.argmax()])

    t = e.transfer
    assert (t.edges[0], t.edges[-1]) == (0, math.inf)
    np.testing.assert_allclose(t.edges[2:-1] / t.edges[1:-2], math.sqrt(2))
    bins = np.searchsorted(t.edges[:-1], u, side="right") - 1
    np.testing.assert_array_equal(t.counts, np.bincount(bins, minlength=len(t.counts)))
    for i, count in enumerate(t.counts):
        c = r.constrained[bins == i]
        expected = ((c / count).sum(), c.max()) if count else (math.nan, math.nan)
        np.testing.assert_allclose((t.mean[i], t.max[i]), expected, rtol=1e-12)


def test_the_judged_estimate_is_the_judges_own_where_the_instances_are():
    call = {"n_classes": 3, "n_samples": 5000, "rng": 0}
    e = itv.estimate("cross_entropy", judge="zero_one", class_weights=[1, 2, 3], **call)
    assert e.judged.to_dict() == itv.estimate("zero_one", **call).to_dict()
    assert (e.judged.judged, e.judged.transfer) == (None, None)
    assert pickle.loads(pickle.dumps(e)).to_dict() == e.to_dict()
    assert f"{e.judged.constrained.mean:.6g}" in str(e)
    optimum = itv.estimate("cross_entropy", judge="zero_one", scores="NoisyOptimum(1)", **call)
    assert optimum.judged.settings["drawn_for"] == "cross_entropy"


def test_a_multiclass_loss_can_judge_a_binary_one_but_not_the_other_way():
    call = {"n_samples": 999, "rng": 0}
    judged, d = (
        itv.estimate("binary:hinge", judge="zero_one", **call).judged,
        itv.draw("binary:hinge", **call),
    )
    wrong = np.where(d.scores > 0, 1 - 2 * d.probs, 2 * d.probs - 1).clip(0)
    assert judged.unconstrained.mean == pytest.approx(wrong.mean())
    assert errors("zero_one", judged.worst).gap == judged.max_gap
    with pytest.raises(ValueError, match="choose a multiclass judge"):
        itv.estimate("zero_one", judge="binary:hinge")
    with pytest.raises(ValueError, match="fill must be below 0"):
        itv.estimate("binary:hinge", judge="zero_one", fill=1)
    with pytest.raises(ValueError, match="judge: unknown loss"):
        itv.estimate("zero_one", judge="accuracy")


@pytest.mark.parametrize(
    ("loss", "scores"),
    [
        ("zero_one", "NoisyLogProbs(1)"),
        ("cross_entropy", "NoisyLogProbs(1e-4)"),
        ("margin:hinge", "NoisyLogProbs(3)"),
        ("margin:exponential", "NoisyLogProbs(300)"),
    ],
)
def test_quantiles_are_numpys_within_the_stated_error(loss, scores):
    call = {"scores": scores, "n_samples": 20_001, "rng": 1}
    e, r = itv.estimate(loss, **call), errors(loss, itv.draw(loss, **call))
    gaps = r.gap[np.isfinite(r.unconstrained) & np.isfinite(r.constrained)]
    levels = np.append(np.linspace(0, 1, 201), 0.999).reshape(2, -1)
    np.testing.assert_allclose(e.gap.quantile(levels), np.quantile(gaps, levels), 0.016, 1e-9)
    assert isinstance(e.gap.quantile(1), float)
    assert e.gap.quantile(1) <= e.max_gap


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_bins_follow_the_scale_of_the_loss(factor):
    call = {"judge": "zero_one", "n_samples": 5000, "rng": 0}
    plain, scaled = (itv.estimate("focal", class_weights=[w] * 10, **call) for w in (1, factor))
    levels = [0.01, 0.5, 0.999]
    np.testing.assert_allclose(
        scaled.gap.quantile(levels) / factor, plain.gap.quantile(levels), 0.04
    )
    assert scaled.transfer.counts[[0, -1]].tolist() == [0, 0]
    d = itv.draw("focal", n_samples=5000, rng=0)
    gaps = errors("focal", d, class_weights=[factor] * 10).gap
    counts, edges = scaled.gap_histogram
    np.testing.assert_array_equal(counts[1:-1], np.histogram(gaps, edges[1:-1])[0])


def test_quantiles_of_nothing_and_at_bad_levels():
    gap = itv.estimate("cross_entropy", n_samples=9, probs=[0.5, 0.5], scores=[[0, -np.inf]]).gap
    assert math.isnan(pickle.loads(pickle.dumps(gap)).quantile(0.5))
    for level in (99, -0.1, [0.5, math.nan]):
        with pytest.raises(ValueError, match="q must be from 0 to 1"):
            gap.quantile(level)


def test_a_run_stops_at_the_first_precise_block():
    call = {"n_classes": 100, "scores": "NoisyLogProbs(2)", "rng": 2}
    loss, block = "margin:hinge", 256
    gaps = errors(loss, itv.draw(loss, n_samples=40 * block, **call)).gap
    heads = [gaps[: i * block] for i in range(1, 41)]
    # As if three more gaps were as large as the largest.
    spreads = [len(x) * x.var() + 3 * max(1, np.abs(x).max()) ** 2 for x in heads]
    stderrs = np.sqrt([d / len(x) / (len(x) - 1) for d, x in zip(spreads, heads, strict=True)])
    for target in np.unique(np.minimum.accumulate(stderrs)) * (1 + 1e-9):
        e = itv.estimate(loss, n_samples=1e9, target_stderr=target, **call)
        assert (e.n_samples, e.stopped_early) == ((np.argmax(stderrs <= target) + 1) * block, True)
    assert e.gap == itv.estimate(loss, n_samples=e.n_samples, **call).gap
    assert "on reaching target_stderr" in str(e)
    capped = itv.estimate(loss, n_samples=1001, target_stderr=5e-324, **call)
    assert (capped.n_samples, capped.stopped_early) == (1001, False)


def test_a_run_stops_with_the_block_that_has_enough_violations():
    violated = errors("zero_one", itv.draw("zero_one", n_samples=50_000, rng=0)).violated
    for limit in (1, 700, 7000):
        e = itv.estimate("zero_one", stop_after_violations=limit, target_stderr=1e-9, rng=0)
        assert e.n_samples == (np.flatnonzero(violated)[limit - 1] // 2048 + 1) * 2048


@pytest.mark.parametrize("target", [0, -1, math.nan, math.inf, "small"])
def test_a_bad_target_is_named(target):
    with pytest.raises((ValueError, TypeError), match="target_stderr must be"):
        itv.estimate("zero_one", target_stderr=target)


@pytest.mark.parametrize(
    ("loss", "judge", "class_weights"),
    [("poly1(1)", "poly1(2)", None), ("focal(1)", "poly1(1)", None), ("focal", "focal", [1, 2, 5])],
)
def test_a_judge_has_its_own_best_risk_around_the_optimum_of_a_loss(loss, judge, class_weights):
    settings = {"n_samples": 301, "rng": 4, "scores": "NoisyOptimum(1)"}
    settings["class_weights"] = class_weights
    judged = itv.estimate(loss, judge=judge, **settings).judged
    expected = errors(judge, itv.draw(loss, **settings)).unconstrained.mean()
    assert judged.unconstrained.mean == pytest.approx(expected, rel=1e-14)
