"""`mask` and `mask_binary` replace the scores of forbidden labels."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import itvcore as itv
from itvcore import reference
from masking.oracle import INF, NAN, SHORT_AND_LONG, F, T, random_case
from support.arrays import (
    LAYOUTS,
    MASK_FORMATS,
    assert_same_bits,
    both_libraries,
    every_dtype,
    largest,
)


@every_dtype
@pytest.mark.parametrize("n_labels", SHORT_AND_LONG)
def test_allowed_scores_keep_every_bit(n_labels, dtype):
    _, allowed = random_case(0, (500, n_labels))
    noise = np.random.default_rng(0).bytes(allowed.size * dtype.itemsize)
    scores = np.frombuffer(noise, dtype).reshape(allowed.shape)
    assert_same_bits(itv.mask(scores, allowed), np.where(allowed, scores, dtype.type(-INF)))


@both_libraries
def test_nan_and_infinity_pass_through(library):
    scores = [[5, NAN, -INF], [0, -INF, INF]]
    assert_array_equal(library.mask(scores, [F, T, T]), [[-INF, NAN, -INF], [-INF, -INF, INF]])


@every_dtype
@pytest.mark.parametrize("n_labels", [3, 64, 300])
@pytest.mark.parametrize("form", ["bool", "bitmask_int32_spare_bits"])
@pytest.mark.parametrize("order", "CF")
def test_a_row_whose_allowed_scores_are_all_minus_infinity(order, form, n_labels, dtype):
    scores, allowed = random_case(4, (70, n_labels), dtype)
    scores = np.asarray(scores, order=order)
    # Only the last label keeps this row feasible.
    scores[5, :-1], allowed[5] = -INF, True
    for row in (69, 33):
        scores[row, allowed[row]] = -INF
        for out in (None, scores):
            with pytest.raises(itv.InfeasibleError, match=f"-inf in row {row}"):
                itv.mask(scores, MASK_FORMATS[form](allowed), out=out)
    allowed[50] = False
    expected = np.where(allowed, scores, dtype.type(-9))
    expected[[33, 69]] = -9
    for library in (itv, reference):
        with pytest.raises(itv.InfeasibleError, match="row 33"):
            library.mask(scores, MASK_FORMATS[form](allowed))
        found = library.mask(scores, MASK_FORMATS[form](allowed), fill=-9, infeasible="reject")
        assert_same_bits(found, expected)
    itv.mask(scores, MASK_FORMATS[form](allowed), fill=-9, infeasible="reject", out=scores)
    assert_same_bits(scores, expected)


@both_libraries
@every_dtype
@pytest.mark.parametrize("fill", [-32, 32])
def test_a_fill_that_would_put_a_forbidden_label_first(fill, dtype, library):
    scores, allowed = np.full((30, 7), fill + 1, dtype), np.tile(np.arange(7) > 0, (30, 1))
    # One score above the fill is enough, and NaN passes through.
    scores[2, :-1], scores[3] = fill - 1, -NAN
    assert_same_bits(library.mask(scores, allowed, fill=fill)[:, 1:], scores[:, 1:])
    for row, score in ((29, fill), (11, fill - 1)):
        scores[row, 1:] = score
        with pytest.raises(itv.InfeasibleError, match=f"row {row}"):
            library.mask(scores, allowed, fill=fill)
        with pytest.raises(itv.InfeasibleError, match=f"row {row}.*lower the fill"):
            itv.mask(scores, allowed, fill=fill, out=scores)
    assert scores[0, 0] == fill + 1
    for settings in ({"fill": 0}, {"fill": fill, "infeasible": "reject"}):
        expected = np.where(allowed, scores, dtype.type(settings["fill"]))
        assert_same_bits(library.mask(scores, allowed, **settings), expected)


@both_libraries
@every_dtype
def test_a_finite_fill_is_rounded_to_the_dtype(dtype, library):
    scores, allowed = random_case(1, (9, 20), dtype)
    allowed[4] = False
    for fill in (-1e4, -0.1, 0, -0.0, 7, np.float32(-3), -largest(dtype), largest(dtype)):
        actual = library.mask(scores, allowed, fill=fill, infeasible="reject")
        assert_same_bits(actual, np.where(allowed, scores, dtype.type(fill)))


@both_libraries
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        (np.float16, -65_520),
        (np.float16, 1e9),
        (ml_dtypes.bfloat16, -largest(np.float32)),
        (np.float32, -1e39),
        (np.float64, INF),
        (np.float64, NAN),
    ],
)
def test_a_fill_that_the_dtype_cannot_hold(dtype, fill, library):
    with pytest.raises(ValueError, match="fill"):
        library.mask(np.zeros(2, dtype), [T, T], fill=fill)


@pytest.mark.parametrize("function", [itv.mask, itv.mask_binary])
@pytest.mark.parametrize(
    "fill", ["low", None, 1j, [0.0, 1.0], -(10**400)], ids=lambda f: str(f)[:9]
)
def test_a_fill_that_is_not_a_float(fill, function):
    with pytest.raises((TypeError, ValueError), match="fill"):
        function([1.0, 2.0], [T, F], fill=fill)


@both_libraries
@pytest.mark.parametrize("fill", [-INF, -30.0])
def test_binary_cases(fill, library):
    allowed = [[T, T], [T, F], [F, T], [F, F]]
    masked = library.mask_binary([0.5, 0.5, -2, 1], allowed, fill=fill, infeasible="reject")
    assert_array_equal(masked, [0.5, fill, -fill, NAN])
    with pytest.raises(itv.InfeasibleError, match="row 3") as caught:
        library.mask_binary(0.5, allowed, fill=fill)
    assert caught.value.row == 3


@every_dtype
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_binary_dtypes_layouts_and_formats(layout, dtype):
    scores, _ = random_case(2, (3, 1, 7), dtype)
    _, allowed = random_case(3, (5, 7, 2))
    expected = reference.mask_binary(scores, allowed, fill=-9)
    for form in MASK_FORMATS.values():
        assert_same_bits(itv.mask_binary(layout(scores), form(allowed, layout), fill=-9), expected)


@both_libraries
def test_binary_shapes(library):
    assert_same_bits(library.mask_binary([1, 2, 3], None), np.array([1.0, 2, 3]))
    assert library.mask_binary(np.zeros((0, 4)), [F, F]).shape == (0, 4)
    assert library.mask_binary([2.0], [T, F]).tolist() == [-INF]
    single = library.mask_binary(2.0, [F, T])
    assert isinstance(single, np.float64)
    assert single == INF


@pytest.mark.parametrize(
    "allowed", [[T, T, F], [T], [[T, T]] * 2, [0, -INF], np.ma.array([T, T])], ids=str
)
def test_binary_bad_masks(allowed):
    with pytest.raises((TypeError, ValueError), match="allowed"):
        itv.mask_binary([1.0, 2.0, 3.0], allowed)


@both_libraries
@pytest.mark.parametrize("fill", [-1e39, INF, NAN, 9, 0, -0.0, -1e-60])
def test_binary_bad_fills(fill, library):
    with pytest.raises(ValueError, match="fill"):
        library.mask_binary(np.zeros(3, np.float32), [T, F], fill=fill)
