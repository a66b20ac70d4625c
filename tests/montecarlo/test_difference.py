"""`difference`, against the instances themselves and by the coverage of its errors."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import itvcore as itv

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIGURES = "unconstrained", "constrained", "gap", "violation_rate"


def per_instance(loss, d):
    r = itv.relative_error(d.scores, d.probs, d.allowed, loss=loss)
    return np.array([r.unconstrained, r.constrained, r.gap, r.violated], float)


def table(d):
    return np.array([getattr(d, name) for name in FIGURES]).T


def coverage(differences, truth):
    means, errors = np.transpose([table(d) for d in differences], (1, 0, 2))
    return (np.abs(means - truth) <= 1.96 * errors).mean(axis=0)


@pytest.mark.parametrize("n_samples", [30, 31, 5003])
def test_it_is_the_mean_and_the_error_of_the_instances_differences(n_samples):
    settings = {"n_classes": 4, "scores": itv.NoisyBelief(1), "n_samples": n_samples, "rng": 1}
    losses, judge = ["zero_one", "margin:logistic"], "top_k_error(2)"
    d = itv.difference(*itv.sweep(losses, judge=judge, **settings))
    draws = [itv.draw(loss, **settings) for loss in losses]
    for found, names in (d, losses), (d.judged, [judge] * 2):
        values = np.subtract(*map(per_instance, names, draws))
        means, errors = table(found)
        np.testing.assert_allclose(means, values.mean(axis=1), atol=1e-12)
        ratios = errors / (values.std(axis=1, ddof=1) / np.sqrt(n_samples) + 1e-300)
        assert (ratios > 0.7).all()
        assert n_samples < 100 or (ratios < 1.4).all()


def test_pairing_cancels_what_the_cells_share():
    a, b = itv.sweep(["focal(1)", "focal(1.1)"], n_samples=10_000, rng=0)
    assert itv.difference(a, b).gap.stderr < a.gap.stderr / 10


@pytest.mark.numerics
@pytest.mark.parametrize(
    ("n_samples", "first", "second"),
    [
        (500, {"loss": "brier"}, {"loss": "sparsemax"}),
        (40, {"loss": "cross_entropy"}, {"loss": "label_smoothing"}),
        # Their blocks differ in size, so the same random numbers fall in other groups.
        (5000, {"n_classes": 8}, {"n_classes": 9}),
        # They differ in about 0.3, 2 and 8 instances of a run.
        *((500, {}, {"scores": itv.NoisyLogProbs(1 + x)}) for x in (1e-3, 8e-3, 3e-2)),
    ],
)
def test_the_errors_cover(n_samples, first, second):
    def run(n_samples, seed):
        cells = [{"loss": "zero_one", "n_classes": 5} | own for own in (first, second)]
        return itv.difference(*(itv.estimate(**x, n_samples=n_samples, rng=seed) for x in cells))

    truth = table(run(1e6, 10**6))[0]
    assert (coverage([run(n_samples, seed) for seed in range(200)], truth) >= 0.9).all()


@pytest.mark.numerics
@pytest.mark.parametrize("noise", [0.02, 1])
def test_the_errors_across_rows_cover(noise):
    """With little noise, the two models predict differently in a few of 100 rows, or in none."""
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(4), 20_000)
    h = np.log(p) + rng.normal(size=p.shape)
    models, mask = [h, h + noise * rng.normal(size=p.shape)], np.array([True, True, True, False])
    errors = [itv.relative_error(x, p, mask, loss="misclassification") for x in models]
    truth = np.subtract(*([r.unconstrained, r.constrained, r.gap, 1 * r.violated] for r in errors))

    def run(rows):
        settings = {"probs": p[rows], "allowed": mask, "n_samples": 3000, "rng": int(rows[0])}
        pair = (itv.estimate("misclassification", scores=x[rows], **settings) for x in models)
        return itv.difference(*pair)

    found = list(map(run, np.arange(len(p)).reshape(-1, 100)))
    assert (coverage([d.across_rows for d in found], truth.mean(axis=1)) >= 0.9).all()
    assert "across rows" in str(found[0])


def test_only_the_same_settings_have_no_error():
    a, b = (itv.estimate("brier", judge="zero_one", n_samples=1000, rng=0) for _ in range(2))
    assert not table(itv.difference(a, b)).any()
    other_mask = itv.difference(a, itv.estimate("brier", allowed=None, n_samples=1000, rng=0))
    assert other_mask.unconstrained == (0, 0)
    assert other_mask.judged is None
    # No instance tells these apart, but a longer run would.
    models = [itv.NoisyLogProbs(1), itv.NoisyLogProbs(1 + 1e-6)]
    near = itv.difference(*itv.sweep("zero_one", scores=models, n_samples=1000, rng=0))
    assert near.gap.mean == 0
    assert near.gap.stderr > 1e-3


def test_no_error_is_given_where_none_can_be_trusted():
    losses = ["one_vs_rest:exponential", "zero_one"]
    heavy = itv.difference(*itv.sweep(losses, scores=itv.NoisyOptimum(5), n_samples=1e4, rng=0))
    assert heavy.unconstrained.stderr == np.inf > heavy.violation_rate.stderr
    assert json.loads(json.dumps(heavy.to_dict(), allow_nan=False))["gap"]["stderr"] == "inf"
    assert np.isinf(table(itv.difference(*itv.sweep(losses, n_samples=29, rng=0)))[1]).all()
    assert np.isnan(table(itv.difference(*itv.sweep(losses, n_samples=1, rng=0)))[1]).all()


@pytest.mark.numerics
def test_each_mean_leaves_out_its_own_infinite_instances():
    h = np.random.default_rng(0).normal(size=(50, 3))
    p, h[:5, 0] = special.softmax(h / 2, axis=1), -np.inf

    def run(n_samples, seed):
        settings = {"scores": h, "probs": p, "n_samples": n_samples, "rng": seed}
        return [itv.estimate(loss, **settings) for loss in ("cross_entropy", "sparsemax", "brier")]

    a, _, b = run(1e6, 10**6)
    assert a.n_infinite > b.n_infinite
    truth = [a.unconstrained.mean - b.unconstrained.mean, a.constrained.mean - b.constrained.mean]
    found = [itv.difference(*run(1000, seed)[::2]) for seed in range(200)]
    assert all(0.9 <= share < 0.99 for share in coverage(found, [*truth, 0, 0])[:2])


def test_it_is_the_same_after_a_resume_a_merge_or_a_pickle(tmp_path):
    study = {"loss": ["brier", "zero_one"], "judge": "misclassification", "rng": 5}
    expected = itv.difference(*itv.sweep(**study, n_samples=30_001))
    itv.sweep(**study, n_samples=9000, checkpoint=tmp_path / "run")
    resumed = itv.sweep(**study, n_samples=30_001, checkpoint=tmp_path / "run")
    parts = [tmp_path / f"part{i}" for i in range(3)]
    for i, part in enumerate(parts):
        itv.sweep(**study, n_samples=30_001, shard=(i, 3), checkpoint=part)
    pickled = pickle.loads(pickle.dumps(list(resumed)))
    for cells in resumed, itv.merge(parts, tmp_path / "all"), pickled:
        assert itv.difference(*cells) == expected


def test_other_seeds_and_sizes_are_refused():
    a = itv.estimate("brier", n_samples=100, rng=0)
    with pytest.raises(ValueError, match="seeds 0 and 1"):
        itv.difference(a, itv.estimate("brier", n_samples=100, rng=1))
    with pytest.raises(ValueError, match="100 and 101 instances"):
        itv.difference(a, itv.estimate("brier", n_samples=101, rng=0))
    with pytest.raises(TypeError, match="b must be an Estimate"):
        itv.difference(a, itv.sweep("brier", n_samples=100, rng=0))


@pytest.mark.filterwarnings("ignore:.*computed again")
@pytest.mark.parametrize("is_continued", [False, True])
def test_a_cell_without_the_sums_says_how_to_compute_it_again(tmp_path, is_continued):
    path = shutil.copy(FIXTURES / "checkpoint-v1.jsonl", tmp_path)
    b = next(e for e in itv.load_sweep(path) if not e.stale and "array" not in str(e.settings))
    if is_continued:
        (b,) = itv.sweep(cells=[b.settings], n_samples=2 * b.n_samples, checkpoint=path)
    a = itv.estimate("brier", n_samples=b.n_samples, rng=b.seed)
    with pytest.raises(ValueError, match=r"b was stored without.*new checkpoint") as raised:
        itv.difference(a, b)
    advice = str(raised.value).partition(" or ")[2].partition(" with any")[0]
    again = eval(advice, {"itvcore": itv, "b": b})
    assert again.gap.mean == pytest.approx(b.gap.mean)
    assert 0 < itv.difference(a, again).gap.stderr < np.inf
