"""Many Python threads call at once, which on a free-threaded build they really do."""

import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import itvcore as itv
from support.digests import digest
from support.processes import output_of

N_THREADS = 8
free_threaded = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has the GIL"
)


def test_threads_that_share_inputs_and_objects_get_the_usual_results():
    rng = np.random.default_rng(0)
    scores, labels = rng.standard_normal((40, 50, 3)), rng.integers(1, 3, (40, 50))
    allowed = itv.Bitmask.from_bool([False, True, True])

    def calls():
        chain = itv.Chain.from_tags(["O", "B-X", "I-X"], "BIO")
        rules = itv.Rules.from_hierarchy({"a": None, "b": "a", "c": "a"})
        custom = itv.CustomLoss(lambda h: np.logaddexp.reduce(h, -1, keepdims=True) - h)
        return [
            lambda: itv.log_softmax(scores, allowed),
            lambda: itv.sample(scores, allowed, top_p=0.9, rng=0),
            lambda: itv.loss_and_grad(scores, labels, allowed, loss="focal")[1],
            lambda: itv.loss_values(scores, labels, allowed, loss=custom),
            lambda: itv.audit(scores, labels, allowed).n_fixed,
            lambda: itv.fit_linear(scores, labels).weights,
            lambda: itv.estimate("poly1", n_samples=5_000, rng=0).gap.mean,
            lambda: itv.sweep(["brier", "zero_one"], n_samples=2_000, rng=0)[1].gap.mean,
            lambda: chain.marginals(scores),
            lambda: rules.marginals(scores),
        ]

    # The shared objects are fresh, so that the threads also race to set them up.
    expected, shared, start = [digest(f()) for f in calls()], calls(), threading.Barrier(N_THREADS)

    def work(_):
        start.wait()
        return [digest(call()) for call in shared * 3]

    with ThreadPoolExecutor(N_THREADS) as pool:
        assert list(pool.map(work, range(N_THREADS))) == [expected * 3] * N_THREADS


def test_threads_race_to_load_the_names():
    code = f"""
        from concurrent.futures import ThreadPoolExecutor
        import itvcore as itv
        with ThreadPoolExecutor({N_THREADS}) as pool:
            print(len(list(pool.map(lambda name: getattr(itv, name), itv.__all__))))
    """
    assert int(output_of(code)) == len(itv.__all__)


@free_threaded
def test_the_gil_stays_off():
    code = "import sys, itvcore; itvcore.predict([1.0, 2.0], None); print(sys._is_gil_enabled())"
    assert output_of(code, PYTHON_GIL="") == "False"
    assert not sys._is_gil_enabled()
