"""The figures of a run against numpy on its drawn instances, and against known answers."""

import json
import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

import itvcore as itv

EXACT = -math.inf
PRESERVING = [
    *(
        (loss, fill)
        for loss in itv.LOSSES
        if loss.startswith(("binary", "one_vs_rest"))
        for fill in (EXACT, -30.0)
    ),
    ("cross_entropy", EXACT),
    ("pairwise:zero_one", -30.0),
    *(
        (f"pairwise:{binary}", EXACT)
        for binary in ("zero_one", "ramp(0.5)", "sigmoid", "logistic", "exponential")
    ),
]


def assert_summarises_its_draw(loss, **settings):
    e, d = itv.estimate(loss, rng=3, **settings), itv.draw(loss, rng=3, **settings)
    r = itv.relative_error(
        d.scores, d.probs, d.allowed, loss=loss, fill=settings.get("fill", EXACT)
    )
    finite = np.isfinite(r.unconstrained) & np.isfinite(r.constrained)
    assert (e.n_samples, e.n_infinite) == (len(finite), np.sum(~finite))
    assert e.n_violations == r.violated.sum()
    assert (e.max_gap, e.worst.index) == (r.gap.max(), r.gap.argmax())
    for name in ("scores", "probs", "allowed"):
        np.testing.assert_array_equal(getattr(e.worst, name), getattr(d, name)[e.worst.index])
    for name in ("unconstrained", "constrained", "gap"):
        values, figure = getattr(r, name)[finite], getattr(e, name)
        scale = np.abs(values).max() or 1.0
        assert figure.mean / scale == pytest.approx(np.mean(values / scale), rel=1e-12, abs=1e-16)
        squares = (values / scale - np.mean(values / scale)) ** 2
        if squares.max() < 0.1 * squares.sum() and not e.dominated:
            assert figure.stderr / scale == pytest.approx(stats.sem(values / scale), rel=1e-12)
        assert figure.stderr / scale >= (1 - 1e-9) * stats.sem(values / scale)
    counts, edges = e.gap_histogram
    bins = np.searchsorted(edges[:-1], r.gap, side="right") - 1
    np.testing.assert_array_equal(counts, np.bincount(bins, minlength=len(counts)))
    return e


@pytest.mark.parametrize("fill", [EXACT, -6.0])
@pytest.mark.parametrize("loss", itv.LOSSES)
def test_every_loss_summarises_its_draw(loss, fill):
    assert_summarises_its_draw(loss, n_samples=10_003, fill=fill)
    assert_summarises_its_draw(
        loss, n_samples=1001, fill=fill, probs=itv.Dirichlet(0.01), scores=itv.NoisyOptimum(0.1)
    )
    if not loss.startswith("binary"):
        assert_summarises_its_draw(loss, n_samples=301, fill=fill, n_classes=131)


@pytest.mark.parametrize("n_classes", [5, 136, 141])
@pytest.mark.parametrize("allowed", [itv.RandomMask(0.5), itv.KeepsLabel(0.5)])
def test_one_row_of_probs_is_the_same_as_its_copies(n_classes, allowed):
    row = np.arange(n_classes) / sum(range(n_classes)) * (1 + 1e-9)
    settings = {"n_samples": 300, "allowed": allowed}
    one = assert_summarises_its_draw("cross_entropy", probs=row, **settings)
    copies = itv.estimate("cross_entropy", probs=[row, row], rng=3, **settings)
    assert (one.gap.mean, one.max_gap) == (copies.gap.mean, copies.max_gap)


def test_overflow_is_counted_and_left_out_of_the_means():
    e = assert_summarises_its_draw(
        "one_vs_rest:exponential", n_samples=9000, scores=itv.NoisyLogProbs(300)
    )
    assert 0 < e.n_infinite < e.n_samples
    assert 1e290 < e.unconstrained.mean < e.unconstrained.stderr == math.inf
    assert "left out of the means" in str(e)


