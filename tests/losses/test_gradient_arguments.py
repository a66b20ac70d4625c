"""The arguments and errors of `loss_and_grad` and `risk_and_grad`."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import itvcore as itv
from itvcore import reference
from support.arrays import FLOAT_DTYPES, LAYOUTS, MASK_FORMATS, assert_same_bits, threads

# The kernel for the scores' precision, without and with smoothing, and the general one.
each_kernel = pytest.mark.parametrize("loss", ["focal", "label_smoothing", "sparsemax"])
each_layout = pytest.mark.parametrize("k", [5, 131])


def batch(n, k, dtype=np.float32):
    rng = np.random.default_rng(0)
    labels, allowed = rng.integers(k, size=n), rng.random((n, k)) < 0.5
    allowed[np.arange(n), labels] = True
    return rng.normal(size=(n, k)).astype(dtype), labels, allowed


def assert_same_pair(actual, expected, index=...):
    for one, other in zip(actual, expected, strict=True):
        assert_same_bits(one, other[index])


@each_kernel
@each_layout
def test_neighbours_threads_and_storage_do_not_matter(loss, k):
    arrays = scores, labels, allowed = batch(37, k)
    settings = {"loss": loss, "class_weights": np.arange(k)}
    expected = itv.loss_and_grad(*arrays, **settings)
    for index in (3, slice(5, 12), np.arange(300_000 // k) % 37):
        for count in (1, 3):
            with threads(count):
                found = itv.loss_and_grad(*(x[index] for x in arrays), **settings)
            assert_same_pair(found, expected, index)
    assert_same_pair(itv.loss_and_grad(scores, labels.astype(float), allowed, **settings), expected)
    for layout in LAYOUTS.values():
        assert_same_pair(itv.loss_and_grad(*map(layout, arrays), **settings), expected)
    for mask_format in MASK_FORMATS.values():
        mask = mask_format(allowed, LAYOUTS["every_second_row"])
        assert_same_pair(itv.loss_and_grad(scores, labels, mask, **settings), expected)


@each_kernel
@each_layout
def test_the_arrays_broadcast(loss, k):
    scores, labels, allowed = batch(19, k)
    arrays = scores[:3, None], labels, allowed[0]
    settings = {"loss": loss, "forbidden_label": "skip"}
    whole = [np.broadcast_to(x, (3, 19, k)).copy() for x in arrays[::2]]
    expected = itv.loss_and_grad(whole[0], np.tile(labels, (3, 1)), whole[1], **settings)
    assert_same_pair(itv.loss_and_grad(*arrays, **settings), expected)
    values, grads = itv.loss_and_grad(scores[:0], labels[:0], loss=loss)
    assert (values.shape, grads.shape) == ((0,), (0, k))


@each_kernel
@pytest.mark.parametrize("dtype", [*FLOAT_DTYPES.values(), np.int8], ids=str)
def test_results_have_the_precision_of_the_scores(loss, dtype):
    scores, labels, allowed = batch(19, 5, dtype)
    wide = scores.astype(itv.softmax(scores).dtype)
    expected = itv.loss_and_grad(wide, labels, allowed, loss=loss)
    assert expected[1].dtype == wide.dtype
    assert_same_pair(itv.loss_and_grad(scores, labels.astype("u1"), allowed, loss=loss), expected)


@each_kernel
@each_layout
@pytest.mark.parametrize("ignore_index", [-100, 2])
def test_rows_that_are_left_out_are_zero_whatever_they_hold(loss, k, ignore_index):
    scores, labels, allowed = batch(35, k)
    settings = {"loss": loss, "class_weights": np.arange(k) + 1}
    values, grads = itv.loss_and_grad(scores, labels, allowed, **settings)
    labels[[1, 2, 16, 34]] = ignore_index
    allowed[[5, 6], labels[[5, 6]]] = allowed[[2, 7]] = False
    left_out = (labels == ignore_index) | np.isin(np.arange(35), [5, 6, 7])
    values[left_out], grads[left_out] = 0, 0
    settings |= {"ignore_index": ignore_index, "forbidden_label": "skip"}
    if k < 10:
        plain = reference.supervised_loss_and_grad(scores, labels, allowed, **settings)
        assert_allclose(np.c_[plain], np.c_[values, grads], atol=1e-5)
    scores[[1, 34]], scores[5], scores[16] = np.nan, np.inf, -np.inf
    assert_same_pair(itv.loss_and_grad(scores, labels, allowed, **settings), (values, grads))


FAULTS = {
    "forbidden": r"labels holds 1 in row 21, a forbidden label.*forbidden_label=\"skip\"",
    "too large": "labels holds 131 in row 21",
    "negative": "labels holds -100 in row 21.*ignore_index",
    "fraction": "labels holds 0.5 in row 21",
    "missing": "labels holds NaN in row 21",
    "nan": "scores holds NaN in row 21, at label 1",
    "inf": "scores holds inf in row 21, at label 3",
    "empty": "forbids every label in row 21",
    "impossible": "the score -inf in row 21",
}


@each_kernel
@each_layout
@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_names_the_first_bad_row_and_leaves_the_scores_alone(loss, k, fault):
    scores, _, allowed = batch(40, k)
    labels, allowed[:, [1, 3]] = np.ones(40), True
    array, index, value = {
        "forbidden": (allowed, (21, 1), False),
        "too large": (labels, 21, 131),
        "negative": (labels, 21, -100),
        "fraction": (labels, 21, 0.5),
        "missing": (labels, 21, np.nan),
        "nan": (scores, (21, 1), np.nan),
        "inf": (scores, (21, 3), np.inf),
        "empty": (allowed, 21, False),
        "impossible": (scores, 21, -np.inf),
    }[fault]
    array[index], labels[22], scores[23] = value, -7, np.nan
    before = scores.copy()
    with pytest.raises(ValueError, match=FAULTS[fault]) as caught:
        itv.loss_and_grad(scores, labels, allowed, loss=loss, out=scores)
    assert getattr(caught.value, "row", None) == (21 if fault in ("empty", "impossible") else None)
    assert_same_bits(scores, before)
    if array is not labels and fault != "forbidden":
        with pytest.raises(ValueError, match=FAULTS[fault]):
            itv.risk_and_grad(scores, np.full(k, 1 / k), allowed, loss=loss, out=scores)
        assert_same_bits(scores, before)


@each_kernel
@each_layout
def test_out_may_be_the_scores_or_lie_in_any_layout(loss, k):
    scores, labels, allowed = batch(37, k)
    for function, target in [(itv.loss_and_grad, labels), (itv.risk_and_grad, np.eye(k)[labels])]:
        expected, own = function(scores, target, allowed, loss=loss), scores.copy()
        for out in (np.empty(scores.shape, np.float32, order="F"), own):
            found = function(own, target, allowed, loss=loss, out=out)
            assert found[1] is out
            assert_same_pair(found, expected)


def test_out_may_not_be_the_targets():
    probs = np.full((4, 2), 0.5)
    with pytest.raises(ValueError, match="out overlaps probs"):
        itv.risk_and_grad(np.zeros((4, 2)), probs, out=probs)
    labels = np.ones(4)
    with pytest.raises(ValueError, match="out overlaps labels"):
        itv.loss_and_grad(np.zeros(4), labels, loss="binary:hinge", out=labels)


def test_a_binary_loss_has_no_axis_of_labels():
    scores = np.float32([0, 0, 0, np.nan, np.nan])
    allowed = [[True, True]] * 3 + [[False, True], [True, True]]
    settings = {"loss": "binary:logistic", "out": scores}
    with pytest.raises(ValueError, match="NaN in row 4"):
        itv.loss_and_grad(scores, [1, 0, -1, 1, 1], allowed, **settings)
    values, grads = itv.loss_and_grad(scores, [1, 0, -1, 1, 9], allowed, ignore_index=9, **settings)
    assert grads is scores
    assert_allclose(values, np.log([2, 2, 2, 1, 1]), rtol=1e-6)
    assert_array_equal(grads, [-0.5, 0.5, 0.5, 0, 0])
    assert itv.loss_and_grad(0.0, -1, loss="binary:hinge", ignore_index=-1) == (0, 0)


def test_a_class_weight_beyond_float32_gives_no_nan():
    scores, allowed = np.float32([[0, 0, 1]] * 2), [True, True, False]
    values, grads = itv.loss_and_grad(scores, [0, 1], allowed, class_weights=[1e100, 1, 1])
    assert_allclose(values, [np.inf, np.log(2)], rtol=1e-6)
    assert_allclose(grads, [[-np.inf, np.inf, 0], [0.5, -0.5, 0]])


@pytest.mark.parametrize("columns", [list("abcde"), range(5)])
def test_the_gradient_of_a_frame_is_in_the_order_of_its_columns(columns):
    scores, labels, allowed = batch(6, 5)
    order, probs = [2, 0, 4, 1, 3], np.eye(5)[labels]
    h, a, p = (pd.DataFrame(x, columns=columns) for x in (scores, allowed, probs))
    expected = itv.loss_and_grad(scores, labels, allowed)[1][:, order]
    assert_allclose(itv.risk_and_grad(h.iloc[:, order], p, a)[1], expected, atol=1e-6)
    # A label is the name of a column if those are numbers, and otherwise its position.
    labels = labels if isinstance(columns, range) else np.argsort(order)[labels]
    assert_allclose(itv.loss_and_grad(h.iloc[:, order], labels, a)[1], expected, atol=1e-6)


@pytest.mark.parametrize("loss", [x for x in itv.LOSSES if not itv.loss_info(x).differentiable])
def test_a_loss_without_a_gradient_is_refused_with_one_that_works(loss):
    scores = 0.5 if loss.startswith("binary") else [0.5, 1.0]
    with pytest.raises(ValueError, match="has no gradient") as caught:
        itv.loss_and_grad(scores, 0, loss=loss)
    (nearest,) = re.findall("'(.*)'", str(caught.value))
    assert np.any(itv.loss_and_grad(scores, 0, loss=nearest)[1])


def test_a_custom_loss_is_refused():
    loss = itv.CustomLoss(np.negative)
    assert not itv.loss_info(loss).differentiable
    with pytest.raises(ValueError, match=r"no gradient.*formula"):
        itv.risk_and_grad([0.0, 1.0], [0.5, 0.5], loss=loss)


@pytest.mark.parametrize(
    "setting", [{"forbidden_label": "reject"}, {"ignore_index": 0.5}, {"class_weights": [1]}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        itv.loss_and_grad([0.0, 1.0], 0, **setting)


@pytest.mark.parametrize("loss", ["focal", "zero_one", "misclassification", itv.CustomLoss(abs)])
def test_a_loss_info_that_was_stored_without_the_field_gets_it(loss):
    info = itv.loss_info(loss)
    state = {**pickle.loads(pickle.dumps(info)).__getstate__(), "format": 1}
    del state["differentiable"]
    older = object.__new__(itv.LossInfo)
    older.__setstate__(state)
    assert older == info
