"""Ctrl-C, fork, Python threads and the environment."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import itvcore as itv
from support.digests import of_masking
from support.processes import output_of, run_python

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


@posix_only
@pytest.mark.parametrize("n_threads", ["1", "2"])
def test_ctrl_c_stops_a_call_and_the_library_still_works(n_threads):
    code = """
        import os, signal, threading
        import numpy as np, itvcore as itv
        signal.signal(signal.SIGINT, signal.default_int_handler)
        scores = np.broadcast_to(np.zeros(10**6), (10**7, 10**6))
        # The first model has no rows, so the calling thread is soon left waiting for the second.
        x, labels = np.random.default_rng(0).random((50_000, 20)), np.arange(50_000) % 40
        allowed = np.repeat([[[False]], [[True]]], 40, axis=-1)
        on_rows = itv.entropy, itv.predict, itv.sample
        before = itv.estimate("zero_one", n_samples=1e5, rng=0).to_dict()
        for endless in [
            lambda: itv.estimate("zero_one", n_samples=1e12),
            lambda: itv.estimate("pairwise:logistic", n_classes=4096, fill=-50, n_samples=1e12),
            lambda: itv.estimate_rare("sparsemax", target_error=1e-9, max_evaluations=1e12),
            lambda: itv.fit_linear(x, labels, allowed, loss="margin:hinge", forbidden_label="skip"),
            *(lambda function=function: function(scores) for function in on_rows),
        ]:
            try:
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                endless()
            except KeyboardInterrupt:
                print(itv.estimate("zero_one", n_samples=1e5, rng=0).to_dict() == before)
                print(not any(f(scores[:2], np.arange(10**6) == 0).any() for f in on_rows))
    """
    assert output_of(code, ITVCORE_NUM_THREADS=n_threads).split() == ["True"] * 14


@posix_only
def test_a_forked_child_gets_the_same_result_even_if_the_parent_is_busy():
    code = """
        import os, signal, threading, time
        import itvcore as itv
        from support.digests import of_masking_formats
        def results():
            return itv.estimate("zero_one", rng=0).to_dict(), of_masking_formats([(40_000, 10)])
        itv.set_num_threads(3)
        expected = results()
        for busy in (False, True):
            if busy:
                settings = {"loss": "zero_one", "n_samples": 1e12}
                threading.Thread(target=itv.estimate, kwargs=settings, daemon=True).start()
                time.sleep(0.1)
            if os.fork() == 0:
                signal.alarm(120)
                os._exit(results() != expected)
            print(os.wait()[1])
    """
    assert output_of(code).split() == ["0", "0"]


def test_a_short_call_does_not_wait_for_another_threads_endless_one():
    code = """
        import threading, time
        import itvcore as itv
        settings = {"loss": "zero_one", "n_samples": 1e14}
        threading.Thread(target=itv.estimate, kwargs=settings, daemon=True).start()
        time.sleep(0.1)
        print(itv.estimate("zero_one").n_samples)
    """
    assert output_of(code) == "1000000"


def test_many_python_threads_get_their_own_results():
    def run(seed):
        if seed % 9 == 0:
            return of_masking([(30_000 + seed, 10)])
        return itv.estimate("zero_one", n_samples=100_000, rng=seed).to_dict()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(run, range(36))) == list(map(run, range(36)))


def test_the_environment_sets_the_threads():
    assert (
        output_of("import itvcore; print(itvcore.get_num_threads())", ITVCORE_NUM_THREADS="5")
        == "5"
    )


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_is_the_cores_that_the_process_may_use():
    code = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import itvcore
        print(itvcore.get_num_threads())
    """
    assert output_of(code, ITVCORE_NUM_THREADS="", OMP_NUM_THREADS="none") == "1"


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("", "1", 1), ("", "7,2", 7), ("3", "1", 3)]
)
def test_the_openmp_variable_counts_unless_ours_is_set(ours, openmp, expected):
    code = "import itvcore; print(itvcore.get_num_threads())"
    assert output_of(code, ITVCORE_NUM_THREADS=ours, OMP_NUM_THREADS=openmp) == str(expected)


@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads in /proc")
def test_no_more_threads_start_than_there_are_cores():
    code = """
        import os
        import numpy as np, itvcore as itv
        itv.set_num_threads(1024)
        itv.predict(np.broadcast_to(np.zeros(10**5), (200, 10**5)))
        itv.sweep("zero_one", n_samples=1e6, rng=0, progress=False)
        names = [open(f"/proc/self/task/{t}/comm").read() for t in os.listdir("/proc/self/task")]
        print(sum(name.startswith("itvcore-") for name in names) < len(os.sched_getaffinity(0)))
    """
    assert output_of(code) == "True"


def test_flushing_subnormals_changes_no_bit_and_stays_on():
    pytest.importorskip("torch")
    code = """
        import numpy as np, torch, itvcore as itv
        scores = 40 * np.random.default_rng(0).standard_normal((100_000, 10), np.float32)
        allowed = np.arange(10) < 5
        def results():
            _, grads = itv.learn.loss_and_grad(scores, allowed, loss="nll")
            return itv.entropy(scores).tobytes(), itv.softmax(scores).tobytes(), grads.tobytes()
        itv.set_num_threads(1)
        expected = results()
        itv.set_num_threads(2)  # So the pool is made while they are flushed.
        flushes = torch.set_flush_denormal(True)
        print(results() == expected, flushes == (np.float32(1e-37) / np.float32(100) == 0))
        torch.set_flush_denormal(False)
        print(results() == expected)
    """
    assert output_of(code).split() == ["True"] * 3


@pytest.mark.parametrize(
    ("name", "value"),
    [("ITVCORE_NUM_THREADS", "0"), ("ITVCORE_NUM_THREADS", "many"), ("ITVCORE_SIMD", "mmx")],
)
def test_a_bad_variable_is_named(name, value):
    done = run_python("-m", "itvcore", "estimate", "--loss", "zero_one", **{name: value})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert name in done.stderr


@pytest.mark.parametrize("n", [0, -1, 1025, 10**30, 1.5, "2", None])
def test_a_bad_number_of_threads_is_refused(n):
    before = itv.get_num_threads()
    with pytest.raises((ValueError, TypeError), match="threads"):
        itv.set_num_threads(n)
    assert itv.get_num_threads() == before


def test_importing_loads_nothing_optional():
    code = "import sys, itvcore, itvcore._cli; itvcore._cli._parser(); print(*sys.modules)"
    optional = {"torch", "sklearn", "scipy", "matplotlib", "pandas", "dask", "distributed", "tqdm"}
    assert not optional & set(output_of(code).split())
