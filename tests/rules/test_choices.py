"""`Choices`, against the probabilities of every answer multiplied out in mpmath."""

import itertools
import pickle
import weakref

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv

CHOICES = itv.Choices([[1], [1, 2], [3], []], 4, end=0)


def model(width, scale=2.0):
    def logits(prefixes):
        rows = [np.random.default_rng([len(x), *x]).normal(size=width) for x in prefixes]
        return scale * np.array(rows)

    return logits


def uniform(width):
    return lambda prefixes: np.zeros((len(prefixes), width))


def following(answers, prefix):
    return sorted({x[len(prefix)] for x in answers if x[: len(prefix)] == prefix})


@pytest.mark.parametrize(("width", "scale"), [(4, 0.1), (4, 3), (7, 3), (41, 30), (4, 1000)])
@pytest.mark.parametrize("seed", range(3))
@mpmath.workdps(40)
def test_both_distributions_agree_with_enumeration(seed, width, scale):
    rng, function, end = np.random.default_rng(seed), model(width, scale), seed
    tokens = [token for token in range(4) if token != end]
    strings = [x for n in range(4) for x in itertools.product(tokens, repeat=n)]
    sequences = [strings[i] for i in rng.permutation(len(strings))[:14]]
    answers = [(*x, end) for x in sequences]
    joint, local = [1] * 14, [1] * 14
    for i, answer in enumerate(answers):
        for t, token in enumerate(answer):
            weights = [mpmath.exp(x) for x in function([answer[:t]])[0]]
            joint[i] *= weights[token] / sum(weights)
            local[i] *= weights[token] / sum(weights[x] for x in following(answers, answer[:t]))
    conditional = [q / sum(joint) for q in joint]
    greedy = ()
    while greedy not in answers:
        greedy += (max(following(answers, greedy), key=function([greedy])[0].__getitem__),)
    pairs = list(zip(local, conditional, strict=True))
    expected = {
        "conditional": conditional,
        "local": local,
        "log_conditional": list(map(mpmath.log, conditional)),
        "log_local": list(map(mpmath.log, local)),
        "greedy": answers.index(greedy),
        "log_prob_allowed": mpmath.log(sum(joint)),
        "total_variation": sum(abs(p - q) for p, q in pairs) / 2,
        "kl": sum(p * mpmath.log(p / q) for p, q in pairs),
    }
    choices = itv.Choices(sequences, 4, end=end)
    found = choices.score(function)
    for name, value in expected.items():
        assert_allclose(getattr(found, name), np.array(value, float), 1e-11, 1e-12, err_msg=name)
    for prefix in {x[:t] for x in answers for t in range(len(x))}:
        assert np.flatnonzero(choices.allowed(prefix).to_bool()).tolist() == following(
            answers, prefix
        )


def test_an_answer_with_no_rival_after_its_first_bit_gets_half_under_masking():
    sequences = [[0] * 5, *([1, *bits] for bits in itertools.product([0, 1], repeat=4))]
    result = itv.Choices(sequences, 3, end=2).score(uniform(3))
    assert_allclose([result.local[0], result.conditional[0], result.greedy], [1 / 2, 1 / 17, 0])


def test_long_answers_do_not_underflow():
    result = itv.Choices([[1] * 400, [2] * 401], 1000, end=0).score(uniform(1000))
    assert_allclose(result.conditional, [1000 / 1001, 1 / 1001])
    assert_allclose(result.log_prob_allowed, np.log(1.001) - 401 * np.log(1000))


@pytest.mark.parametrize("lowest", [np.finfo("f4").min, np.finfo("f8").min])
def test_a_huge_factor_that_all_answers_share_changes_nothing(lowest):
    def function(prefixes):
        logits = model(4)(prefixes)
        logits[[x == () for x in prefixes], 3] = lowest
        return logits

    choices = itv.Choices([[3], [3, 1], [3, 2, 2]], 4, end=0)
    assert_allclose(choices.score(function).conditional, choices.score(model(4)).conditional)


def test_minus_infinity_rules_out_answers_but_a_dead_end_is_refused():
    def function(prefixes):
        return [[-np.inf] * 4 if x[:1] == (1,) else [0, first, 0, 0] for x in prefixes]

    first = -np.inf
    result = CHOICES.score(function)
    assert_allclose(
        [result.local, result.conditional], [[0, 0, 1 / 2, 1 / 2], [0, 0, 1 / 4, 3 / 4]]
    )
    assert_allclose(result.kl, np.log(4 / 3) / 2)
    first = 0
    with pytest.raises(itv.InfeasibleError, match=r"after the prefix \(1,\)"):
        CHOICES.score(function)


