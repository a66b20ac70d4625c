"""Scores so far apart that floats can't add them, against enumeration in exact arithmetic."""

import itertools
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import itvcore as itv
from itvcore import reference
from support.arrays import assert_all_same_bits
from support.rules import answers, chain_answers, random_clauses

pytestmark = pytest.mark.numerics

LARGEST = np.finfo(float).max
HUGE = [LARGEST, 3e300, float(np.finfo(np.float32).max), 1e30, 2e30, 1e17, 1e9, 1e5]
BIO = itv.Chain.from_tags(["O", "B", "I"], "BIO")


def huge_scores(rng, shape):
    """Half are ordinary. The others have two sizes and either sign, so they tie and cancel."""
    huge = rng.choice(rng.choice(HUGE, 2), shape) * rng.choice([-1, 1], shape)
    return np.where(rng.random(shape) < 0.5, huge, rng.normal(0, 2, shape))


def real(x):
    return mpmath.mpf(x.numerator) / x.denominator


def softmax(totals):
    """The largest, the logarithm of the sum relative to it, and the probabilities."""
    top = max(totals)
    weights = [mpmath.exp(real(max(total - top, Fraction(-1000)))) for total in totals]
    total = mpmath.fsum(weights)
    return top, mpmath.log(total), np.array([float(weight / total) for weight in weights])


class Enumeration:
    def __init__(self, scores, is_allowed):
        n_variables, n_values = scores.shape
        self.exact = np.vectorize(Fraction)(scores)
        outputs = np.array(list(itertools.product(range(n_values), repeat=n_variables)))
        totals = self.exact[np.arange(n_variables), outputs].sum(axis=1)
        allowed, one_hot = is_allowed(outputs), np.eye(n_values)[outputs]
        self.outputs, self.totals, self.one_hot = (x[allowed] for x in (outputs, totals, one_hot))
        self.forbidden = totals[~allowed], one_hot[~allowed]
        self.top, self.log_rest, self.probs = softmax(self.totals)
        self.marginals = np.tensordot(self.probs, self.one_hot, 1)

    def nll(self):
        tops, log_rests, probs = zip(*map(softmax, self.exact), strict=True)
        value = real(sum(tops) - self.top) + sum(log_rests) - self.log_rest
        return float(value), np.array(probs) - self.marginals

    def libra(self):
        top, log_rest, probs = softmax(self.forbidden[0])
        value = real(top - sum(self.totals) / len(self.totals)) + log_rest
        return float(value), np.tensordot(probs, self.forbidden[1], 1) - self.one_hot.mean(axis=0)

    def covariance(self, directions):
        sums = (self.one_hot * directions).sum(axis=(1, 2))
        return np.tensordot(self.probs * (sums - self.probs @ sums), self.one_hot, 1)

    def loss_of(self, output):
        """How far an allowed output's score lies below the best."""
        (total,) = self.totals[(self.outputs == output).all(axis=1)]
        return self.top - total


def random_case(kind, rng):
    """A constraint, scores, options, each row's enumeration, and the entries that have a score."""
    if kind == "rules":
        clauses = random_clauses(rng, 5, 4)
        scores, holds = huge_scores(rng, (9, 5)), reference.Rules.from_clauses(clauses, 5).check
        rows = [Enumeration(np.stack([0 * row, row], -1), holds) for row in scores]
        return itv.Rules.from_clauses(clauses, 5), scores, {}, rows, (..., 1)
    scores = huge_scores(rng, (9, 4, 3))
    if kind == "sum":
        totals = rng.integers(9, size=9)
        tests = [lambda y, total=total: y.sum(axis=1) == total for total in totals]
        return itv.SumRule(totals), scores, {}, list(map(Enumeration, scores, tests)), ...
    allowed = (rng.random(scores.shape) < 0.8) | [False, True, False]

    def holds(mask):
        return lambda y: (
            (y[:, 0] != 2)
            & ((y[:, :-1] != 0) | (y[:, 1:] != 2)).all(axis=1)
            & mask[np.arange(4), y].all(axis=1)
        )

    return (
        BIO,
        scores,
        {"allowed": allowed},
        list(map(Enumeration, scores, map(holds, allowed))),
        ...,
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["rules", "sum", "chain"])
def test_every_method_agrees_with_exact_enumeration(kind, seed):
    constraint, scores, options, rows, scored = random_case(kind, np.random.default_rng(seed))
    found = (chain_answers if kind == "chain" else answers)(constraint, scores, **options)
    for i, row in enumerate(rows):
        nll, grads = row.nll()
        assert row.loss_of(found.prediction[i]) == 0
        assert row.loss_of(found.sample[i]) < 30
        assert_allclose(found.marginals[i], row.marginals[scored], rtol=1e-10, atol=1e-300)
        assert_allclose([found.nll[i], -found.log_prob[i]], nll, rtol=1e-11, atol=1e-12)
        assert_allclose(found.nll_grads[i], grads[scored], atol=1e-11)
        if kind != "chain":
            libra, grads = row.libra()
            assert_allclose(found.libra[i], libra, rtol=1e-11, atol=1e-10)
            assert_allclose(found.libra_grads[i], grads[scored], atol=1e-11)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["rules", "sum", "chain"])
