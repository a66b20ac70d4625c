"""Threads, SIMD levels, Ctrl-C and the examples."""

import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import itvcore as itv

EXAMPLES = Path(__file__).parents[2] / "examples"
FIGURES = """
import numpy as np, itvcore as itv
for n, k in [(30_001, 5), (701, 203)]:
    rng = np.random.default_rng(0)
    scores, allowed = 5 * rng.random((n, k)), rng.random((n, k)) < 0.7
    labels = itv.sample(scores, temperature=2, rng=0)
    scores[::7, 1] = np.where(labels[::7] == 1, 0, -np.inf)
    probs = itv.softmax(rng.random((n, k)))
    print(itv.audit(scores, labels, allowed, probs=probs).to_dict())
    print(itv.compare({"a": scores, "b": scores.round()}, labels, allowed).to_dict())
    arrays = (probs, labels, allowed, itv.softmax(scores))
    q, y, mask, p = (x[1:].reshape(4, -1, *x.shape[1:]) for x in arrays)
    print(itv.audit(q, y, mask, probs=p).to_dict())
    print(itv.compare({"a": q, "b": p}, y, mask).to_dict())
"""


def test_the_same_bits_at_any_thread_count_and_simd_level():
    outputs = {
        subprocess.run(
            [sys.executable, "-c", FIGURES],
            env=os.environ | {"ITVCORE_NUM_THREADS": threads, "ITVCORE_SIMD": level},
            capture_output=True,
            check=True,
        ).stdout
        for threads, level in [("1", ""), ("2", "avx2"), ("5", ""), ("3", "baseline")]
    }
    assert len(outputs) == 1


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("shape", [(10**11, 10), (10**6, 10**6)], ids=["rows", "fit"])
@pytest.mark.parametrize("compares", [False, True])
def test_ctrl_c(shape, compares):
    scores = np.broadcast_to(np.linspace(0, 9, shape[1]), shape)
    labels = np.broadcast_to(1, shape[0])
    call, first = (itv.compare, {"a": scores, "b": scores}) if compares else (itv.audit, scores)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.monotonic()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        with pytest.raises(KeyboardInterrupt):
            call(first, labels, None, scores_are="logits")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 10
    assert itv.audit([[2.0, 1.0]], [1], [False, True]).n_fixed == 1


def test_the_digits_example(capsys):
    runpy.run_path(str(EXAMPLES / "audit_digits.py"))
    output = capsys.readouterr().out
    changes = [float(x) for x in re.findall(r"change in accuracy +(\S+)%", output)]
    assert np.sign(changes).tolist() == [1, 1, 1, -1, -1, -1]
    n_broken = [int(x) for x in re.findall(r"broken +(\d+) rows", output)]
    assert n_broken[:3] == [0, 0, 0]
    assert min(n_broken[3:]) > 100


def test_the_tied_models_example(capsys):
    runpy.run_path(str(EXAMPLES / "audit_tied_models.py"))
    output = " ".join(capsys.readouterr().out.split())
    assert "tie within noise before masking; after it, calibrated is better" in output
    assert "top-only: zero-one relative error 0.000 before masking and 0.0" in output