def test_each_prefix_is_asked_once_and_one_batch_of_logits_is_held():
    asked, batches = [], []

    def function(prefixes):
        assert all(batch() is None for batch in batches)
        asked.append(prefixes)
        batches.append(weakref.ref(logits := model(4)(prefixes)))
        return logits

    assert_array_equal(CHOICES.score(function, batch_size=3).local, CHOICES.score(model(4)).local)
    assert asked == [[(), (1,), (3,)], [(1, 2)]]


def test_masks_have_any_leading_shape_and_only_end_follows_end():
    assert CHOICES.allowed([[[1, 0, 3]], [[0, 0, 0]]]).words.tolist() == [[[1]], [[1]]]
    assert CHOICES.allowed(np.empty((2, 0))).words.tolist() == [[0b1011]] * 2
    assert CHOICES.allowed(np.empty((0, 2))).words.shape == (0, 1)
    for prefix in ([2, 0], [1, 1], [-1, 0], [1.5, 0], [np.nan, 0], [2**32 + 1, 0]):
        with pytest.raises(ValueError, match=r"prefix \[.*\] in row 1, but no answer"):
            CHOICES.allowed([[1, 2], prefix])


def test_many_answers_over_a_large_vocabulary():
    tokens = np.random.default_rng(0).integers(128_255, size=(100_000, 4))
    choices = itv.Choices(tokens, 128_256, end=128_255)
    assert (len(choices), choices.max_length) == (100_000, 5)
    assert_array_equal(np.flatnonzero(choices.allowed([]).to_bool()), np.unique(tokens[:, 0]))
    assert choices.allowed(tokens[:50, :3]).to_bool()[np.arange(50), tokens[:50, 3]].all()


def test_a_pickle_keeps_the_answers_in_their_order():
    copy = pickle.loads(pickle.dumps(CHOICES))
    assert_array_equal(copy.score(model(4)).local, CHOICES.score(model(4)).local)


@pytest.mark.parametrize(
    ("sequences", "error", "message"),
    [
        ([], ValueError, "at least one answer"),
        ([[1], [2], [1]], ValueError, r"sequences\[2\] repeats sequences\[0\]"),
        ([[], [1], ()], ValueError, r"sequences\[2\] repeats sequences\[0\]"),
        ([[1], [2, 4]], ValueError, r"sequences\[1\] holds 4 at position 1, which is out of range"),
        ([[-1]], ValueError, r"sequences\[0\] holds -1"),
        ([[2**70]], ValueError, r"sequences\[0\].*out of range"),
        ([[1, 0, 2]], ValueError, r"sequences\[0\] holds the end token 0 at position 1"),
        (["yes"], TypeError, r"sequences\[0\] must be a list of token numbers.*'yes'"),
        ([1, 2], TypeError, r"sequences\[0\] must be a list"),
        ([[1.5]], TypeError, "1.5"),
        ([[True]], TypeError, "True"),
        ({(1,), (2,)}, TypeError, "sequences must be a list"),
    ],
)
def test_bad_answers_are_named(sequences, error, message):
    with pytest.raises(error, match=message):
        itv.Choices(sequences, 4, end=0)


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (np.zeros((4, 3)), r"shape \(4, 4 or more\).*returned the shape \(4, 3\)"),
        (np.zeros((1, 4)), r"returned the shape \(1, 4\)"),
        (np.zeros((4, 2, 4)), r"returned the shape \(4, 2, 4\)"),
        (np.diag([0, 0, 0, np.nan]), r"prefix \(1, 2\) hold NaN at token 3"),
        (np.diag([np.inf, 0, 0, 0]), r"prefix \(\) hold inf at token 0"),
    ],
)
def test_bad_logits_are_named(logits, message):
    with pytest.raises(ValueError, match=message):
        CHOICES.score(lambda _: logits)


@pytest.mark.parametrize("batch_size", [1, 64])
def test_probabilities_are_not_taken_for_logits(batch_size):
    def probs(prefixes):
        weights = np.exp(model(4)(prefixes))
        return weights / weights.sum(axis=1, keepdims=True)

    with pytest.raises(ValueError, match="return their logarithms"):
        CHOICES.score(probs, batch_size=batch_size)
    assert_allclose(CHOICES.score(lambda x: np.log(probs(x))).local, CHOICES.score(model(4)).local)
    assert CHOICES.score(lambda x: np.eye(4)[[3] * len(x)]).greedy == 2


def test_numbered_columns_are_read_by_their_numbers():
    found = CHOICES.score(lambda x: pd.DataFrame(model(4)(x))[[2, 0, 3, 1]])
    assert_array_equal(found.local, CHOICES.score(model(4)).local)
