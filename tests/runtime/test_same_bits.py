import json

import pytest

import itvcore as itv
from support import digests
from support.processes import run_python


def test_any_number_of_threads_gives_the_same_bits():
    results = []
    for threads in (1, 2, 4):
        itv.set_num_threads(threads)
        results.append(digests.digests(300_000))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("level", ["avx2", "baseline"])
def test_a_lower_simd_level_gives_the_same_bits(level):
    if itv.simd_level() not in {"avx2": ["avx512"], "baseline": ["avx512", "avx2"]}[level]:
        pytest.skip(f"this CPU has no level above {level}")
    done = run_python(digests.__file__, ITVCORE_SIMD=level)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [level, digests.digests(20_000)]
