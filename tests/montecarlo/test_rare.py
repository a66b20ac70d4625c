"""`estimate_rare`, against plain sampling and against rates that are known exactly."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import itvcore as itv

# Settings whose rates plain sampling measures well, from common ones to about one in 1,000.
CHECKABLE = [
    ("zero_one", {"n_classes": 4}),
    ("pairwise:hinge", {"n_classes": 5}),
    ("sparsemax", {"probs": itv.Dirichlet([0.2, 1, 4])}),
    ("margin:hinge", {"n_classes": 6, "probs": itv.Zipf(0.5, 2), "allowed": itv.RandomSubset(4)}),
    ("misclassification", {"n_classes": 3, "scores": itv.NoisyLogProbs(0.02)}),
]
OTHERS = [
    ("entmax", {"n_classes": 5, "scores": itv.NoisyOptimum(0.5)}),
    ("pairwise:hinge", {"n_classes": 6, "scores": itv.NoisyBelief(1)}),
    ("pairwise:hinge", {"class_weights": [0, 1, 2, 20, 0.01]}),
    ("pairwise:hinge", {"allowed": itv.RandomMask([0, 0.3, 0.7, 0.99, 1])}),
    ("top_k_error(3)", {"n_classes": 6, "scores": itv.NoisyLogProbs(0.01)}),
    ("misclassification", {"n_classes": 5, "probs": itv.Dirichlet(0.01)}),
    ("pairwise:ramp", {"n_classes": 5, "fill": -3}),
    ("softmax:(1-q)**2", {"n_classes": 3}),
]


def contains(result, rate, confidence=0.95):
    low, high = result.violation_interval(confidence)
    return low <= rate <= high


def gap_of_example(result):
    x, settings = result.example, result.settings
    options = {name: settings.get(name) for name in ("loss", "fill", "class_weights")}
    return itv.relative_error(x.scores, x.probs, x.allowed, **options).gap


@pytest.mark.numerics
def test_the_interval_covers_the_rate_of_plain_sampling():
    covered = []
    for loss, settings in CHECKABLE:
        plain = itv.estimate(loss, n_samples=1e8, stop_after_violations=5000, rng=0, **settings)
        results = [itv.estimate_rare(loss, rng=seed, **settings) for seed in range(20)]
        covered.append([contains(r, plain.violation_rate) for r in results])
        mean = np.mean([r.violation_rate for r in results])
        assert mean == pytest.approx(plain.violation_rate, rel=0.06), loss
    assert np.mean(covered) >= 0.9


@pytest.mark.numerics
@pytest.mark.parametrize(("loss", "settings"), OTHERS)
def test_other_settings_agree_with_plain_sampling(loss, settings):
    plain = itv.estimate(loss, n_samples=1e7, stop_after_violations=500, rng=0, **settings)
    r = itv.estimate_rare(loss, rng=0, **settings)
    error = np.hypot(r.error, plain.n_violations**-0.5)
    assert r.violation_rate == pytest.approx(plain.violation_rate, rel=3 * error)
    assert r.error <= 0.1
    assert gap_of_example(r) > 1e-9


@pytest.mark.numerics
@pytest.mark.parametrize(
    ("probs", "scores", "chance"),
    [
        # Tied scores predict label 1, but label 2 is likelier.
        ([2000, 12, 0.3], itv.NoisyLogProbs(0, scale=0), stats.beta(0.3, 12).sf(0.5)),
        ([2000, 120, 30], itv.NoisyLogProbs(0, scale=0), stats.beta(30, 120).sf(0.5)),
        # The probabilities are all but fixed, and the noise lifts label 2 above label 1.
        ([4e8, 3.5e8, 2.5e8], itv.NoisyLogProbs(0.03), stats.norm.sf(np.log(1.4) / 0.03 / 2**0.5)),
        # The noise swaps the two least likely labels. The logarithm of their ratio has a density
        # of 2/3 at 0, by Rényi's representation of ordered exponentials.
        ([1, 1, 1], itv.NoisyLogProbs(1e-5), 2 / 3 * 1e-5 / np.pi**0.5),
    ],
)
def test_rates_that_are_known_exactly(probs, scores, chance):
    """Of three labels one is forbidden, and a violation needs that to be the likeliest."""
    settings = {"probs": itv.Dirichlet(probs), "scores": scores, "allowed": itv.RandomSubset(2)}
    r = itv.estimate_rare("misclassification", rng=0, **settings)
    assert contains(r, chance / 3, 0.99)
    assert r.error <= 0.1
    assert gap_of_example(r) > 1e-9


@pytest.mark.numerics
@pytest.mark.parametrize(("p_allow", "size"), [(1e-13, 2), (1 - 2**-45, 5)])
def test_violations_that_need_an_unlikely_size_of_mask(p_allow, size):
    sizes = stats.binom(6, p_allow)
    plain = itv.estimate("zero_one", n_classes=6, allowed=itv.RandomSubset(size), rng=0)
    r = itv.estimate_rare("zero_one", n_classes=6, allowed=itv.RandomMask(p_allow), rng=0)
    assert contains(r, plain.violation_rate * sizes.pmf(size) / sizes.sf(0), 0.99)


@pytest.mark.numerics
def test_a_rate_that_few_replicates_reach_is_bounded_by_the_independent_draws():
    """The seeds' rates span a factor of 20, and their mean is 1.4e-8."""
    settings = {"scores": itv.NoisyLogProbs(0), "max_evaluations": 1e6}
    r = itv.estimate_rare("margin:hinge", rng=11, **settings)
    assert r.error > 0.5
    assert r.violation_interval()[1] > 3 / r.n_evaluations > 1000 * r.violation_rate


