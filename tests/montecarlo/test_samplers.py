"""Each sampler against its distribution. Seeds are fixed, so a pass is not a matter of luck."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

import itvcore as itv

pytestmark = pytest.mark.numerics

N = 100_000
# About 100 fits are tested, so this leaves a right sampler a 1% chance of failing at a new seed.
SIGNIFICANCE = 1e-4


def draw(loss="cross_entropy", n_samples=N, rng=1, **settings):
    return itv.draw(loss, n_samples=n_samples, rng=rng, **settings)


def assert_uniform(values):
    assert stats.kstest(np.ravel(values), "uniform").pvalue > SIGNIFICANCE


def assert_counts(observed, chances):
    assert stats.chisquare(observed, np.sum(observed) * np.array(chances)).pvalue > SIGNIFICANCE


def mask_codes(allowed):
    return allowed @ (1 << np.arange(allowed.shape[1]))


@pytest.mark.parametrize("n_classes", [2, 3, 20, 21, 200])
@pytest.mark.parametrize("alpha", [0.3, 1.0, 1.5, 50.0, 1e6, 1e9])
def test_dirichlet_marginals_are_beta(alpha, n_classes):
    probs = draw(n_classes=n_classes, n_samples=N // 4, probs=itv.Dirichlet(alpha)).probs
    np.testing.assert_allclose(probs.sum(axis=1), 1, rtol=1e-14)
    for label in (0, -1):
        assert_uniform(stats.beta.cdf(probs[:, label], alpha, alpha * (n_classes - 1)))


@pytest.mark.parametrize("alpha", [np.array([0.2, 1.0, 3.0, 0.7, 20.0]), np.ones(5)])
def test_dirichlet_with_an_alpha_for_each_label_breaks_like_a_stick(alpha):
    probs = draw(probs=itv.Dirichlet(alpha)).probs
    shares = [
        stats.beta.cdf(probs[:, j] / probs[:, j:].sum(axis=1), alpha[j], alpha[j + 1 :].sum())
        for j in range(4)
    ]
    for share in shares:
        assert_uniform(share)
    assert np.abs(np.corrcoef(shares) - np.eye(4)).max() < 4.5 / math.sqrt(N)


@pytest.mark.parametrize("alpha", [1e-6, 1e-3, 0.01])
def test_a_tiny_alpha_is_right_down_to_the_floor(alpha):
    probs = draw(n_classes=3, n_samples=10 * N, probs=itv.Dirichlet(alpha)).probs
    assert probs.min() == 1e-100
    edges = np.array([1.0001e-100, 1e-70, 1e-40, 1e-15, 0.5])
    chances = np.diff(special.betainc(alpha, 2 * alpha, edges), prepend=0, append=1)
    assert_counts(np.bincount(np.searchsorted(edges, probs[:, 1])), chances)


@pytest.mark.parametrize("alpha", [0.3, 0.9, 1.0])
def test_both_tails_of_a_gamma_variate(alpha):
    """Rejection shapes them. Beside an alpha of 1e9, a probability is the variate over 1e9."""
    probs = draw(n_samples=2 * N, probs=itv.Dirichlet([alpha] * 9 + [1e9])).probs
    lower = np.array([1e-5, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05, 0.1, 0.3])
    levels = np.concatenate([lower, 1 - lower[::-1]])
    bins = np.searchsorted(stats.gamma.ppf(levels, alpha), 1e9 * probs[:, :9].ravel())
    assert_counts(np.bincount(bins), np.diff(levels, prepend=0, append=1))


@pytest.mark.parametrize("n_classes", [3, 10])
def test_the_noise_on_log_probs_is_normal_and_independent(n_classes):
    d = draw(n_classes=n_classes, scores=itv.NoisyLogProbs(0.5, scale=2.0))
    noise = (d.scores - 2 * np.log(d.probs)) / 0.5
    assert_uniform(stats.norm.cdf(noise))
    assert_uniform(stats.chi2.cdf((noise**2).sum(axis=1), n_classes))
    edges = np.array([-4, -3, 3, 4])
    chances = np.diff(stats.norm.cdf(edges), prepend=0, append=1)
    assert_counts(np.bincount(np.searchsorted(edges, noise.ravel())), chances)


@pytest.mark.parametrize("loss", [*itv.LOSSES, "pairwise:ramp(0.5)"])
def test_noisy_optimum_adds_noise_to_the_best_scores(loss):
    exact = draw(loss, 2000, scores=itv.NoisyOptimum(0), probs=itv.Dirichlet(0.02))
    np.testing.assert_array_equal(exact.scores, itv.best_scores(exact.probs, loss=loss))
    noisy = draw(loss, 2000, scores=itv.NoisyOptimum(3), probs=itv.Dirichlet(0.02))
    assert_uniform(stats.norm.cdf((noisy.scores - exact.scores) / 3))


@pytest.mark.parametrize("p_allow", [0.1, 0.5, 0.9])
def test_random_masks_are_independent_given_that_one_is_allowed(p_allow):
    codes = mask_codes(draw(n_classes=4, allowed=itv.RandomMask(p_allow)).allowed)
    assert codes.min() > 0
    sizes = np.array([code.bit_count() for code in range(1, 16)])
    weights = p_allow**sizes * (1 - p_allow) ** (4 - sizes)
    assert_counts(np.bincount(codes)[1:], weights / weights.sum())


@pytest.mark.parametrize("p_allow", [1e-9, 1e-300])
def test_a_rare_mask_allows_one_uniform_label(p_allow):
    allowed = draw(allowed=itv.RandomMask(p_allow)).allowed
    assert (allowed.sum(axis=1) == 1).all()
    assert_counts(allowed.sum(axis=0), [0.1] * 10)


@pytest.mark.parametrize("p_allow", [0.3, 0.5])
def test_a_long_random_mask_has_a_binomial_size(p_allow):
    sizes = draw(n_classes=300, n_samples=20_000, allowed=itv.RandomMask(p_allow)).allowed.sum(
        axis=1
    )
    edges = 300 * p_allow + np.arange(-20, 21, 5)
    chances = np.diff(stats.binom.cdf(edges, 300, p_allow), prepend=0, append=1)
    assert_counts(np.bincount(np.searchsorted(edges, sizes)), chances)


def test_a_certain_mask_allows_all():
    assert draw(allowed=itv.RandomMask(1.0)).allowed.all()


@pytest.mark.parametrize("size", [1, 3, 5])
def test_subsets_are_uniform(size):
    counts = np.bincount(mask_codes(draw(n_classes=6, allowed=itv.RandomSubset(size)).allowed))
    codes = [sum(1 << j for j in subset) for subset in itertools.combinations(range(6), size)]
    assert counts[codes].sum() == N
    assert_counts(counts[codes], [1 / len(codes)] * len(codes))


@pytest.mark.parametrize("count", [0, 1, 5, 32, 33, 49])
@pytest.mark.parametrize(
    "scores", [itv.NoisyLogProbs(1.0), itv.NoisyOptimum(0.0)], ids=["distinct", "tied"]
)
def test_forbid_top_takes_the_highest_scores_and_the_first_of_ties(count, scores):
    d = draw("zero_one", 500, n_classes=50, scores=scores, allowed=itv.ForbidTop(count))
    ranks = np.argsort(np.argsort(-d.scores, axis=1, kind="stable"), axis=1)
    np.testing.assert_array_equal(d.allowed, ranks >= count)


@pytest.mark.parametrize("form", [list, np.array, itv.Bitmask.from_bool, str])
def test_a_given_mask_is_itself(form):
    d = draw(n_samples=20, allowed=form([True, False, True]))
    assert d.allowed.tolist() == [[True, False, True]] * 20


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_real_model_gives_uniform_whole_rows(dtype):
    rng = np.random.default_rng(0)
    probs = np.asfortranarray(rng.dirichlet(np.ones(4), 7), dtype)
    scores = (np.arange(7)[:, None] + [0, 0.5, -np.inf, 0.25]).astype(dtype)
    allowed = (np.arange(1, 8)[:, None] >> np.arange(4) & 1).astype(bool)
    d = draw(probs=probs, scores=scores, allowed=allowed)
    rows = d.scores[:, 0].astype(int)
    assert_counts(np.bincount(rows), [1 / 7] * 7)
    np.testing.assert_array_equal(d.scores, scores[rows])
    np.testing.assert_array_equal(d.allowed, allowed[rows])
    wide = probs.astype(np.float64)
    np.testing.assert_allclose(d.probs, (wide / wide.sum(axis=1)[:, None])[rows], rtol=1e-14)


def test_a_binary_loss_draws_the_second_label_against_the_first():
    two, one = draw(n_classes=2), draw("binary:hinge")
    np.testing.assert_array_equal(one.scores, two.scores[:, 1] - two.scores[:, 0])
    np.testing.assert_array_equal(one.probs, two.probs[:, 1])
    np.testing.assert_array_equal(one.allowed, two.allowed)


def streams(rng):
    d = draw(n_samples=4 * N, n_classes=4, rng=rng)
    noise = d.scores - np.log(d.probs)
    return np.stack([d.probs[:, 0], noise[:, 0], noise[:, 1], noise[:, 0] ** 2, d.allowed[:, 0]])


@pytest.mark.parametrize("lag", [*range(1, 17), *(2**k for k in range(5, 15))])
def test_lanes_and_blocks_are_uncorrelated(lag):
    values = streams(5)
    correlations = np.corrcoef(values[:, lag:], values[:, :-lag])[:5, 5:]
    assert np.abs(correlations).max() < 4.5 / math.sqrt(4 * N - lag)


def test_samplers_and_neighbouring_seeds_are_uncorrelated():
    correlations = np.corrcoef(streams(0), streams(1)) - np.eye(10)
    assert np.abs(correlations).max() < 4.5 / math.sqrt(4 * N)


def test_no_instance_comes_twice():
    assert np.unique(draw(n_samples=10 * N, n_classes=2).scores[:, 0]).size == 10 * N


def test_changing_one_sampler_leaves_the_others_alone():
    base = draw()
    np.testing.assert_array_equal(draw(probs=itv.Dirichlet(0.1)).allowed, base.allowed)
    np.testing.assert_array_equal(draw(allowed=itv.RandomSubset(2)).scores, base.scores)
    np.testing.assert_array_equal(draw(scores=itv.NoisyOptimum(2)).probs, base.probs)
