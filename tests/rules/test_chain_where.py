"""A chain over some of the positions is the chain over a sequence of those alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv
from itvcore import reference
from support.rules import chain_answers

BIO = itv.Chain.from_tags(["O", "B", "I"], "BIO")


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize(("n_positions", "dtype"), [(1, "f8"), (9, "f4"), (700, "f8")])
def test_every_method_gives_the_bits_of_the_shortened_sequences(n_positions, dtype, packs):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(19, n_positions, 3)).astype(dtype)
    scores[3] *= 1e30
    allowed, lengths = rng.random(scores.shape) < 0.999, rng.integers(n_positions + 1, size=19)
    allowed[5], allowed[6, :, 0], lengths[:7] = False, False, n_positions
    where = rng.random((19, n_positions)) < np.linspace(0, 1, 19)[:, None]
    counts = where & (np.arange(n_positions) < lengths[:, None])
    scores[~counts] = np.nan
    front = np.arange(n_positions) < counts.sum(axis=1)[:, None]
    short, short_mask = np.zeros_like(scores), np.ones_like(allowed)
    short[front], short_mask[front] = scores[counts], allowed[counts]

    mask = itv.Bitmask.from_bool(allowed) if packs else allowed
    found = chain_answers(BIO, scores, mask, lengths=lengths, where=where, infeasible="reject")
    expected = chain_answers(BIO, short, short_mask, lengths=front.sum(1), infeasible="reject")
    for result, shortened in zip(found, expected, strict=True):
        if result.ndim == 1:
            assert_array_equal(result, shortened)
        else:
            assert_array_equal(result[counts], shortened[front])
            assert (result[~counts] == (-1 if result.ndim == 2 else 0)).all()
    assert_array_equal(
        BIO.check(found.sample, lengths=lengths, where=where), found.log_prob > -np.inf
    )


@pytest.mark.parametrize("shape", [(6,), (4, 6), (4, 1), (2, 1, 6), ()])
def test_it_broadcasts_as_in_the_reference(shape):
    rng = np.random.default_rng(1)
    scores, where = rng.normal(size=(4, 6, 3)), (rng.random(shape) < 0.7).astype(int)
    slow = reference.Chain.from_tags(BIO.tags, "BIO")
    for method in ("predict", "marginals", "log_prob_allowed", "loss_and_grad"):
        found, expected = (getattr(x, method)(scores, where=where) for x in (BIO, slow))
        if method == "loss_and_grad":
            found, expected = found[1], expected[1]
        assert_allclose(found, expected, atol=1e-14, strict=True)
    assert BIO.check(slow.sample(scores, where=where, rng=0), where=where).all()


def test_flags_that_fit_both_the_positions_and_the_sequences_are_refused():
    scores, flags = np.zeros((2, 2, 3)), np.array([True, False])
    for method, given in ((BIO.predict, scores), (BIO.spans, scores[..., 0])):
        with pytest.raises(ValueError, match=r"\(1, 2\) for positions, or \(2, 1\) for whole"):
            method(given, where=flags)
    assert BIO.predict(scores, where=flags.reshape(1, 2)).tolist() == [[0, -1], [0, -1]]
    assert BIO.predict(scores, where=flags.reshape(2, 1)).tolist() == [[0, 0], [-1, -1]]


def test_a_skipped_position_neither_breaks_a_span_nor_begins_one():
    assert BIO.check([[1, 0, 2], [0, 1, 2]], where=[True, False, True]).tolist() == [True, False]


def test_named_positions_are_matched():
    scores = pd.DataFrame([[1, 0, 0], [0, 9, 0], [0, 0, 5]], ["a", "b", "c"], BIO.tags)
    where = pd.Series({"b": False, "c": True, "a": True})
    assert BIO.predict(scores, where=where).tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ([True, True], r"where must have the shape \(\.\.\., T\), with T = 4"),
        ([0, 1, -100, 1], "where holds -100"),
        (np.ones((3, 4), bool), r"where has \(3,\)"),
        ([False, True, False, True], "row 1, at position 3, tag 2"),
    ],
)
def test_errors_name_the_cause_and_count_all_positions(where, message):
    scores = np.zeros((2, 4, 3))
    scores[1, 2:, 2] = np.nan
    with pytest.raises(ValueError, match=message):
        BIO.marginals(scores, where=where)
