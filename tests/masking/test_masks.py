"""`allow`, `forbid` and `Bitmask`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import itvcore as itv
from masking.oracle import FUNCTIONS, F, T, random_case
from support.arrays import LAYOUTS, MASK_FORMATS, assert_same_bits, odd_bytes, pack_words


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, 2], [T, F, T]),
        ([2, 2, 0, 0], [T, F, T]),
        ([], [F, F, F]),
        ((1,), [F, T, F]),
        (range(2), [T, T, F]),
        ({0, 2}, [T, F, T]),
        (np.array([2], np.uint8), [F, F, T]),
        ([[0, 2], [1], []], [[T, F, T], [F, T, F], [F, F, F]]),
        ([[0], [1]], [[T, F, F], [F, T, F]]),
        ([[], []], [[F, F, F], [F, F, F]]),
        ([{0, 1}, range(2, 3), np.array([1])], [[T, T, F], [F, F, T], [F, T, F]]),
        ([np.array([1], np.uint64), [2]], [[F, T, F], [F, F, T]]),
        (np.array([[0, 1], [2, 2]]), [[T, T, F], [F, F, T]]),
    ],
    ids=str,
)
def test_allow_and_forbid(labels, expected):
    assert_same_bits(itv.allow(labels, 3), np.array(expected))
    assert_same_bits(itv.forbid(labels, 3), ~np.array(expected))


def test_allow_inverts_flatnonzero():
    _, allowed = random_case(0, (200, 70), p_allow=0.05)
    assert_same_bits(itv.allow([np.flatnonzero(row) for row in allowed], 70), allowed)


def test_a_column_of_lists():
    pd = pytest.importorskip("pandas")
    column = pd.Series([[0, 2], [1]], index=[7, 3])
    assert itv.allow(column, 3).tolist() == [[T, F, T], [F, T, F]]


@pytest.mark.parametrize("function", [itv.allow, itv.forbid])
@pytest.mark.parametrize(
    "labels",
    [[3], [-2], [2**70], [0.5], [T, F, T], ["a"], "01", [0, [1]], [None], None, np.ma.array([0])],
    ids=str,
)
def test_bad_labels(labels, function):
    with pytest.raises((TypeError, ValueError), match="labels"):
        function(labels, 3)


def test_a_masked_array_as_one_row_of_labels():
    with pytest.raises(TypeError, match=r"labels.*numpy\.ma"):
        itv.allow([[0], np.ma.array([1, 2], mask=[F, T])], 3)


@pytest.mark.parametrize("labels", [[[0], [1], [0, 3]], np.array([[0], [1], [-2]])], ids=str)
def test_a_bad_label_names_its_row(labels):
    with pytest.raises(ValueError, match=r"row 2\b"):
        itv.allow(labels, 3)


@pytest.mark.parametrize("n_classes", [0, -1, 2.5, "3", None, 10**30])
def test_bad_class_counts(n_classes):
    for function in (itv.allow, itv.forbid, itv.Bitmask):
        with pytest.raises((TypeError, ValueError), match="n_classes"):
            function(np.zeros(1, np.int32), n_classes)


def test_the_bit_order():
    words = np.array([1 | -(2**31), 0b110], np.int32)
    assert np.flatnonzero(itv.Bitmask(words, 64).to_bool()).tolist() == [0, 31, 33, 34]
    assert np.flatnonzero(itv.Bitmask(words, 34).to_bool()).tolist() == [0, 31, 33]


@pytest.mark.parametrize("n_labels", [2, 7, 8, 31, 32, 33, 64, 65, 1000])
@pytest.mark.parametrize("leading", [(), (0,), (3, 4)], ids=str)
def test_packing_and_unpacking(leading, n_labels):
    _, allowed = random_case(1, (*leading, n_labels))
    words = pack_words(allowed)
    for layout in LAYOUTS.values():
        for given in (allowed, odd_bytes(allowed), allowed.astype(np.float32)):
            assert_array_equal(itv.Bitmask.from_bool(layout(given)).words.view(np.uint32), words)
        assert_same_bits(MASK_FORMATS["bitmask_spare_words"](allowed, layout).to_bool(), allowed)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
@pytest.mark.parametrize("layout", ["contiguous", "every_second_row", "fortran"])
def test_refilled_words_are_seen(layout, dtype):
    words = LAYOUTS[layout](np.ones((2, 2), dtype))
    bitmask = itv.Bitmask(words, 40)
    assert np.shares_memory(bitmask.words, words)
    assert itv.predict(np.zeros(40), bitmask).tolist() == [0, 0]
    words[1] = [0, 4]
    assert itv.predict(np.zeros(40), bitmask).tolist() == [0, 34]


def test_a_tensor_of_words_is_wrapped_without_a_copy():
    torch = pytest.importorskip("torch")
    words = torch.ones((1, 1), dtype=torch.int32)
    bitmask = itv.Bitmask(words, 5)
    words[0, 0] = 8
    assert itv.predict(np.zeros(5), bitmask).tolist() == [3]


@pytest.mark.parametrize("n_labels", [40, 300])
def test_spare_bits_do_not_make_a_row_feasible(n_labels):
    bitmask = MASK_FORMATS["bitmask_spare_words"](np.zeros(n_labels - 3, bool))
    for function in (itv.mask, itv.predict):
        with pytest.raises(itv.InfeasibleError):
            function(np.zeros(n_labels), bitmask)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_words_of_another_dtype(dtype):
    with pytest.raises(TypeError, match=r"words.*int32"):
        itv.Bitmask(np.ones(8, dtype), 8)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (5, 1)], ids=str)
def test_too_few_words(shape):
    with pytest.raises(ValueError, match="words"):
        itv.Bitmask(np.ones(shape, np.int32), 33)


@pytest.mark.parametrize("allowed", [[0, -np.inf], [0, 2], T, np.ma.array([T, T])], ids=str)
def test_from_bool_refuses_what_is_not_a_mask(allowed):
    with pytest.raises((TypeError, ValueError), match="allowed"):
        itv.Bitmask.from_bool(allowed)


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_bitmask_that_does_not_fit_the_scores(function):
    with pytest.raises(ValueError, match=r"allowed.*40.*39"):
        function(np.zeros(39), itv.Bitmask(np.ones(2, np.int32), 40))
    with pytest.raises(ValueError, match="allowed"):
        function(np.zeros((3, 40)), itv.Bitmask(np.ones((2, 2), np.int32), 40))


def test_pickling():
    _, allowed = random_case(2, (3, 40))
    assert_same_bits(pickle.loads(pickle.dumps(itv.Bitmask.from_bool(allowed))).to_bool(), allowed)


def test_the_padding_of_top_k_is_ignored():
    best = itv.top_k(
        [[3, 2, 1], [3, 2, 1], [3, 2, 1]],
        [[T, T, T], [F, T, F], [F, F, F]],
        k=2,
        infeasible="reject",
    )
    assert itv.allow(best, 3).tolist() == [[T, T, F], [F, T, F], [F, F, F]]
    assert itv.forbid(best.tolist(), 3).tolist() == [[F, F, T], [T, F, T], [T, T, T]]


@pytest.mark.parametrize("nest", [lambda x: [[x]], lambda x: ([[1, 2]], (x,)), lambda x: [[[x]]]])
def test_a_masked_array_is_refused_at_any_depth(nest):
    with pytest.raises(TypeError, match=r"numpy\.ma"):
        itv.predict(nest(np.ma.array([1, 2], mask=[F, T])))