def test_the_gradient_of_the_marginals_is_exact(kind, seed):
    torch, itv_torch = pytest.importorskip("torch"), pytest.importorskip("itvcore.torch")
    rng = np.random.default_rng(seed)
    constraint, scores, options, rows, scored = random_case(kind, rng)
    directions = np.zeros((9, *rows[0].marginals.shape))
    directions[scored] = rng.normal(size=scores.shape)
    logits = torch.tensor(scores, requires_grad=True)
    probs = itv_torch.marginals(logits, constraint, allowed_tags=options.get("allowed"))
    probs.backward(torch.tensor(directions[scored]))
    expected = np.array(list(map(Enumeration.covariance, rows, directions)))
    assert_allclose(logits.grad, expected[scored], atol=1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rule_against_the_lowest_float_leaves_the_other_rules_alone(dtype):
    rules = itv.Rules.parse("x or y\ndog or cat", ["x", "y", "dog", "cat"])
    scores = np.array([5, 5, np.finfo(dtype).min, np.finfo(dtype).min], dtype)
    assert rules.predict(scores)[:2].all()
    odds = np.exp(5)
    assert_allclose(rules.marginals(scores), [(1 + odds) / (2 + odds)] * 2 + [0.5] * 2, rtol=1e-6)
    # Given the rules, the outcome has half of the probability of x and y.
    error = rules.relative_error(scores, [[1, 1, 0, 1], [0, 0, 0, 0]], [0.75, 0.25]).constrained
    assert error == pytest.approx(-0.75 * np.log(odds / (2 + odds) / 2), rel=1e-12)
    with pytest.raises(itv.InfeasibleError, match="reference takes them for -inf"):
        reference.Rules.from_clauses([[1, 2], [3, 4]], 4).predict(scores)


@pytest.mark.parametrize(
    "first", [[0, 1, 1e30], [-LARGEST, -LARGEST, 0], [-LARGEST] * 2 + [LARGEST]]
)
def test_a_huge_score_that_no_sequence_can_use_changes_nothing(first):
    scores = np.array([first, [9, 0, 0], [0, 9, 0], [0, 0, 9], [0, 0, 9], [np.nan] * 3])
    plain = scores.copy()
    plain[0] = [0, first[1] - first[0], -np.inf]
    assert_array_equal(BIO.predict(scores, lengths=5), BIO.predict(plain, lengths=5))
    assert_allclose(BIO.marginals(scores, lengths=5), BIO.marginals(plain, lengths=5), rtol=1e-12)


def test_samples_have_the_exact_distribution():
    scores = np.random.default_rng(0).standard_normal((3, 3))
    scores[1, :2] = -1e30
    exact = Enumeration(scores, lambda y: y.sum(axis=1) == 1)
    drawn = itv.SumRule(1).sample(np.broadcast_to(scores, (4000, 3, 3)), rng=0)
    counts = (drawn[:, None] == exact.outputs).all(axis=-1).sum(axis=0)
    assert stats.chisquare(counts, 4000 * exact.probs).pvalue > 1e-3


def test_a_row_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    scores, lengths = huge_scores(rng, (11, 6, 3)), rng.integers(7, size=11)
    together = chain_answers(BIO, scores, lengths=lengths)
    scores[::2] = rng.normal(size=(6, 6, 3))
    mixed = chain_answers(BIO, scores, lengths=lengths)
    assert_all_same_bits([x[1::2] for x in mixed], [x[1::2] for x in together])


@pytest.mark.parametrize("max_nodes", [1, 1000], ids=["minimum cut", "diagram"])
def test_a_hierarchy_finds_the_exact_best(max_nodes):
    rng = np.random.default_rng(0)
    for _ in range(10):
        parents = [[], *(rng.integers(label, size=rng.integers(3)) for label in range(1, 7))]
        scores, holds = huge_scores(rng, (8, 7)), reference.Rules.from_hierarchy(parents).check
        vectors = np.array(list(np.ndindex(*[2] * 7)))
        vectors = vectors[holds(vectors)].astype(object)
        exact = np.vectorize(Fraction)(scores)
        best = itv.Rules.from_hierarchy(parents, max_nodes=max_nodes).predict(scores)
        assert holds(best).all()
        assert_array_equal((exact * best.astype(object)).sum(1), (exact @ vectors.T).max(axis=1))