def test_a_real_model_summarises_its_draw():
    rng = np.random.default_rng(0)
    probs = rng.dirichlet(np.ones(5), 40).astype(np.float32)
    scores = np.where(rng.random((40, 5)) < 0.05, -np.inf, rng.normal(size=(40, 5)))
    assert assert_summarises_its_draw(
        "cross_entropy", n_samples=5000, probs=probs, scores=scores, allowed=itv.RandomSubset(3)
    ).n_infinite


@pytest.mark.parametrize("n_classes", [3, 200])
def test_an_instance_without_a_prediction_is_left_out(n_classes):
    scores = np.full((1, n_classes), -np.inf)
    scores[0, :2] = 0, 1
    call = {
        "probs": np.full(n_classes, 1 / n_classes),
        "scores": scores,
        "n_samples": 999,
        "rng": 0,
    }
    e, d = itv.estimate("zero_one", judge="brier", **call), itv.draw("zero_one", **call)
    assert e.n_infinite == e.judged.n_infinite == np.sum(~d.allowed[:, :2].any(axis=1)) > 0


def test_gaps_on_the_edges_of_the_histogram_go_to_the_right():
    probs = np.array([[0.5, 0.5, 0], [0.25, 0.25, 0.5]])
    scores = np.array([[3.0, 1, 2], [3, 1, 2]])
    e = assert_summarises_its_draw(
        "zero_one", n_samples=99, probs=probs, scores=scores, allowed=[0, 1, 1]
    )
    counts, edges = e.gap_histogram
    assert edges[:-1][counts > 0].tolist() == [-0.25, 0.5]
    assert (edges[0], edges[-1]) == (-math.inf, math.inf)


def test_constant_instances_have_no_spread():
    settings = {"probs": [[0.5, 0.3, 0.2]], "scores": [[2, -1, 0.5]], "allowed": [0, 1, 1]}
    e = itv.estimate("cross_entropy", n_samples=50_001, fill=-1e9, **settings)
    assert e.constrained == (itv.relative_error(**settings, fill=-1e9).constrained[0], 0)
    assert e.worst.index == 0


def test_too_few_finite_instances_have_no_mean():
    assert math.isnan(itv.estimate("zero_one", n_samples=1).gap.stderr)
    e = itv.estimate("cross_entropy", n_samples=9, probs=[[0.5, 0.5]], scores=[[0, -np.inf]])
    assert e.n_infinite == 9
    assert e.to_dict()["gap"] == {"mean": "nan", "stderr": "nan"}


@pytest.mark.parametrize(("loss", "fill"), PRESERVING)
@pytest.mark.numerics
def test_rounding_invents_no_violation(loss, fill):
    n_classes = 2 if loss.startswith("binary") else 4
    for probs, scores, n_samples in [
        (itv.Dirichlet(1.0), itv.NoisyLogProbs(1.0), 2e6),
        (itv.Dirichlet(0.001), itv.NoisyLogProbs(0.0), 2e6),
        (itv.Dirichlet(0.001), itv.NoisyOptimum(0.0), 1e6),
        (itv.Dirichlet(0.001), itv.NoisyLogProbs(30.0), 1e6),
        (itv.Dirichlet(1.0), itv.NoisyOptimum(0.0), 1e6),
    ]:
        e = itv.estimate(
            loss,
            n_classes=n_classes,
            n_samples=n_samples,
            probs=probs,
            scores=scores,
            fill=fill,
            rng=0,
        )
        assert e.n_violations == 0, (probs, scores, e.worst)
    assert "it preserves the relative error" in " ".join(str(e).split())


def test_a_run_without_violations_is_not_taken_for_a_proof():
    text = " ".join(str(itv.estimate("margin:hinge", n_classes=30, n_samples=1000, rng=0)).split())
    assert "these samplers only" in text
    assert "does not preserve" in text


