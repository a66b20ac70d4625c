"""Chain's shapes, padding, pickles and bad input."""

import pickle

import numpy as np
import pytest

import itvcore as itv
from support.arrays import (
    FLOAT_DTYPES,
    LAYOUTS,
    assert_all_same_bits,
    assert_same_bits,
    result_dtype,
    threads,
)
from support.rules import chain_answers, tag_names

CHAIN = itv.Chain.from_tags(tag_names(2), "BIO")
METHODS = ["predict", "log_prob_allowed", "marginals", "sample", "loss_and_grad"]


def random_batch(n_rows=19, n_positions=70):
    """Flat, steep and nearly certain sequences, their masks and their lengths."""
    rng = np.random.default_rng(0)
    scores = rng.choice([1, 10, 1000], (n_rows, 1, 1)) * rng.normal(size=(n_rows, n_positions, 5))
    scores[::4, :, 0] += 30
    allowed = rng.random(scores.shape) < 0.8
    allowed[..., 0] = True
    return scores, allowed, rng.integers(n_positions + 1, size=n_rows)


def test_padding_may_hold_anything():
    scores, allowed, lengths = random_batch()
    padding = (np.arange(70) >= lengths[:, None])[..., None]
    spoilt = np.where(padding, [np.nan, np.inf, -np.inf, 0, 1e308], scores)
    found = chain_answers(CHAIN, spoilt, np.where(padding, np.nan, allowed), lengths=lengths)
    assert_all_same_bits(found, chain_answers(CHAIN, scores, allowed, lengths=lengths))
    assert not (found.marginals * padding).any()
    assert not (found.nll_grads * padding).any()
    assert ((found.prediction == -1) == padding[..., 0]).all()
    assert CHAIN.check([found.prediction, found.sample], lengths=lengths).all()


def test_a_sequence_does_not_depend_on_its_neighbours():
    scores, allowed, lengths = random_batch()
    together = chain_answers(CHAIN, scores, allowed, lengths=lengths)
    for row, n in enumerate(lengths):
        alone = chain_answers(CHAIN, scores[row, :n], allowed[row, :n])
        expected = together._make(x[row, :n] if x.ndim > 1 else x[row] for x in together)
        assert_all_same_bits(alone, expected._replace(sample=alone.sample))
    scores[::2], lengths[::2] = 0, 3
    drawn = CHAIN.sample(scores, allowed, lengths=lengths, rng=0)
    assert_same_bits(drawn[1::2], together.sample[1::2])


def test_threads_change_nothing():
    scores, allowed, lengths = random_batch(700)
    with threads(1):
        expected = chain_answers(CHAIN, scores, allowed, lengths=lengths)
    with threads(3):
        assert_all_same_bits(chain_answers(CHAIN, scores, allowed, lengths=lengths), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout):
    scores, allowed, _ = random_batch()
    found = chain_answers(CHAIN, LAYOUTS[layout](scores), itv.Bitmask.from_bool(allowed))
    assert_all_same_bits(found, chain_answers(CHAIN, scores, allowed))


@pytest.mark.parametrize("dtype", [*FLOAT_DTYPES.values(), np.dtype(np.int16)], ids=str)
def test_results_are_float64_rounded_once(dtype):
    scores = random_batch()[0].astype(dtype)
    exact = chain_answers(CHAIN, scores.astype(np.float64))
    rounded = {
        name: getattr(exact, name).astype(result_dtype(dtype))
        for name in ("log_prob", "marginals", "nll_grads")
    }
    assert_all_same_bits(chain_answers(CHAIN, scores), exact._replace(**rounded))


@pytest.mark.parametrize("mask_shape", [(5,), (4, 5), (3, 1, 5), (2, 1, 4, 5)])
def test_masks_and_lengths_broadcast(mask_shape):
    scores, allowed, _ = random_batch(30, 4)
    scores, allowed, lengths = scores[:3], np.resize(allowed, mask_shape), [[2], [4]]
    in_full = [np.broadcast_to(x, (2, 3, 4, 5)).copy() for x in (scores, allowed)]
    expected = chain_answers(CHAIN, *in_full, lengths=[[2] * 3, [4] * 3])
    assert_all_same_bits(chain_answers(CHAIN, scores, allowed, lengths=lengths), expected)


