"""`predict` and `top_k`: order, ties and padding."""

import numpy as np
import pytest

import itvcore as itv
from itvcore import reference
from masking.oracle import INF, F, T, best_labels, random_case
from support.arrays import FLOAT_DTYPES, assert_same_bits


@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values(), ids=FLOAT_DTYPES)
@pytest.mark.parametrize("n_labels", [2, 5, 33, 128, 129, 300])
def test_ties_go_to_the_first_label_for_every_k(n_labels, dtype):
    _, allowed = random_case(0, (19, n_labels))
    values = [-INF, -1, -0.0, 0.0, 1]
    scores = np.random.default_rng(0).choice(values, allowed.shape).astype(dtype)
    scores[::2] = np.minimum(scores[::2], scores[1])
    ranking = best_labels(np.where(allowed, scores.astype(float), -INF), n_labels + 3)
    for library in (itv, reference):
        assert_same_bits(library.predict(scores, allowed, infeasible="reject"), ranking[:, 0])
        for k in (1, 2, 5, n_labels - 1, n_labels, n_labels + 3):
            assert_same_bits(
                library.top_k(scores, allowed, k=k, infeasible="reject"), ranking[:, :k]
            )


@pytest.mark.parametrize("n_labels", [2, 129])
def test_zeros_of_either_sign_are_tied(n_labels):
    scores = np.full((2, n_labels), -1.0)
    scores[:, 0], scores[:, -1] = [-0.0, 0.0], [0.0, -0.0]
    assert itv.predict(scores).tolist() == [0, 0]
    assert itv.top_k(scores, k=2).tolist() == [[0, n_labels - 1]] * 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [17, 128, 129, 211])
def test_a_lead_of_one_ulp_is_found_at_every_position(n_labels, dtype):
    scores = np.ones((n_labels, n_labels), dtype)
    np.fill_diagonal(scores, np.nextafter(dtype(1), dtype(2)))
    assert_same_bits(itv.predict(scores), np.arange(n_labels))
    assert_same_bits(itv.top_k(scores, k=1)[:, 0], np.arange(n_labels))


@pytest.mark.parametrize("k", [1, 50, 20_000, 50_000])
@pytest.mark.parametrize("order", ["rising", "falling", "equal", "shuffled"])
def test_long_rows_in_any_order(order, k):
    rising = np.arange(50_000, dtype=np.float32) // 3
    scores = {
        "rising": rising,
        "falling": -rising,
        "equal": 0 * rising,
        "shuffled": np.random.default_rng(1).permutation(rising),
    }[order]
    _, allowed = random_case(1, scores.shape)
    assert_same_bits(itv.top_k(scores, allowed, k=k), reference.top_k(scores, allowed, k=k))


def test_padding_replaces_forbidden_and_impossible_labels():
    labels = itv.top_k([1, -INF, 3, 2], [T, T, F, T], k=np.int64(5))
    assert labels.tolist() == [3, 0, -1, -1, -1]
