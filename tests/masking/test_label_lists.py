"""On long rows, a sparse mask gives the bits of the dense one, and reads only what it allows."""

import functools

import numpy as np
import pytest
from scipy import sparse

import itvcore as itv
from masking.oracle import FUNCTIONS, INF, NAN
from support.arrays import FLOAT_DTYPES, LAYOUTS, assert_same_bits, threads


def loss_at(scores, allowed, labels=100, **options):
    return itv.loss_values(scores, labels, allowed, **options)


GATHERING = {
    "loss_values": loss_at,
    "predict": itv.predict,
    "top_k": functools.partial(itv.top_k, k=10),
    "top_k of many": functools.partial(itv.top_k, k=100),
    "entropy": itv.entropy,
    "sample": functools.partial(itv.sample, rng=0),
    "sample with filters": functools.partial(
        itv.sample, temperature=0.7, top_k=40, top_p=0.8, min_p=0.01, rng=1
    ),
}
gathering = pytest.mark.parametrize("function", GATHERING.values(), ids=GATHERING)


def ragged_case(shape, dtype=np.float32):
    """Scores with ties and -inf, and rows that allow from no label to all."""
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, shape).round(1).astype(dtype)
    if scores.dtype.kind not in "iu":
        scores[rng.random(shape) < 0.1] = -INF
    shares = np.geomspace(0.1 / shape[-1], 2, np.prod(shape[:-1])).reshape(*shape[:-1], 1)
    return scores, rng.random(shape) < shares


def assert_as_dense(function, scores, allowed, mask=None, **options):
    mask = sparse.coo_array(allowed) if mask is None else mask
    expected = function(scores, allowed, infeasible="reject", **options)
    assert_same_bits(function(scores, mask, infeasible="reject", **options), expected)


@gathering
@pytest.mark.parametrize("dtype", [*FLOAT_DTYPES.values(), np.int8, np.int32, np.int64], ids=str)
@pytest.mark.parametrize("n_labels", [128, 129, 3001])
def test_ragged_rows(function, dtype, n_labels):
    scores, allowed = ragged_case((60, n_labels), dtype)
    allowed[::3, 100] = True
    if scores.dtype.kind != "i":
        scores = np.where(allowed, scores, np.resize([NAN, INF, 9], n_labels)).astype(dtype)
    assert_as_dense(function, scores, allowed)


@gathering
def test_rows_so_long_that_draws_are_in_float64(function):
    assert_as_dense(function, *ragged_case((4, 2**18 + 5)))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_any_layout_of_the_scores(layout, dtype):
    pytest.importorskip("scipy", "1.15", reason="older sparse arrays have two axes")
    scores, allowed = ragged_case((3, 5, 300), dtype)
    assert_as_dense(GATHERING["top_k"], layout(scores), allowed)


@gathering
def test_broadcasting(function):
    pytest.importorskip("scipy", "1.15", reason="older sparse arrays have two axes")
    scores, allowed = ragged_case((3, 5, 300))
    for mask in (allowed[2], allowed[2, :1], allowed[2, 0], allowed[:, :1]):
        assert_as_dense(function, scores, mask)
    assert_as_dense(function, scores[0, 0], allowed[2])
    assert_as_dense(function, scores[0, 0], allowed[2, 0])
    assert_as_dense(function, scores[0, :0], allowed[0, :0])


@gathering
def test_any_number_of_threads(function):
    scores, allowed = ragged_case((600, 1000))
    with threads(3):
        assert_as_dense(function, scores, allowed)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_nucleus_that_ends_within_rounding_of_a_label(dtype):
    scores, allowed = ragged_case((20, 5000), dtype)
    scores, allowed = scores[8:12] / 9, allowed[8:12]
    probs = -np.sort(-itv.softmax(scores.astype(float), allowed))
    top_p = probs.cumsum(axis=1)[:, :8].T.clip(max=1)
    scores = np.broadcast_to(scores, (30, *top_p.shape, 5000))
    assert_as_dense(itv.sample, scores, allowed, top_p=top_p, rng=0)


def test_settings_for_each_row():
    scores, allowed = ragged_case((60, 700))
    settings = {"temperature": [0, 0.5, 1e-40, 3], "top_k": [0, 1, 5], "top_p": [0.3, 1]}
    settings = {name: np.resize(values, 60) for name, values in settings.items()}
    assert_as_dense(itv.sample, scores, allowed, seeds=np.arange(60), **settings)


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "focal(2)", "class_weights": np.arange(700)}, {"loss": "brier"}, {"fill": -99}],
    ids=["cross_entropy", "focal", "brier", "fill"],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_losses_at_allowed_and_forbidden_labels(dtype, options):
    scores, allowed = ragged_case((30, 700), dtype)
    scores = scores.clip(-50) if "fill" in options else scores
    labels = [allowed.argmax(axis=1), 699 - allowed[:, ::-1].argmax(axis=1), np.arange(30) * 24]
    assert_as_dense(loss_at, scores, allowed, labels=labels, **options)


@gathering
@pytest.mark.parametrize("fault", [NAN, INF, -INF, None])
def test_the_same_errors(function, fault):
    scores, allowed = np.zeros((4, 500)), np.tile(np.arange(500) % 99 == 40, (4, 1))
    if fault is None:
        allowed[2:] = False
    else:
        scores[2:, 0 if fault == -INF else 200 :] = fault
    errors = []
    for mask in (allowed, sparse.csr_array(allowed)):
        with pytest.raises(ValueError, match="row 2") as raised:
            function(scores, mask)
        errors.append((raised.type, raised.value.args))
    assert errors[0] == errors[1]


@gathering
def test_the_time_follows_the_entries(function):
    """A pass over these 10¹² scores would take minutes."""
    n_rows, n_labels = 60_000, 2**24
    scores = np.broadcast_to(np.float32(0), (n_rows, n_labels))
    mask = sparse.csr_array(([1], [100], [0, 1]), (1, n_labels))
    first = function(scores, mask).reshape(n_rows, -1)[:, 0]
    assert (first == (0 if function in (itv.entropy, loss_at) else 100)).all()


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
@pytest.mark.parametrize("share", [0.002, 0.3])
@pytest.mark.parametrize("n_labels", [10, 1001, 1024])
def test_every_function_under_both_kinds_of_list(function, share, n_labels):
    rng = np.random.default_rng(0)
    scores, listed = rng.normal(size=(40, n_labels)), rng.random((40, n_labels)) < share
    listed[:, -1], listed[:, 0] = True, False
    for maker, allowed in ((itv.allow, listed), (itv.forbid, ~listed)):
        mask = maker(sparse.csr_array(listed), n_labels)
        assert_same_bits(function(scores, mask), function(scores, allowed))


def test_only_words_that_decide_the_mask_can_be_changed():
    scores = np.arange(1000.0)
    matrix = sparse.csr_array([np.isin(scores, [3, 999])])
    with pytest.raises(ValueError, match="read-only"):
        itv.allow(matrix, 1000).words[:, -1] = 0
    mask = itv.Bitmask.from_bool(matrix)
    mask.words[:, -1] = 0
    assert itv.predict(scores, mask).tolist() == [3]