@pytest.mark.parametrize("shape", [(0,), (0, 4), (3, 0), (2, 0, 4)])
def test_empty_shapes(shape):
    found = chain_answers(CHAIN, np.zeros((*shape, 5)))
    assert found.prediction.shape == found.sample.shape == shape
    assert found.marginals.shape == found.nll_grads.shape == (*shape, 5)
    assert np.array_equal(found.log_prob, np.zeros(shape[:-1]))
    assert np.array_equal(CHAIN.check(found.prediction), np.ones(shape[:-1]))


def test_columns_are_matched_to_the_tags_by_name():
    pandas = pytest.importorskip("pandas")
    scores, allowed, _ = random_batch(1)
    frames = [pandas.DataFrame(x[0], columns=CHAIN.tags).iloc[:, ::-1] for x in (scores, allowed)]
    assert_all_same_bits(chain_answers(CHAIN, *frames), chain_answers(CHAIN, scores[0], allowed[0]))


@pytest.mark.parametrize("method", METHODS)
def test_the_first_sequence_without_a_path_is_named(method):
    scores, allowed = np.zeros((30, 3, 5)), np.ones((30, 3, 5), dtype=bool)
    allowed[21, 0], scores[27, 1] = [0, 0, 1, 0, 0], -np.inf
    with pytest.raises(itv.InfeasibleError, match="row 21 has no valid path") as caught:
        getattr(CHAIN, method)(scores, allowed)
    assert caught.value.row == 21
    tags = CHAIN.predict(scores, allowed, infeasible="reject")
    assert np.flatnonzero(~CHAIN.check(tags)).tolist() == [21, 27]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("method", METHODS)
def test_the_first_bad_score_is_named(method, bad):
    scores = np.zeros((30, 200, 5))
    scores[[10, 10, 11], [7, 150, 199], 2] = bad
    with pytest.raises(ValueError, match=r"scores holds (NaN|inf) in row 10, at position 7, tag 2"):
        getattr(CHAIN, method)(scores)


ZEROS = np.zeros((2, 3, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: itv.Chain(np.ones((2, 3))), r"shape \(K, K\)"),
        (lambda: itv.Chain(np.broadcast_to(True, (10**5, 10**5))), "1 to 4,096 tags"),
        (lambda: itv.Chain([[0, -np.inf], [0, 0]]), "transitions holds -inf"),
        (lambda: itv.Chain(np.eye(2), end=[0]), r"end must have the shape \(2,\)"),
        (lambda: CHAIN.predict(np.zeros(5)), r"shape \(\.\.\., T, 5\)"),
        (lambda: CHAIN.predict(ZEROS, np.ones((2, 5))), "rows don't line up"),
        (lambda: CHAIN.predict(ZEROS, np.full(5, 2)), "allowed holds 2"),
        (lambda: CHAIN.predict(ZEROS, lengths=[3, 4]), "lengths holds 4 in row 1"),
        (lambda: CHAIN.predict(ZEROS, lengths=[-1, 3]), "lengths holds -1 in row 0"),
        (lambda: CHAIN.predict(ZEROS, lengths=[1.5, np.nan]), "lengths holds 1.5"),
        (lambda: CHAIN.predict(ZEROS, lengths=[1, 1, 1]), r"lengths has \(3,\)"),
        (lambda: CHAIN.predict(ZEROS, infeasible="skip"), "infeasible must be"),
        (lambda: CHAIN.loss_and_grad(ZEROS, loss="libra"), "must be 'nll' for a Chain"),
        (lambda: CHAIN.check([[0, 0], [0, 5]]), "tags holds 5 in row 1, at position 1"),
        (lambda: CHAIN.check([0, -1]), "tags holds -1 .* pass lengths"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("chain", [CHAIN, itv.Chain(np.tri(5), end=[1, 1, 0, 1, 0])])
def test_a_chain_pickles(chain):
    copy, scores = pickle.loads(pickle.dumps(chain)), random_batch()[0]
    assert (copy.tags, repr(copy)) == (chain.tags, repr(chain))
    assert_all_same_bits(chain_answers(copy, scores), chain_answers(chain, scores))


@pytest.mark.parametrize(
    "change", [{"tags": ["O"]}, {"start": []}, {"end": [1]}, {"transitions": bytes([2] * 25)}]
)
def test_a_damaged_pickle_is_refused(change):
    with pytest.raises(ValueError, match="pickled Chain is damaged"):
        itv.Chain.__new__(itv.Chain).__setstate__({**CHAIN.__getstate__(), **change})
