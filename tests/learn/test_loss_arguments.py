"""What `loss_and_grad` accepts, what it refuses, and what its results don't depend on."""

import numpy as np
import pytest

import itvcore as itv
from itvcore.learn import loss_and_grad
from support.arrays import (
    FLOAT_DTYPES,
    LAYOUTS,
    MASK_FORMATS,
    WRITABLE_LAYOUTS,
    assert_all_same_bits,
)
from support.partial_losses import random_rows

both_layouts = pytest.mark.parametrize("n_labels", [11, 133])


def all_losses(scores, allowed, **options):
    return [
        result
        for loss in itv.learn.LOSSES
        for result in loss_and_grad(scores, allowed, loss=loss, **options)
    ]


@both_layouts
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_memory_layouts(layout, n_labels):
    scores, allowed = (rows.reshape(3, 13, -1) for rows in random_rows(39, n_labels))
    for dtype in FLOAT_DTYPES.values():
        cast = scores.astype(dtype)
        assert_all_same_bits(all_losses(layout(cast), layout(allowed)), all_losses(cast, allowed))


@both_layouts
@pytest.mark.parametrize("held", MASK_FORMATS.values(), ids=MASK_FORMATS)
def test_mask_formats(held, n_labels):
    scores, allowed = random_rows(39, n_labels)
    for cast in (scores, scores.astype(np.float32)):
        assert_all_same_bits(all_losses(cast, held(allowed)), all_losses(cast, allowed))


@both_layouts
def test_a_bitmask_forbids_a_padded_vocabulary(n_labels):
    scores, allowed = random_rows(20, n_labels)
    allowed[:, -4:] = False
    bitmask = itv.Bitmask.from_bool(allowed[:, :-4])
    expected = all_losses(scores, allowed, infeasible="reject")
    assert_all_same_bits(all_losses(scores, bitmask, infeasible="reject"), expected)


@both_layouts
@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS.values(), ids=WRITABLE_LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_out_and_in_place(layout, dtype, n_labels):
    scores, allowed = random_rows(39, n_labels)
    scores = scores.astype(dtype)
    for loss in itv.learn.LOSSES:
        expected = loss_and_grad(scores, allowed, loss=loss)
        separate, itself = layout(np.full_like(scores, np.nan)), layout(scores)
        for source, out in [(scores, separate), (itself, itself)]:
            result = loss_and_grad(source, allowed, loss=loss, out=out)
            assert result[1] is out
            assert_all_same_bits(result, expected)


@both_layouts
def test_broadcasting(n_labels):
    scores, allowed = random_rows(19, n_labels)
    for pair in [(scores, allowed[4]), (scores[0], allowed), (scores[:, None], allowed[:5])]:
        expanded = [array.copy() for array in np.broadcast_arrays(*pair)]
        assert_all_same_bits(all_losses(*pair), all_losses(*expanded))


@both_layouts
def test_a_row_does_not_depend_on_its_batch(n_labels):
    scores, allowed = random_rows(300_000 // n_labels, n_labels)
    expected = all_losses(scores, allowed)
    assert_all_same_bits(all_losses(scores[-1], allowed[-1]), [rows[-1] for rows in expected])


def test_shapes_of_one_row_and_of_none():
    value, grad = loss_and_grad([2, 0, 3], [1, 1, 0])
    assert isinstance(value, np.float64)
    assert (value, grad.tolist()) == (2.0, [-0.5, -0.5, 1.0])
    values, grads = loss_and_grad(np.zeros((2, 0, 3)), [1, 1, 0])
    assert (values.shape, grads.shape) == ((2, 0), (2, 0, 3))


@both_layouts
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("is_allowed", [True, False])
def test_scores_must_be_finite(bad, is_allowed, n_labels):
    scores, allowed = random_rows(39, n_labels)
    scores[[21, 35], -1], allowed[21, -1], allowed[21, 0] = bad, is_allowed, True
    for loss in itv.learn.LOSSES:
        with pytest.raises(ValueError, match=r"scores.* row 21\b"):
            loss_and_grad(scores, allowed, loss=loss)


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [
        (" Libra-Damped", "libra_damped"),
        ("NLL entropy", "nll_entropy(0.1)"),
        ("nll-entropy( 1e-2 )", "nll_entropy(0.01)"),
        ("merit", "merit(.5)"),
    ],
)
def test_spellings(spelt, meant):
    rows = random_rows(5, 4)
    assert_all_same_bits(loss_and_grad(*rows, loss=spelt), loss_and_grad(*rows, loss=meant))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"loss": "libre"}, ValueError, "Did you mean 'libra'"),
        ({"loss": "libra(2)"}, ValueError, "takes no parameter"),
        ({"loss": "merit(-1)"}, ValueError, "merit must be from 0"),
        ({"loss": "merit(nan)"}, ValueError, "merit must be from 0 .* not NaN"),
        ({"loss": "nll_entropy(inf)"}, ValueError, "nll_entropy must be from 0"),
        ({"loss": None}, TypeError, "loss must be a name"),
        ({"infeasible": "skip"}, ValueError, "infeasible must be"),
        ({"out": np.zeros(3, np.float32)}, TypeError, "out has the dtype"),
        ({"out": np.zeros(4)}, ValueError, "out has the shape"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        loss_and_grad([1.0, 2.0, 3.0], [1, 1, 0], **options)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_error_does_not_offer_minus_infinity(bad):
    with pytest.raises(ValueError, match="need finite scores, so look for an overflow"):
        itv.learn.loss_and_grad([0, bad], [True, False])
