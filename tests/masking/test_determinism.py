"""Results do not depend on threads, vector width, batch or process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from masking.oracle import FUNCTIONS, random_case
from support.arrays import assert_same_bits, threads

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(program, **environment):
    command, env = [sys.executable, "-c", program], {**os.environ, **environment}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(60_001, 10), (601, 1000), (5, 128_256)], ids=str)
def test_any_thread_count(shape, dtype):
    scores, allowed = random_case(0, shape, dtype)
    for function in FUNCTIONS.values():
        with threads(1):
            expected = function(scores, allowed)
        for count in (2, 4):
            with threads(count):
                assert_same_bits(function(scores, allowed), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_labels", [2, 10, 33, 128, 129, 1000])
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "sample"])
def test_a_row_gives_the_same_alone_as_in_a_batch(name, n_labels, dtype):
    scores, allowed = random_case(1, (37, n_labels), dtype)
    alone = [FUNCTIONS[name](*row) for row in zip(scores, allowed, strict=True)]
    assert_same_bits(alone, FUNCTIONS[name](scores, allowed))


def test_calls_from_several_python_threads():
    scores, allowed = random_case(2, (30_000, 10))
    expected = [function(scores, allowed) for function in FUNCTIONS.values()]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda function: function(scores, allowed), FUNCTIONS.values())
    for result, alone in zip(results, expected, strict=True):
        assert_same_bits(result, alone)


DIGEST = """
import hashlib
import numpy as np
import itvcore as itv

def digest(shapes):
    rng, hashed = np.random.default_rng(0), hashlib.sha256()
    for shape in shapes:
        for dtype in (np.float16, np.float32, np.float64):
            scores = (20 * rng.standard_normal(shape)).astype(dtype)
            booleans = rng.random(shape) < 0.5
            booleans[:, 1] = True
            for allowed in (booleans, itv.Bitmask.from_bool(booleans)):
                for f in (itv.mask, itv.softmax, itv.log_softmax, itv.entropy, itv.predict):
                    hashed.update(f(scores, allowed))
                hashed.update(itv.log_prob_allowed(scores, allowed))
                hashed.update(itv.top_k(scores, allowed, k=4))
                hashed.update(itv.sample(scores, allowed, temperature=7, rng=0))
    return hashed.hexdigest()
"""


def test_any_vector_width():
    program = DIGEST + "print(digest([(37, k) for k in (2, 10, 33, 128, 129, 5000)]))"
    expected = run_python(program)
    for level in ("avx2", "baseline"):
        assert run_python(program, ITVCORE_SIMD=level) == expected


@posix_only
def test_a_forked_child_gets_the_same_results():
    program = """
import multiprocessing
itv.set_num_threads(2)
shapes = [(40_000, 10)]
expected = digest(shapes)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(digest, [shapes]).get(60) == expected)
"""
    assert run_python(DIGEST + program) == "True\n"


@posix_only
@pytest.mark.parametrize("n_threads", ["1", "2"])
def test_ctrl_c_stops_a_call_that_would_take_hours(n_threads):
    program = """
import signal
import numpy as np
import itvcore as itv

signal.signal(signal.SIGALRM, signal.default_int_handler)
scores = np.broadcast_to(np.zeros(10**6), (10**7, 10**6))
for function in (itv.entropy, itv.predict, itv.sample):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        function(scores)
    except KeyboardInterrupt:
        print(function(scores[:2], np.arange(10**6) == 0).sum() == 0)
"""
    assert run_python(program, ITVCORE_NUM_THREADS=n_threads) == "True\n" * 3
