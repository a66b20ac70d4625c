"""A row's results depend on nothing but the row: not its neighbours or its storage."""

import numpy as np
import pytest

import itvcore as itv
from support.arrays import FLOAT_DTYPES, LAYOUTS, MASK_FORMATS, assert_same_bits, threads
from support.losses import Rows, extreme_rows, is_binary, random_rows, results

pytestmark = pytest.mark.numerics

ONE_OF_EACH_FAMILY = ["cross_entropy", "one_vs_rest:hinge", "pairwise:sigmoid", "binary:logistic"]


def assert_same_results(actual, expected, index=...):
    for name in expected:
        assert_same_bits(actual[name], expected[name][index])


@pytest.mark.parametrize("fill", [-np.inf, -10.0])
@pytest.mark.parametrize("k", [3, 129])
@pytest.mark.parametrize("loss", itv.LOSSES)
def test_neighbours_do_not_matter(loss, k, fill):
    rows = random_rows(19, 2 if is_binary(loss) else k)
    # A neighbour with a wide spread must not send the others down another path.
    rows.scores[::5] *= 1000
    rows = rows.above(fill)
    together = results(itv, rows, loss, fill)
    shuffled = np.random.default_rng(0).permutation(19)
    for index in (shuffled, slice(1, 5), slice(3, 12), *range(0, 19, 1 if k == 3 else 6)):
        assert_same_results(results(itv, rows[index], loss, fill), together, index)


@pytest.mark.parametrize("loss", [loss for loss in itv.LOSSES if not is_binary(loss)])
def test_extreme_neighbours_do_not_matter(loss):
    rows = extreme_rows(3)
    shuffled = np.random.default_rng(0).permutation(len(rows.scores))
    together = results(itv, rows, loss, -np.inf)
    assert_same_results(results(itv, rows[shuffled], loss, -np.inf), together, shuffled)


@pytest.mark.parametrize("loss", ONE_OF_EACH_FAMILY)
def test_threads_and_tiles_do_not_matter(loss):
    rows = random_rows(101, 2 if is_binary(loss) else 5)
    repeated = np.arange(60_003) % 101
    once = results(itv, rows, loss, -np.inf)
    for count in (1, 3):
        with threads(count):
            assert_same_results(results(itv, rows[repeated], loss, -np.inf), once, repeated)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("loss", ONE_OF_EACH_FAMILY)
def test_memory_layout_does_not_matter(loss, layout):
    for k in [2] if is_binary(loss) else [5, 129]:
        rows = random_rows(11, k)
        stored = Rows(layout(rows.scores), layout(rows.probs), layout(rows.allowed))
        labels = layout(rows.probs.argmin(axis=1))
        expected = results(itv, rows, loss, -np.inf)
        assert_same_results(results(itv, stored, loss, -np.inf, labels), expected)


@pytest.mark.parametrize("mask_format", MASK_FORMATS.values(), ids=MASK_FORMATS)
@pytest.mark.parametrize("k", [2, 37, 129])
def test_mask_format_does_not_matter(k, mask_format):
    rows, loss = random_rows(11, k), "binary:sigmoid" if k == 2 else "margin:sigmoid"
    stored = Rows(rows.scores, rows.probs, mask_format(rows.allowed, LAYOUTS["every_second_row"]))
    assert_same_results(results(itv, stored, loss, -np.inf), results(itv, rows, loss, -np.inf))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values(), ids=FLOAT_DTYPES)
@pytest.mark.parametrize("k", [3, 4, 10, 129, 144])
@pytest.mark.parametrize("fill", [-np.inf, -1e9])
def test_narrow_floats_are_computed_in_float64(k, dtype, fill):
    rows = random_rows(43, k)
    narrow = Rows(rows.scores.astype(dtype), rows.probs.astype(np.float32), rows.allowed)
    wide = Rows(narrow.scores.astype(float), narrow.probs.astype(float), rows.allowed).above(fill)
    kept = np.isfinite(rows.scores).all(axis=1) | (fill == -np.inf)
    expected = results(itv, wide, "cross_entropy", fill)
    assert_same_results(results(itv, narrow[kept], "cross_entropy", fill), expected, kept)
