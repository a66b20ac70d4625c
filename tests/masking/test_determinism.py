"""A row's result doesn't depend on its batch. Threads and SIMD levels are in tests/runtime."""

import pytest

from masking.oracle import FUNCTIONS, random_case
from support.arrays import assert_same_bits


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_labels", [2, 10, 33, 128, 129, 1000])
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "sample"])
def test_a_row_gives_the_same_alone_as_in_a_batch(name, n_labels, dtype):
    scores, allowed = random_case(1, (37, n_labels), dtype)
    alone = [FUNCTIONS[name](*row) for row in zip(scores, allowed, strict=True)]
    assert_same_bits(alone, FUNCTIONS[name](scores, allowed))
