"""No result depends on the number of threads or on the SIMD level."""

import json

import pytest

import itvcore as itv
from support import digests
from support.processes import output_of

LARGE_CALLS = {
    "masking": lambda: digests.of_masking(digests.LARGE_SHAPES),
    "learning": lambda: digests.of_learning(digests.LARGE_SHAPES),
    "sequences": lambda: digests.of_sequences(1000),
    "curves": digests.of_curves,
    "monte_carlo": lambda: digests.of_monte_carlo(300_000),
}


@pytest.mark.parametrize("calls", LARGE_CALLS.values(), ids=LARGE_CALLS)
def test_any_number_of_threads_gives_the_same_bits(calls):
    itv.set_num_threads(1)
    expected = calls()
    for threads in (2, 3, 4):
        itv.set_num_threads(threads)
        assert calls() == expected


@pytest.mark.parametrize("level", ["avx2", "baseline"])
def test_a_lower_simd_level_gives_the_same_bits(level):
    if itv.simd_level() not in {"avx2": ["avx512"], "baseline": ["avx512", "avx2"]}[level]:
        pytest.skip(f"this CPU has no level above {level}")
    code = """
        import json
        import itvcore as itv
        from support import digests
        print(json.dumps([itv.simd_level(), digests.of_small_calls()]))
    """
    assert json.loads(output_of(code, ITVCORE_SIMD=level)) == [level, digests.of_small_calls()]