def test_standard_errors_cover_a_known_mean():
    # Under flat scores, u is ln K less the entropy, whose mean under Dirichlet(1) is known.
    truth = math.log(5) - (special.digamma(6) - special.digamma(2))
    runs = [
        itv.estimate(
            "cross_entropy", n_classes=5, n_samples=10_000, scores=itv.NoisyLogProbs(0, 0), rng=seed
        ).unconstrained
        for seed in range(1000)
    ]
    z = np.array([(mean - truth) / stderr for mean, stderr in runs])
    assert stats.kstest(z, "norm").pvalue > 1e-3
    assert stats.binomtest(int(np.sum(np.abs(z) < 1.96)), 1000, 0.95).pvalue > 1e-3


@pytest.mark.parametrize("loss", ["zero_one", "cross_entropy"])
@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
def test_the_violation_interval_is_wilsons(loss, confidence):
    e = itv.estimate(loss, n_samples=500, rng=0)
    expected = stats.binomtest(e.n_violations, 500).proportion_ci(confidence, method="wilson")
    assert e.violation_interval(confidence) == pytest.approx(tuple(expected), rel=1e-12)


@pytest.mark.parametrize("n_classes", [3, 10, 200])
@pytest.mark.parametrize("start", [1, 8, 2047, 4096, 4099])
def test_a_draw_is_the_same_from_any_start(n_classes, start):
    settings = {"n_classes": n_classes, "probs": itv.Dirichlet(0.5), "rng": 2}
    whole = itv.draw("zero_one", n_samples=9000, **settings)
    part = itv.draw("zero_one", start=start, n_samples=4200, **settings)
    for name in ("scores", "probs", "allowed"):
        np.testing.assert_array_equal(getattr(part, name), getattr(whole, name)[start:][:4200])


def test_a_draw_can_start_far_out_or_be_empty():
    far = itv.draw("zero_one", start=10**15 - 3, n_samples=3, rng=0)
    np.testing.assert_array_equal(
        far.probs[2:], itv.draw("zero_one", start=10**15 - 1, n_samples=1, rng=0).probs
    )
    assert itv.draw("zero_one", n_samples=0, start=5).scores.shape == (0, 10)


@pytest.mark.parametrize(
    "rng",
    [None, 7, np.int64(7), 2**100, [1, 2], np.random.SeedSequence(1), np.random.default_rng(1)],
)
def test_the_seed_repeats_the_run(rng):
    e = itv.estimate("zero_one", n_samples=100, rng=rng)
    assert itv.estimate("zero_one", n_samples=100, rng=e.seed).to_dict() == e.to_dict()
    assert e.seed == rng if isinstance(rng, int | np.integer) else e.seed < 2**53


def test_all_bits_of_a_long_seed_count():
    assert (
        len({itv.estimate("zero_one", n_samples=100, rng=k << 64).gap.mean for k in range(3)}) == 3
    )


def test_a_result_is_strict_json_and_pickles():
    e = itv.estimate("Pairwise : Ramp(0.5)", n_samples=100, probs="dirichlet([1, 2, 3])", rng=0)
    record = json.loads(json.dumps(e.to_dict(), allow_nan=False))
    assert record == pickle.loads(pickle.dumps(e)).to_dict()
    assert e.settings == {
        "loss": "pairwise:ramp(0.5)",
        "n_classes": 3,
        "probs": "Dirichlet([1.0, 2.0, 3.0])",
        "scores": "NoisyLogProbs(1.0)",
        "allowed": "RandomMask(0.5)",
        "fill": EXACT,
    }
    assert record["fill"] == "-inf"
    assert itv.estimate(**e.settings, n_samples=100, rng=0).to_dict() == record


def test_the_progress_bar_goes_to_standard_error_and_only_when_wanted(capsys):
    itv.estimate("zero_one", n_samples=1000)
    itv.estimate("zero_one", n_samples=1000, progress=np.False_)
    assert capsys.readouterr() == ("", "")
    itv.estimate("zero_one", n_samples=1000, progress=True)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", True)
