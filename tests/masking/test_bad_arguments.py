"""An argument of the wrong type, shape or value is refused, by name."""

import numpy as np
import pytest

import itvcore as itv
from masking.oracle import FUNCTIONS, INF, NAN, WITH_INFEASIBLE, T, every_function


@every_function
@pytest.mark.parametrize(
    "scores",
    [[T, T], [1j, 2j], ["1", "2"], [{}, 1.0], np.zeros(2, "M8[s]"), np.zeros(2, "V2")],
    ids=["bool", "complex", "text", "objects", "dates", "raw_bytes"],
)
def test_scores_that_are_not_real_numbers(scores, function):
    with pytest.raises(TypeError, match="scores"):
        function(scores, None)


@every_function
@pytest.mark.parametrize("scores", [1.0, [], [1.0], [[1.0], [2.0]], [[1, 2], [3]]], ids=str)
def test_scores_without_two_labels_a_row(scores, function):
    with pytest.raises(ValueError, match="scores"):
        function(scores, None)


@every_function
def test_too_many_labels(function):
    with pytest.raises(ValueError, match=r"scores.*(16,?777,?216|2\*\*24)"):
        function(np.broadcast_to(np.float32(0), 2**24 + 1), None)


@pytest.mark.parametrize("scores", [None, np.array([np.complex64(1j), 2], object)], ids=str)
def test_objects_that_numpy_would_turn_into_other_numbers(scores):
    with pytest.raises(TypeError, match="scores must hold real numbers"):
        itv.mask_binary(scores, [T, T])


def test_a_score_too_large_for_float64():
    with pytest.raises(ValueError, match="scores holds a number too large"):
        itv.predict([10**400, 1])


def test_a_masked_array_in_a_later_row():
    with pytest.raises(TypeError, match=r"scores is a numpy\.ma"):
        itv.predict([[1, 2], np.ma.array([1, 2], mask=[0, 1])])


def test_packing_names_the_row_that_is_no_mask():
    with pytest.raises(ValueError, match=r"allowed.*row 2"):
        itv.Bitmask.from_bool([[[0, 1], [1, 1]], [[0, 2], [3, 0]]])


def test_a_missing_score_counts_as_nan():
    assert itv.predict([None, 1.0], [0, 1]) == 1
    with pytest.raises(ValueError, match=r"scores.*NaN"):
        itv.predict([None, 1.0])


def test_the_largest_label_is_exact():
    scores = np.zeros(2**24, np.float16)
    scores[-1] = 1
    assert itv.predict(scores) == 2**24 - 1


@every_function
@pytest.mark.parametrize("shape", [(), (1,), (2,), (4,), (4, 1), (2, 3), (3, 4), (0, 3)], ids=str)
def test_masks_of_the_wrong_shape(shape, function):
    with pytest.raises(ValueError, match="allowed"):
        function(np.zeros((4, 3)), np.ones(shape, bool))


@every_function
@pytest.mark.parametrize("value", [2, -1, 256, 2**32, 0.5, 1e-300, NAN, INF])
def test_numbers_other_than_0_and_1_in_a_mask(value, function):
    for shape in [(3, 5), (3, 300), (9000, 10)]:
        allowed = np.ones(shape, type(value))
        allowed[-1, -1] = value
        with pytest.raises(ValueError, match="allowed"):
            function(np.zeros(shape), allowed)


@every_function
def test_bytes_other_than_0_and_1_are_true_only_as_booleans(function):
    with pytest.raises(ValueError, match="allowed"):
        function([1, 2, 3], np.array([0, 1, 2], np.uint8))


@every_function
@pytest.mark.parametrize(
    "allowed",
    [["1", "0"], [None, T], [1j, 1], {0, 1}, "10", [[T, T], [T]]],
    ids=["text", "none", "complex", "set", "string", "ragged"],
)
def test_masks_that_are_not_arrays_of_numbers(allowed, function):
    with pytest.raises((TypeError, ValueError), match="allowed"):
        function([1, 2], allowed)


@pytest.mark.parametrize("name", WITH_INFEASIBLE)
@pytest.mark.parametrize("infeasible", ["ignore", "", None, True])
def test_unknown_ways_to_treat_infeasible_rows(infeasible, name):
    with pytest.raises((TypeError, ValueError), match="infeasible"):
        FUNCTIONS[name]([1, 2], [T, T], infeasible=infeasible)


@pytest.mark.parametrize("k", [0, -1, 1.5, "2", None, 10**30])
def test_bad_k(k):
    with pytest.raises((TypeError, ValueError), match=r"\bk\b"):
        itv.top_k([1, 2], k=k)


@pytest.mark.parametrize(
    "temperature",
    [-1, INF, NAN, "hot", None, [1.0, 2.0], [[1], []], np.array("3"), np.complex64(1)],
    ids=str,
)
def test_bad_temperature(temperature):
    with pytest.raises((TypeError, ValueError), match="temperature"):
        itv.sample([1, 2], temperature=temperature)


@pytest.mark.parametrize("rng", [-1, 1.5, "seed", pytest.param(-(10**5000), id="long")])
def test_bad_rng(rng):
    with pytest.raises((TypeError, ValueError), match="rng"):
        itv.sample([1, 2], rng=rng)
