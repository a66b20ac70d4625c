"""`out=` takes the result in any layout, in place too, or is refused untouched."""

import numpy as np
import pytest

import itvcore as itv
from masking.oracle import FUNCTIONS, NAN, SHORT_AND_LONG, WITH_OUT, random_case
from support.arrays import (
    FLOAT_DTYPES,
    LAYOUTS,
    MASK_FORMATS,
    WRITABLE_LAYOUTS,
    assert_same_bits,
    every_dtype,
    threads,
)

with_out = pytest.mark.parametrize("function", [FUNCTIONS[n] for n in WITH_OUT], ids=WITH_OUT)
every_layout = pytest.mark.parametrize("layout", WRITABLE_LAYOUTS.values(), ids=WRITABLE_LAYOUTS)


def assert_refused(function, scores, allowed, out):
    before = np.array(out)
    with pytest.raises((TypeError, ValueError), match=r"\bout\b"):
        function(scores, allowed, out=out)
    assert_same_bits(out, before)


@with_out
@every_dtype
@every_layout
def test_out_in_any_layout_and_in_place(layout, dtype, function):
    for n_labels in SHORT_AND_LONG:
        scores, allowed = random_case(0, (3, 7, n_labels), dtype)
        expected = function(scores, allowed)
        out = layout(np.full_like(expected, NAN))
        assert function(scores, allowed, out=out) is out
        assert_same_bits(out, expected)
        if expected.dtype == dtype:
            held = layout(scores)
            assert function(held, allowed, out=held) is held
            assert_same_bits(held, expected)


@with_out
@pytest.mark.parametrize("shape", [(50_001, 10), (5, 128_256)], ids=str)
@pytest.mark.parametrize("layout", ["contiguous", "fortran", "padded_rows"])
def test_in_place_on_several_threads(layout, shape, function):
    scores, allowed = random_case(1, shape)
    held = LAYOUTS[layout](scores)
    with threads(3):
        function(held, itv.Bitmask.from_bool(allowed), out=held)
    assert_same_bits(held, function(scores, allowed))


@with_out
@pytest.mark.parametrize("n_labels", [5, 17, 131])
@pytest.mark.parametrize("where", [np.s_[1:-1, :], np.s_[:, 1:-1], np.s_[::2, ::2]], ids=str)
def test_nothing_beside_out_is_written(where, n_labels, function):
    frame = np.full((21, n_labels), 7, np.float32)
    scores, allowed = random_case(2, frame[where].shape)
    expected = frame.copy()
    expected[where] = function(scores, allowed)
    function(scores, allowed, out=frame[where])
    assert_same_bits(frame, expected)


@with_out
def test_another_view_of_the_same_elements_is_in_place(function):
    batch, allowed = random_case(3, (4, 6, 5))
    expected = function(batch[:, -1:], allowed[:, -1:])
    function(batch[:, -1:], allowed[:, -1:], out=batch[:, -1][:, None])
    assert_same_bits(batch[:, -1:], expected)


@with_out
@pytest.mark.parametrize("halves", [(np.s_[::2], np.s_[1::2]), (np.s_[:, :5], np.s_[:, 5:])])
def test_interleaved_arrays_do_not_overlap(halves, function):
    both, _ = random_case(4, (8, 10))
    scores, out = both[halves[0]], both[halves[1]]
    expected = function(scores, None)
    assert_same_bits(function(scores, None, out=out), expected)


@with_out
def test_out_has_the_broadcast_shape(function):
    scores, allowed = random_case(5, (4, 5))
    out = np.empty_like(scores)
    assert_same_bits(function(scores[0], allowed, out=out), function(scores[0], allowed))
    row = scores[0].copy()
    assert_refused(function, row, allowed, row)


@with_out
@pytest.mark.parametrize("n_labels", SHORT_AND_LONG)
def test_in_place_in_the_other_byte_order(n_labels, function):
    scores, allowed = random_case(5, (19, n_labels))
    held = LAYOUTS["byte_swapped"](scores)
    function(held, allowed, out=held)
    assert_same_bits(held.astype(np.float32), function(scores, allowed))


@with_out
def test_out_with_zero_rows(function):
    out = np.empty((0, 3))
    assert function(out, None, out=out) is out


@with_out
def test_in_place_in_a_file(function, tmp_path):
    scores, allowed = random_case(6, (9, 5))
    np.save(tmp_path / "scores.npy", scores)
    mapped = np.load(tmp_path / "scores.npy", mmap_mode="r+")
    assert function(mapped, allowed, out=mapped) is mapped
    mapped.flush()
    assert_same_bits(np.load(tmp_path / "scores.npy"), function(scores, allowed))