def test_a_smaller_target_is_reached():
    r = itv.estimate_rare("zero_one", n_classes=4, target_error=0.006, rng=0)
    assert r.reached_target
    assert r.error <= 0.006
    plain = itv.estimate("zero_one", n_classes=4, n_samples=2e6, rng=0)
    assert contains(r, plain.violation_rate, 0.99)


def test_a_target_out_of_reach_ends_at_the_limit_and_says_so():
    r = itv.estimate_rare("zero_one", target_error=1e-9, max_evaluations=5e5, rng=0)
    assert not r.reached_target
    assert 3e5 < r.n_evaluations < 6e5
    assert "was not reached" in str(r)


@pytest.mark.numerics
@pytest.mark.parametrize("loss", [x for x in itv.LOSSES if itv.loss_info(x).preserves])
def test_a_loss_that_preserves_has_no_violation(loss):
    r = itv.estimate_rare(loss, n_classes=2 if loss.startswith("binary") else 4, rng=0)
    assert (r.violation_rate, r.example) == (0, None)
    assert r.violation_interval() == (0, r.depth)
    assert f"{r.depth:.0e}" in str(r)
    assert "proven 0" in repr(r)


def test_without_a_proof_only_the_independent_draws_bound_the_rate():
    """One allowed label leaves nothing to get wrong, but theory doesn't speak of the samplers."""
    settings = {"n_classes": 3, "allowed": itv.RandomSubset(1)}
    r = itv.estimate_rare("brier", rng=0, **settings)
    assert (r.violation_rate, r.example, r.reached_target) == (0, None, False)
    assert r.depth < 1e-15 < 3 / r.n_evaluations < r.violation_interval()[1] < 1e-5
    assert f"none seen, below {r.violation_interval()[1]:.3g}" in repr(r)
    assert "estimate_rare" in str(itv.estimate("brier", n_samples=100, **settings))
    assert "estimate_rare" not in str(itv.estimate("cross_entropy", n_samples=100))


def test_masks_that_forbid_nothing_have_no_violation():
    r = itv.estimate_rare("zero_one", allowed=itv.RandomMask(1))
    assert (r.violation_rate, r.n_evaluations) == (0, 0)


@pytest.mark.parametrize("loss", ["zero_one", "cross_entropy"])
def test_the_result_prints_pickles_and_is_strict_json(loss, capsys):
    r = itv.estimate_rare(loss, n_classes=3, progress=True)
    assert "evaluations" in capsys.readouterr().err
    figures = json.loads(json.dumps(r.to_dict(), allow_nan=False))
    assert figures["violation_interval"] == list(r.violation_interval())
    assert figures == itv.estimate_rare(loss, n_classes=3, rng=r.seed).to_dict()
    again = pickle.loads(pickle.dumps(r))
    assert (str(again), repr(again), again.to_dict()) == (str(r), repr(r), figures)
    with pytest.raises(ValueError, match="confidence"):
        r.violation_interval(95)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"allowed": itv.KeepsLabel(0.5)}, "KeepsLabel for allowed"),
        ({"allowed": itv.ForbidTop()}, "ForbidTop"),
        ({"allowed": itv.WorstMask()}, "WorstMask"),
        ({"allowed": itv.Rows(np.eye(3))}, "Rows"),
        ({"allowed": [True, False, True]}, "an array for allowed"),
        ({"probs": [0.5, 0.3, 0.2]}, "an array for probs"),
        ({"probs": itv.NoisySoftmax(1), "scores": np.eye(3)}, "NoisySoftmax"),
        ({"loss": itv.CustomLoss(np.square), "n_classes": 3}, "CustomLoss"),
        ({"n_classes": 129}, "up to 128 labels"),
        ({"max_evaluations": 0}, "max_evaluations"),
        *(({"target_error": x}, "target_error") for x in (0, -1, 10, np.nan)),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        itv.estimate_rare(**{"loss": "zero_one"} | arguments)
