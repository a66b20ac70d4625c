"""A sparse matrix allows its non-zero entries, and a dense one is never read as label numbers."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import itvcore as itv
from support.arrays import both_libraries

RNG = np.random.default_rng(0)
# Long enough for the core to get lists, and not packed words.
K = 130
SCORES, PROBS = RNG.standard_normal((9, K)), RNG.dirichlet(np.ones(K), 9)
COUNTS = RNG.poisson(0.4, (9, K))
ALLOWED = COUNTS > 0
LABELS = ALLOWED.argmax(axis=1)
RUN = {"n_samples": 32, "rng": 0}

CALLS = {
    "mask": lambda m, a: m.mask(SCORES, a),
    "top_k": lambda m, a: m.top_k(SCORES, a, k=K),
    "loss_and_grad": lambda m, a: getattr(m, "learn", m).loss_and_grad(SCORES, a)[1],
    "loss_values": lambda m, a: m.loss_values(SCORES, LABELS, a),
    "supervised": lambda m, a: itv.loss_and_grad(SCORES, LABELS, a, forbidden_label="skip")[1],
    "implied_probs": lambda m, a: itv.implied_probs(SCORES, a),
    "audit": lambda m, a: (
        r["n_fixed"] if isinstance(r := m.audit(SCORES, LABELS, a), dict) else r.n_fixed
    ),
    "audit of some rows": lambda m, a: (
        itv.audit(SCORES, np.append(-100, LABELS[1:]), a, ignore_index=-100).n_fixed
    ),
    "fit_linear": lambda m, a: itv.fit_linear(SCORES[:, :1], LABELS, a).weights,
    "estimate": lambda m, a: m.estimate("zero_one", probs=PROBS, allowed=a, **RUN).gap.mean,
    "Rows": lambda m, a: m.estimate("zero_one", allowed=itv.Rows(a), **RUN).gap.mean,
    "Chain": lambda m, a: m.Chain(np.ones((K, K))).predict(SCORES, a),
}


@both_libraries
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_wherever_a_mask_is_taken(call, library):
    matrix, expected = sparse.csr_array(COUNTS), call(library, ALLOWED)
    for allowed in (matrix, itv.allow(matrix, K), itv.forbid(sparse.csr_array(~ALLOWED), K)):
        assert_array_equal(call(library, allowed), expected)


@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_format(form, kind):
    matrix = getattr(sparse, f"{form}_{kind}")(-0.5 * COUNTS)
    assert_array_equal(itv.mask(SCORES, matrix), np.where(ALLOWED, SCORES, -np.inf))
    assert_array_equal(itv.forbid(matrix, K).to_bool(), ~ALLOWED)
    assert_array_equal(itv.Bitmask.from_bool(matrix).to_bool(), ALLOWED)


def test_stored_zeros_and_entries_that_cancel_allow_nothing():
    matrix = sparse.csr_array(([0, 1, -1, 1, 1], [0, 1, 1, 2, 2], [0, 5]), shape=(1, 4))
    assert itv.allow(matrix, 4).to_bool().tolist() == [[False, False, True, False]]
    assert matrix.nnz == 5


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "i8", "u8", "f4", "f8"])
def test_unsorted_and_repeated_entries_mean_what_they_do_to_scipy(dtype, index_dtype):
    rng = np.random.default_rng(0)
    starts = np.append(0, rng.choice([0, 1, 3, 40, 400], 50).cumsum())
    # Sums of these cancel, wrap around, or lose a term to rounding.
    data = rng.choice([0, 1, -1, 128, 2**31, 2**62, -(2**62)], starts[-1]).astype(dtype)
    matrix = sparse.csr_array((data, rng.integers(K, size=starts[-1]), starts), (50, K))
    matrix.indices, matrix.indptr = matrix.indices.astype(index_dtype), starts.astype(index_dtype)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    allowed, scores = matrix.toarray() != 0, rng.normal(size=K)
    assert_array_equal(itv.forbid(matrix, K).to_bool(), ~allowed)
    found, expected = (itv.top_k(scores, x, k=K, infeasible="reject") for x in (matrix, allowed))
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("form", "part", "values"),
    [
        *[(form, "indices", [0, x, 2]) for form in ("csr", "csc", "bsr") for x in (-1, 3, 2**32)],
        *[
            (form, "indptr", values)
            for form in ("csr", "csc", "bsr")
            for values in ([1, 1, 2, 3], [0, 2, 1, 3], [0, 1, 2, 9], [0, 9, 0, 0], [0, 1], [0] * 5)
        ],
        ("csr", "indptr", [0, -1, 2, 3]),
        ("csr", "indices", [0.0, 1.0, 2.0]),
        ("csr", "indices", [0]),
        ("csr", "data", [1]),
        ("coo", "row", [0, 10**6, 2]),
        ("coo", "col", [0, -1, 2]),
    ],
    ids=str,
)
def test_a_corrupt_matrix_is_refused(form, part, values):
    matrix = sparse.csr_array(np.eye(3)).asformat(form)
    made_before = itv.allow(matrix, 3)
    setattr(matrix, part, np.array(values))
    with pytest.raises(ValueError, match=r"allowed is a .*sparse matrix"):
        itv.predict(np.zeros(3), matrix)
    assert itv.predict(np.zeros(3), made_before).tolist() == [0, 1, 2]


def test_a_mask_is_a_copy_of_its_matrix():
    matrix = sparse.csr_array(COUNTS)
    allowed = itv.allow(matrix, K)
    matrix.indices[:], matrix.indptr[:], matrix.data[:] = 10**9, -1, 0
    assert_array_equal(itv.predict(SCORES, allowed), itv.predict(SCORES, ALLOWED))


def test_one_row_for_all():
    for row in (sparse.csr_array(COUNTS[:1]), sparse.coo_array(COUNTS[0])):
        assert_array_equal(itv.mask(SCORES, row), np.where(ALLOWED[0], SCORES, -np.inf))


def test_the_number_of_columns():
    seen = sparse.csr_array([[0, 0, 1]])
    assert itv.forbid(seen, 5).to_bool().tolist() == [[True, True, False, True, True]]
    with pytest.raises(ValueError, match="3 columns, but n_classes is 2"):
        itv.allow(seen, 2)
    for allowed in (seen, itv.forbid(seen, 3)):
        with pytest.raises(ValueError, match="3 columns, but there are 5 labels"):
            itv.predict(np.zeros(5), allowed)


def test_nan_is_refused():
    with pytest.raises(ValueError, match=r"allowed .* NaN"):
        itv.predict([1, 2], sparse.csr_array([[np.nan, 1]]))
    with pytest.raises(ValueError, match="NaN in row 1"):
        itv.allow(sparse.csr_array(([np.inf, -np.inf], [1, 1], [0, 0, 2])), 2)


@pytest.mark.parametrize("function", [itv.allow, itv.forbid])
def test_it_stays_sparse_even_in_a_pickle(function):
    matrix = sparse.eye(10**4, 10**7, format="csr")
    tracemalloc.start()
    stored = pickle.dumps(function(matrix, 10**7))
    assert pickle.loads(stored).n_classes == 10**7
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    assert b"itvcore._" not in stored
    pytest.importorskip("scipy", "1.15", reason="older sparse arrays have two axes")
    for counts in (COUNTS, COUNTS[0], COUNTS[:0], COUNTS.reshape(3, 3, K)):
        small = function(sparse.coo_array(counts), K + 1)
        assert_array_equal(pickle.loads(pickle.dumps(small)).to_bool(), small.to_bool())


@pytest.mark.parametrize("function", [itv.allow, itv.forbid])
@pytest.mark.parametrize("form", [np.array, list])
@pytest.mark.parametrize(
    "rows", [[[0, 1, 2], [0, 1, 1]], [[2, 0, 1], [7, 0, 0]], [0, 0, 1]], ids=str
)
def test_flags_and_counts_are_not_label_numbers(rows, form, function):
    with pytest.raises(ValueError, match=rf"row {np.ndim(rows) - 1} repeats.*labels != 0"):
        function(form(rows), 3)


def test_k_label_numbers_are_still_read():
    assert_array_equal(itv.allow(itv.top_k(SCORES, ALLOWED, k=K), K), ALLOWED)
    assert itv.allow([[0, 0, 1], [2]], 3).tolist() == [[True, True, False], [False, False, True]]