BAD_OUTS = {
    "read_only": LAYOUTS["read_only"],
    "read_only_map": LAYOUTS["memory_mapped"],
    "too_few_rows": lambda out: out[:3],
    "transposed": lambda out: out.T.copy(),
    "flat": np.ravel,
    "extra_axis": lambda out: out[None],
    "float64": lambda out: out.astype(np.float64),
    "float16": lambda out: out.astype(np.float16),
    "int32": lambda out: out.astype(np.int32),
    "list": lambda out: out.tolist(),
    "masked_array": np.ma.array,
    "repeated_row": lambda out: np.lib.stride_tricks.as_strided(out, strides=(0, 4)),
    "overlapping_rows": lambda out: np.lib.stride_tricks.as_strided(out, strides=(8, 4)),
}


@with_out
@pytest.mark.parametrize("spoil", BAD_OUTS.values(), ids=BAD_OUTS)
def test_an_unfit_out_is_refused(spoil, function):
    scores, allowed = random_case(7, (4, 5))
    assert_refused(function, scores, allowed, spoil(np.full((4, 5), 7, np.float32)))


@pytest.mark.parametrize("function", [itv.softmax, itv.log_softmax])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_scores_cannot_take_a_float32_result(dtype, function):
    scores, allowed = random_case(8, (4, 5), FLOAT_DTYPES[dtype])
    assert_refused(function, scores, allowed, scores)


OVERLAPS = {
    "shifted_row": lambda a: (a[:-1], a[1:]),
    "shifted_column": lambda a: (a[:, 1:], a[:, :-1]),
    "reversed": lambda a: (a, a[::-1]),
    "transposed": lambda a: (a, a.T),
    "broadcast_row": lambda a: (np.broadcast_to(a[0], a.shape), a),
    "same_start": lambda a: (a[:3], a[::2]),
    "one_element": lambda a: (a.ravel()[:6], a.ravel()[5:11]),
    "other_byte_order": lambda a: (a.view(a.dtype.newbyteorder()), a),
}


@with_out
@pytest.mark.parametrize("split", OVERLAPS.values(), ids=OVERLAPS)
def test_partial_overlap_with_the_scores_is_refused(split, function):
    scores, out = split(np.arange(36, dtype=np.float32).reshape(6, 6))
    assert_refused(function, scores, None, out)


@with_out
def test_integer_scores_cannot_be_overwritten_through_a_float_view(function):
    scores = np.arange(12).reshape(3, 4)
    assert_refused(function, scores, None, scores)
    assert_refused(function, scores, None, scores.view(np.float64))


@with_out
def test_overlap_with_the_mask_is_refused(function):
    scores, out = np.zeros((4, 5), np.float32), np.ones((4, 5), np.float32)
    assert_refused(function, scores, out.view(bool)[:, 3::4], out)
    assert_refused(function, scores, itv.Bitmask(out.view(np.int32)[:, :1], 5), out)
    assert_refused(function, scores, out[0], out)


@pytest.mark.parametrize("form", ["bool", "float32", "bitmask_int32_spare_bits"])
@pytest.mark.parametrize("shape", [(50_000, 10), (500, 1000)], ids=str)
def test_mask_has_written_nothing_when_it_raises(shape, form):
    scores, allowed = random_case(9, shape)
    before = scores.copy()
    with pytest.raises(ValueError, match="fill"):
        itv.mask(scores, MASK_FORMATS[form](allowed), fill=-1e39, out=scores)
    late_two = allowed.astype(np.int8)
    late_two[-1, -1] = 2
    with pytest.raises(ValueError, match="allowed"):
        itv.mask(scores, late_two, out=scores)
    allowed[-1] = False
    with pytest.raises(itv.InfeasibleError):
        itv.mask(scores, MASK_FORMATS[form](allowed), out=scores)
    assert_same_bits(scores, before)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_labels", [2, 3, 10, 16, 19, 32])
def test_mask_in_place_finds_a_short_row_at_the_fill_wherever_it_is(n_labels, dtype):
    scores, allowed = random_case(9, (70, n_labels), dtype)
    for row in range(len(scores)):
        spoilt = scores.copy()
        spoilt[row, allowed[row]] = -50
        before = spoilt.copy()
        with pytest.raises(itv.InfeasibleError, match=f"row {row},"):
            itv.mask(spoilt, allowed, fill=-50, out=spoilt)
        assert_same_bits(spoilt, before)


@pytest.mark.parametrize("function", [itv.softmax, itv.log_softmax, itv.learn.loss_and_grad])
@pytest.mark.parametrize("shape", [(5000, 10), (50, 1000), (1, 1000)], ids=str)
@pytest.mark.parametrize("fault", ["empty", "impossible", "nan", "two"])
def test_scores_that_would_be_overwritten_survive_an_error(fault, shape, function):
    scores, allowed = random_case(9, shape)
    allowed = allowed.astype(np.int8)
    if fault in ("empty", "two"):
        allowed[-1] = 2 * (fault == "two")
    else:
        scores[-1] = NAN if fault == "nan" else -np.inf
    before = scores.copy()
    with pytest.raises(ValueError, match=f"row {shape[0] - 1}"):
        function(scores, allowed, out=scores[...])
    assert_same_bits(scores, before)
