"""Every function against scipy in float64, within the bounds that the docs state."""

import numpy as np
import pytest

from itvcore import reference
from masking.oracle import INF, SHORT_AND_LONG, check_against_scipy, random_case
from support.arrays import FLOAT_DTYPES, LAYOUTS, MASK_FORMATS, both_libraries, every_dtype, largest

pytestmark = pytest.mark.numerics

# Either side of each vector width, word size and change of layout.
EDGES = [2, 3, 4, 5, 7, 8, 9, 10, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 130]
EDGES += [143, 144, 145, 191, 192, 193, 255, 256, 257, 1000, 1023, 1024, 1025, 4097]


@every_dtype
@pytest.mark.parametrize("n_labels", EDGES)
def test_label_counts(n_labels, dtype):
    check_against_scipy(*random_case(n_labels, (37, n_labels), dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [3, 10, 128, 129])
@pytest.mark.parametrize("n_rows", [1, 2, 7, 8, 9, 15, 16, 17, 32, 33, 1031])
def test_row_counts(n_rows, n_labels, dtype):
    check_against_scipy(*random_case(n_rows, (n_rows, n_labels), dtype))


@every_dtype
@pytest.mark.parametrize("shape", [(2, 128_256), (1, 1_000_000)], ids=str)
def test_vocabularies(shape, dtype):
    scores, allowed = random_case(0, shape, dtype)
    check_against_scipy(scores, allowed, (scores, MASK_FORMATS["bitmask_uint32"](allowed)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [128, 5000, 1_000_000])
@pytest.mark.parametrize("gap", [0.1, 17.0])
def test_equal_terms_do_not_pile_up_rounding_errors(gap, n_labels, dtype):
    scores = np.full(n_labels, -gap, dtype)
    scores[0] = 0
    check_against_scipy(scores, np.arange(n_labels) != 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [17, 128, 300, 1000])
def test_terms_of_half_an_ulp_of_the_sum(n_labels, dtype):
    """The worst case known: each of many equal terms is rounded away, or rounded up."""
    terms = np.finfo(dtype).eps * np.linspace(0.3, 0.7, 41)
    scores = np.repeat(np.log(terms)[:, None], n_labels, axis=1).astype(dtype)
    scores[:, 0] = 0
    check_against_scipy(scores, np.arange(n_labels) != 1)


@both_libraries
@every_dtype
@pytest.mark.parametrize("n_labels", [2, 40, 300])
@pytest.mark.parametrize("scale", [0, 1e-6, 1, 30, 300, 1e4])
def test_spreads(scale, n_labels, dtype, library):
    check_against_scipy(*random_case(1, (50, n_labels), dtype, scale=scale), library=library)


@both_libraries
@every_dtype
@pytest.mark.parametrize("n_labels", [2, 3, 17, 129])
def test_largest_and_smallest_values(n_labels, dtype, library):
    top = largest(dtype)
    subnormal = float(np.array(1, f"u{dtype.itemsize}").view(dtype))
    values = np.array([top, top / 2, top / 3, 1, subnormal, 0])
    rng = np.random.default_rng(2)
    scores = rng.choice(np.concatenate([values, -values]), (300, n_labels)).astype(dtype)
    scores[0], scores[1] = top, -top
    for p_allow in (0.02, 0.6):
        _, allowed = random_case(2, scores.shape, p_allow=p_allow)
        check_against_scipy(scores, allowed, library=library)


@both_libraries
@pytest.mark.parametrize("n_labels", SHORT_AND_LONG)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float64, 1e14)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_common_offset_costs_no_digits(sign, dtype, offset, n_labels, library):
    scores, allowed = random_case(3, (20, n_labels), dtype)
    check_against_scipy(scores + dtype(sign * offset), allowed, library=library)


@pytest.mark.parametrize("n_labels", [2, 129])
@pytest.mark.parametrize(("dtype", "depth"), [(np.float32, 110), (np.float64, 760)])
def test_every_gap_down_to_underflow(dtype, depth, n_labels):
    scores = np.full((2000, n_labels), -INF, dtype)
    scores[:, 0], scores[:, -1] = 0, -np.linspace(0, depth, len(scores))
    check_against_scipy(scores, np.ones(n_labels, bool))
    check_against_scipy(scores, np.arange(n_labels) > 0)


@pytest.mark.parametrize("seed", range(150))
def test_random_shapes_dtypes_layouts_and_formats(seed):
    rng = np.random.default_rng(seed)

    def pick(options):
        return list(options.values())[rng.integers(len(options))]

    def broadcastable(leading):
        kept = [n if rng.random() < 0.7 else 1 for n in leading]
        return kept[rng.integers(len(kept) + 1) :] if rng.random() < 0.3 else kept

    leading = rng.integers(1, 7, size=rng.integers(5)).tolist()
    n_labels = int(2 ** rng.uniform(1, 10))
    scale, p_allow = 10 ** rng.uniform(-1, 2), rng.choice([0.01, 0.5, 0.99])
    scores, _ = random_case(
        rng, (*broadcastable(leading), n_labels), pick(FLOAT_DTYPES), scale=scale
    )
    _, allowed = random_case(rng, (*broadcastable(leading), n_labels), p_allow=p_allow)
    # Some scores are -inf, but each row keeps a finite one that is allowed.
    scores[rng.random(scores.shape) < rng.choice([0, 0.5])] = -INF
    safe = rng.integers(n_labels)
    scores[..., safe], allowed[..., safe] = 0.5, True

    given = pick(LAYOUTS)(scores), pick(MASK_FORMATS)(allowed, pick(LAYOUTS))
    check_against_scipy(scores, allowed, given)
    check_against_scipy(scores, allowed, given, library=reference)
