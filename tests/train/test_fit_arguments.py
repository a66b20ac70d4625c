"""What `fit_linear` takes and refuses, and that a model depends on its own rows alone."""

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from support.arrays import LAYOUTS, assert_same_bits, threads
from support.linear import coefficients, problem

X, LABELS, ALLOWED = problem(13, 2, 3, models=(2,))


def fitted(*arrays, **options):
    return coefficients(itv.fit_linear(*arrays, **options))


def changed(array, index, value):
    array = array.astype(type(value))
    array[index] = value
    return array


@pytest.mark.parametrize("loss", ["cross_entropy", "brier", "margin:hinge"])
def test_neither_the_batch_nor_the_threads_matter(loss):
    x, labels, allowed = problem(29, 2, 3, models=(4, 25))
    x[:, ::3] *= 1e4
    with threads(1):
        together = fitted(x, labels, allowed, loss=loss)
    with threads(3):
        assert_same_bits(fitted(x[::-1], labels[::-1], allowed[::-1], loss=loss), together[::-1])
    for i in [(0, 1), (2, 3), (3, 24)]:
        assert_same_bits(fitted(x[i], labels[i], allowed[i], loss=loss), together[i])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_memory_layout_does_not_matter(layout):
    assert_same_bits(fitted(*map(layout, (X, LABELS, ALLOWED))), fitted(X, LABELS, ALLOWED))


def test_dtypes_packed_masks_and_broadcasting():
    x = X.astype("f4")
    expected = fitted(x.astype(float), LABELS, ALLOWED)
    assert_same_bits(fitted(x, LABELS.astype("f2"), itv.Bitmask.from_bool(ALLOWED)), expected)
    assert_same_bits(fitted(x[1], LABELS, ALLOWED)[1], expected[1])
    assert_same_bits(fitted(x, LABELS, [True] * 3), fitted(x, LABELS.astype("u1")))


def test_more_rows_than_are_read_at_once():
    x, labels, allowed = problem(9001, 1, 3, models=(2,))
    backwards = fitted(x[:, ::-1], labels[:, ::-1], allowed[:, ::-1])
    np.testing.assert_allclose(fitted(x, labels, allowed), backwards, atol=1e-6)


def test_skipped_rows_are_as_if_absent():
    x, allowed = changed(X[0], 4, np.nan), changed(ALLOWED[0], 4, False)
    allowed[7] = np.arange(3) != LABELS[0, 7]
    kept = (np.delete(array[0], [4, 7], axis=0) for array in (X, LABELS, ALLOWED))
    assert_same_bits(fitted(x, LABELS[0], allowed, forbidden_label="skip"), fitted(*kept))


def test_no_rows_and_no_models():
    fit = itv.fit_linear(X[:, :0], LABELS[:, :0], n_classes=3, l2=0)
    assert fit.converged.tolist() == [True, True]
    assert_same_bits(coefficients(fit), np.zeros((2, 3, 3)))
    assert fitted(X[:0], LABELS[:0], ALLOWED[:0]).shape == (0, 3, 3)


def test_the_printed_result_counts_the_failures():
    fit = itv.fit_linear([[0.0], [1.0], [2.0]], [[0, 1, 0], [0, 1, 1], [1, 0, 1]], l2=0)
    assert fit.converged.tolist() == [True, False, True]
    assert str(fit) == "LinearFit(3 models, d=1, K=2: 1 did not converge)"


@pytest.mark.parametrize("library", [itv, itv.reference])
def test_frames_are_matched_by_name(library):
    ids = [f"id{i}" for i in range(13)]
    x, labels = pd.DataFrame(X[0], ids, ["b", "a"]), pd.Series(LABELS[0], ids)
    allowed = pd.DataFrame(ALLOWED[0], ids).iloc[::-1, [2, 0, 1]]
    expected = library.fit_linear(X[0], LABELS[0], ALLOWED[0]).weights
    assert_same_bits(library.fit_linear(x, labels.sort_index(), allowed).weights, expected)
    for weights in itv.fit_linear([x, x[["a", "b"]]], labels, allowed).weights:
        np.testing.assert_allclose(weights, expected, atol=1e-5)
    with pytest.raises(ValueError, match="id0"):
        library.fit_linear(x, labels.rename({"id0": "other"}))


def zeros(*shape):
    return np.broadcast_to(0, shape)


BAD = {
    r"NaN in row 17 \(row 4 of model 1\), at feature 1": {"x": changed(X, (1, 4, 1), np.nan)},
    "x holds -inf in row 2 ": {"x": changed(X, (0, 2), -np.inf)},
    "labels holds 3 in row 5 .* from 0 to 2": {"labels": changed(LABELS, (0, 5), 3)},
    "labels holds -1 in row 5 ": {"labels": changed(LABELS, (0, 5), -1)},
    "labels holds 0.5 in row 5 ": {"labels": changed(LABELS, (0, 5), 0.5)},
    "labels holds NaN in row 5 ": {"labels": changed(LABELS, (0, 5), np.nan), "allowed": None},
    "labels holds inf in row 5 ": {"labels": changed(LABELS, (0, 5), np.inf), "allowed": None},
    "row 13 .* a forbidden label": {"allowed": changed(ALLOWED, (1, 0, LABELS[1, 0]), False)},
    "forbids every label in row 14 ": {"allowed": changed(ALLOWED, (1, 1), False)},
    "allowed holds 2.0 in row 14,": {"allowed": changed(ALLOWED, (1, 1), 2)},
    r"shape \(..., n, d\)": {"x": X[0, :, 0]},
    r"not \(13, 2\) and \(13, 1\)": {"x": X[0], "labels": LABELS[0, :, None]},
    "don't line up": {"allowed": ALLOWED[:, :5]},
    "4 booleans": {"n_classes": 4},
    "no gradient": {"loss": "zero_one"},
    "binary loss has 2 labels": {"loss": "binary:hinge", "n_classes": 3},
    "l2 must be from 0 .* not -1": {"l2": -1},
    "l2 must be from 0 .* not inf": {"l2": np.inf},
    "forbidden_label must be": {"forbidden_label": "ignore"},
    "features on its last axis, not 0": {"x": X[..., :0]},
    "1024 features on its last axis": {"x": zeros(13, 1025)},
    "n_classes must be from 2 to 1,024": {"n_classes": 1025},
    "102400 weights": {"x": zeros(13, 1024), "allowed": None, "n_classes": 100},
    "limit is 20000000 rows": {"x": zeros(10**12, 2), "labels": zeros(10**12), "allowed": [1] * 3},
    "limit is .* rows for a": {"x": zeros(10**12, 2), "labels": zeros(10**12), "allowed": None},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises(ValueError, match=message):
        itv.fit_linear(**{"x": X, "labels": LABELS, "allowed": ALLOWED} | BAD[message])
