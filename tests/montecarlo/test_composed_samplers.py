"""The samplers for realistic instances, and how sources combine."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import itvcore as itv

N = 40_000
PROBS = np.array([[0.5, 0.3, 0.2], [0.0, 0.25, 0.75]])
SCORES = np.array([[2.0, -1.0, 0.5], [0.0, 1.0, 3.0]])
MASKS = np.array([[1, 1, 0], [0, 1, 1]], bool)


def draw(**settings):
    return itv.draw("cross_entropy", **{"n_samples": N, "rng": 0, **settings})


def assert_masks_fit(masks, weight):
    kinds = np.array(list(itertools.product([False, True], repeat=masks.shape[1])))
    counts = np.array([(masks == kind).all(axis=1).sum() for kind in kinds])
    chances = np.array([weight(kind) if kind.any() else 0 for kind in kinds])
    assert not counts[chances == 0].any()
    expected = len(masks) * chances[chances > 0] / chances.sum()
    assert stats.chisquare(counts[chances > 0], expected).pvalue > 1e-3


@pytest.mark.parametrize(("k", "exponent", "mean"), [(3, 1, 1), (10, 1.5, 0.3), (200, 0.5, 2)])
def test_zipf_has_the_marginals_of_its_dirichlet(k, exponent, mean):
    alpha = np.arange(1.0, k + 1) ** -exponent
    alpha *= mean / alpha.mean()
    p = draw(probs=itv.Zipf(exponent, mean), n_classes=k, n_samples=N // 2).probs
    for j in (0, 1, k - 1):
        assert stats.kstest(p[:, j], stats.beta(alpha[j], alpha.sum() - alpha[j]).cdf).pvalue > 1e-3
    share = p[:, 1] / (p[:, 0] + p[:, 1])
    assert stats.kstest(share, stats.beta(alpha[1], alpha[0]).cdf).pvalue > 1e-3


def test_zipf_at_its_limits_gives_distributions():
    for sampler in (itv.Zipf(100, 1e-6), itv.Zipf(100, 1e9), itv.Zipf(0, 1e-6)):
        p = draw(probs=sampler, n_classes=5000, n_samples=16).probs
        np.testing.assert_allclose(p.sum(axis=1), 1)
        assert p.min() >= 1e-100


def test_noisy_softmax_adds_normal_noise_to_the_rows_logits():
    d = draw(probs=itv.NoisySoftmax(0.5, temperature=2), scores=SCORES, allowed=MASKS)
    rows = (d.scores[:, 0] == 0).astype(int)
    np.testing.assert_array_equal(d.allowed, MASKS[rows])
    assert stats.binomtest(int(rows.sum()), N).pvalue > 1e-3
    noise = np.diff(np.log(d.probs) - d.scores / 2)[:, 0] / (0.5 * np.sqrt(2))
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    extreme = [[1e308, -1e308, -np.inf]]
    cold = draw(probs=itv.NoisySoftmax(1, 1e-100), scores=extreme, n_samples=1)
    assert cold.probs.tolist() == [[1, 0, 0]]
    plain = draw(probs=itv.NoisySoftmax(0), scores=SCORES, n_samples=9)
    np.testing.assert_allclose(plain.probs, special.softmax(plain.scores, axis=1))


def test_given_probabilities_keep_their_zeros_and_get_finite_scores():
    d = draw(probs=PROBS[1], scores=itv.NoisyLogProbs(0, scale=-1), n_samples=9)
    np.testing.assert_allclose(d.scores[8], -np.log([1e-100, 0.25, 0.75]))
    for loss in ("cross_entropy", "pairwise:logistic", "one_vs_rest:exponential"):
        d = itv.draw(loss, probs=PROBS, scores=itv.NoisyOptimum(0), n_samples=99, rng=0)
        np.testing.assert_array_equal(np.unique(d.probs, axis=0), PROBS[::-1])
        np.testing.assert_array_equal(d.scores, itv.best_scores(d.probs, loss=loss))


def test_a_chance_for_each_label():
    p = np.array([0.1, 0.3, 0.02, 0.0])
    assert_masks_fit(
        draw(allowed=itv.RandomMask(p)).allowed, lambda m: np.where(m, p, 1 - p).prod()
    )


@pytest.mark.parametrize(("p_allow", "error_rate"), [(0.3, 0), (0.2, 0.4), (0, 0.5), (1, 1)])
def test_keeps_label(p_allow, error_rate):
    p, q = np.array([0.5, 0, 0.3, 0.2]), max(p_allow, 1e-12)

    def chance(mask):
        total = 0
        for y, prob in enumerate(p):
            others = np.delete(np.where(mask, q, 1 - q), y).prod()
            share = 1 - error_rate if mask[y] else error_rate / (1 - (1 - q) ** 3)
            total += prob * share * others
        return round(total, 9)

    assert_masks_fit(draw(probs=p, allowed=itv.KeepsLabel(p_allow, error_rate)).allowed, chance)


def test_rows_are_uniform_and_independent_of_the_models_row():
    d = draw(probs=PROBS, scores=SCORES, allowed=itv.Rows(itv.Bitmask.from_bool(MASKS)))
    pairs = np.bincount(2 * (d.probs[:, 0] == 0) + d.allowed[:, 0])
    assert stats.chisquare(pairs).pvalue > 1e-3
    assert itv.Rows(MASKS) == itv.Rows(MASKS.tolist()) != itv.Rows(MASKS[::-1])


@pytest.mark.parametrize(
    "source",
    [
        {"probs": itv.Zipf(1.0), "n_classes": 3},
        {"probs": PROBS[0], "scores": itv.NoisyOptimum(1)},
        {"probs": PROBS[0], "scores": SCORES},
        {"probs": PROBS},
        {"probs": itv.NoisySoftmax(1, 2), "scores": SCORES},
    ],
)
def test_every_source_goes_with_every_mask_as_in_the_reference(source):
    masks = [itv.KeepsLabel(0.3, 0.2), itv.Rows(MASKS), itv.RandomMask([0.1, 0.9, 0.5]), MASKS[0]]
    for allowed in masks:
        call = {**source, "allowed": allowed, "n_samples": 5000, "rng": 0}
        ours, plain = (f("cross_entropy", **call) for f in (itv.estimate, itv.reference.estimate))
        for a, b in ((ours.constrained, plain.constrained), (ours.gap, plain.gap)):
            assert abs(a.mean - b.mean) <= 4.5 * np.hypot(a.stderr, b.stderr) + 1e-12
        assert ours.max_gap == itv.relative_error(*list(vars(ours.worst).values())[1:]).gap


def test_the_error_across_rows_is_a_bound_where_more_is_random():
    def words(**settings):
        return " ".join(str(itv.estimate("zero_one", n_samples=99, **settings)).split())

    assert words(probs=PROBS, scores=SCORES, allowed=MASKS).count("at most") == 0
    assert words(probs=PROBS, scores=SCORES, allowed=itv.Rows(MASKS)).count("at most") == 2
    assert words(probs=PROBS, allowed=MASKS).count("at most") == 3
    assert words(probs=itv.NoisySoftmax(1), scores=SCORES, allowed=MASKS).count("at most") == 3
    assert "about these 2 masks only" in words(allowed=itv.Rows(MASKS))


def test_columns_are_matched_by_name():
    pandas = pytest.importorskip("pandas")
    names, order = ["cat", "dog", "eel"], ["eel", "cat", "dog"]
    scores, probs, masks = (pandas.DataFrame(x, columns=names) for x in (SCORES, PROBS, MASKS))
    weights = pandas.Series([0.1, 0.2, 0.7], names)
    call = {"n_samples": 500, "rng": 0}
    for make, named in ((lambda x: x, masks), (itv.Rows, masks), (itv.RandomMask, weights)):
        plain = {
            "probs": PROBS,
            "allowed": make(named.to_numpy()),
            "class_weights": weights.tolist(),
        }
        mixed = {
            "probs": probs[order],
            "allowed": make(named[order]),
            "class_weights": weights[order],
        }
        expected = itv.estimate("zero_one", scores=SCORES, **plain, **call).to_dict()
        assert itv.estimate("zero_one", scores=scores, **mixed, **call).to_dict() == expected
        assert itv.sweep("zero_one", scores=scores, **mixed, **call)[0].to_dict() == expected
    both = itv.sweep("zero_one", scores=[scores, scores[order]], probs=probs, allowed=masks, **call)
    assert both[0].gap == pytest.approx(both[1].gap)


def test_what_could_be_a_decimal_comma_is_refused():
    with pytest.raises(ValueError, match="one number or two"):
        itv.estimate("zero_one", scores="NoisyLogProbs(0,3)", n_samples=1)
    e = itv.estimate("zero_one", scores="NoisyLogProbs(0, 3)", n_samples=1)
    assert e.settings["scores"] == "NoisyLogProbs(0.0, scale=3.0)"
