"""Rules and sums against enumeration."""

import numpy as np
import pytest
from scipy import stats

import itvcore as itv
from itvcore import reference
from support.rules import random_clauses

SCALES = [0.5, 4, 60, 1000]


def random_rules(seed, max_labels=12):
    """Rules, their enumeration, and the shape of a row. Some labels are in no rule."""
    rng = np.random.default_rng(seed)
    n_labels = 1 + seed % max_labels
    clauses = random_clauses(rng, n_labels, rng.integers(0, 2 * n_labels))
    unmentioned = rng.integers(1, n_labels + 3)
    clauses = [clause for clause in clauses if unmentioned not in np.abs(clause)]
    fast = itv.Rules.from_clauses(clauses, n_labels=n_labels)
    return fast, reference.Rules.from_clauses(clauses, n_labels), (n_labels,)


def random_sum(seed):
    rng = np.random.default_rng(seed)
    n_variables, n_values = 1 + seed % 4, rng.integers(2, 7)
    totals = rng.integers(0, n_variables * (n_values - 1) + 1, (len(SCALES), 5))
    return itv.SumRule(totals), reference.SumRule(totals), (n_variables, n_values)


def mixed_scores(seed, row_shape):
    """Rows of every scale, so that tiles hold rows that underflow beside rows that don't."""
    noise = np.random.default_rng(seed).standard_normal((len(SCALES), 5, *row_shape))
    return (noise.T * SCALES).T


CASES = [
    *[pytest.param(random_rules, seed, id=f"rules-{seed}") for seed in range(60)],
    *[pytest.param(random_sum, seed, id=f"sum-{seed}") for seed in range(20)],
]


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(("make", "seed"), CASES)
def test_every_method_agrees_with_enumeration(make, seed):
    fast, slow, row_shape = make(seed)
    scores = mixed_scores(seed, row_shape)
    assert_close(fast.log_prob_allowed(scores), slow.log_prob_allowed(scores))
    assert_close(fast.marginals(scores), slow.marginals(scores))
    np.testing.assert_array_equal(fast.predict(scores), slow.predict(scores), strict=True)
    for loss in ("nll", "libra"):
        values, grads = fast.loss_and_grad(scores, loss=loss)
        expected_values, expected_grads = slow.loss_and_grad(scores, loss=loss)
        assert_close(values, expected_values)
        assert_close(grads, expected_grads)


@pytest.mark.parametrize("seed", range(36))
def test_count_check_and_relative_error_agree_with_enumeration(seed):
    fast, slow, (n_labels,) = random_rules(seed)
    rng = np.random.default_rng(seed)
    every_vector = np.arange(2**n_labels)[:, None] >> np.arange(n_labels) & 1
    assert fast.count == slow.count
    np.testing.assert_array_equal(fast.check(every_vector), slow.check(every_vector), strict=True)

    scores = mixed_scores(seed, (n_labels,))
    # With few labels, some outcomes are listed twice.
    outcomes = np.vstack([rng.choice(every_vector, 6), fast.sample(np.zeros((3, n_labels)), seed)])
    probs = rng.dirichlet(np.ones(9), 5)
    probs[0] = np.eye(9)[0]
    actual = fast.relative_error(scores, outcomes, probs)
    expected = slow.relative_error(scores, outcomes, probs)
    for field in ("unconstrained", "constrained", "gap"):
        assert_close(getattr(actual, field), getattr(expected, field))
    assert actual.violated.shape == actual.rejected.shape == scores.shape[:-1]
    assert not actual.violated.any()
    assert not actual.rejected.any()


@pytest.mark.parametrize(("make", "seed"), CASES[4:60:7] + CASES[60:68])
@pytest.mark.parametrize("loss", ["nll", "libra"])
def test_gradients_match_finite_differences(make, seed, loss):
    fast, _, row_shape = make(seed)
    rng = np.random.default_rng(seed)
    scores, direction = rng.standard_normal((2, len(SCALES), 5, *row_shape))
    ahead, behind = (fast.loss_and_grad(scores + h * direction, loss)[0] for h in (1e-5, -1e-5))
    slopes = (fast.loss_and_grad(scores, loss)[1] * direction).reshape(*ahead.shape, -1).sum(-1)
    np.testing.assert_allclose(slopes, (ahead - behind) / 2e-5, atol=1e-7)


def assert_fits(samples, outputs, log_weights):
    """Pearson's test, with the outputs too rare for it pooled into the next rarest."""
    place_values = (outputs.max() + 1) ** np.arange(outputs.shape[1])
    counts = np.bincount(samples @ place_values, minlength=(outputs @ place_values).max() + 1)
    weights = np.exp(log_weights - log_weights.max())
    order = np.argsort(weights)
    observed = counts[outputs @ place_values][order]
    expected = weights[order] / weights.sum() * len(samples)
    assert observed.sum() == len(samples), "a sample is not allowed"
    starts = np.r_[0, np.flatnonzero(expected > 10)[1:]]
    assert len(starts) > 3
    pooled = (np.add.reduceat(values, starts) for values in (observed, expected))
    assert stats.chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("forced_score", [0, -1000])
def test_samples_of_rules_fit_their_distribution(seed, forced_score):
    rng = np.random.default_rng(seed)
    n_labels = 7 + seed
    clauses = [*random_clauses(rng, n_labels - 2, 5), [n_labels]]
    scores = np.r_[rng.standard_normal(n_labels - 1), forced_score]
    rules = itv.Rules.from_clauses(clauses)
    samples = rules.sample(np.broadcast_to(scores, (50_000, n_labels)), rng=seed)
    outputs = np.arange(2**n_labels)[:, None] >> np.arange(n_labels) & 1
    outputs = outputs[reference.Rules.from_clauses(clauses, n_labels).check(outputs)]
    assert_fits(samples, outputs, outputs @ scores)


@pytest.mark.parametrize("tilt", [0, -300])
def test_samples_of_sums_fit_their_distribution(tilt):
    scores = np.random.default_rng(0).standard_normal((3, 5)) + tilt * np.arange(5)
    samples = itv.SumRule(np.full(50_000, 6)).sample(scores, rng=0)
    outputs = np.array([values for values in np.ndindex(5, 5, 5) if sum(values) == 6])
    assert_fits(samples, outputs, scores[np.arange(3), outputs].sum(axis=1))


def test_the_seed_decides_the_samples_and_rows_are_independent():
    rules, scores = itv.Rules.from_clauses([], n_labels=60), np.zeros((1000, 60))
    samples = rules.sample(scores, rng=1)
    assert len(np.unique(samples, axis=0)) == len(samples)
    np.testing.assert_array_equal(rules.sample(scores[:13], rng=1), samples[:13])
    assert (rules.sample(scores, rng=2) != samples).any()
    generator = np.random.default_rng(1)
    assert (rules.sample(scores, rng=generator) != rules.sample(scores, rng=generator)).any()


def test_the_claim_needs_the_joint_yardstick():
    """Against the best factorised model, u is 0 here, and c is 0.15275."""
    rules = itv.Rules.from_clauses([[-1, -2]])
    outcomes, p = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.4, 0.05, 0.15, 0.4])
    marginals = p @ outcomes
    result = rules.relative_error(np.log(marginals / (1 - marginals)), outcomes, p)
    assert result.constrained == pytest.approx(0.15275, abs=5e-6)
    assert result.unconstrained > result.constrained
