import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import itvcore as itv
from itvcore._engine.store import lines
from itvcore._sweep import job
from support.processes import run_python
from support.sweeps import figures, read_records, samples_saved, wait_until

GRID = {"loss": ["zero_one", "cross_entropy"], "n_classes": [3, 10], "rng": 5}
SCRIPT = f"""
import sys, time
import itvcore as itv
from itvcore._engine.run import execution, grid
execution.BATCH_SECONDS, grid.SAVE_SECONDS = 0.002, 0.0
# However fast the machine, the run lasts long enough to be killed several times.
itv.set_num_threads(1)
compute = execution.compute
execution.compute = lambda *arguments: time.sleep(0.02) or compute(*arguments)
options = eval(sys.argv[3]) if sys.argv[3:] else {{}}
itv.sweep(**{GRID}, checkpoint=sys.argv[1], n_samples=float(sys.argv[2]), **options)
"""


@contextlib.contextmanager
def running(script, *arguments):
    with subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)]) as process:
        try:
            yield process
        finally:
            process.kill()


def test_kills_at_random_moments_change_nothing(path, computed):
    rng = np.random.default_rng(0)
    n_samples, saved = 2_000_001, 0
    for _ in range(5):
        with running(SCRIPT, path, n_samples):
            wait_until(lambda before=saved: samples_saved(path) > before or before == 4 * n_samples)
            time.sleep(rng.uniform(0, 0.05))
        assert samples_saved(path) >= saved
        saved = samples_saved(path)
    assert 0 < saved < 4 * n_samples
    s = itv.sweep(**GRID, n_samples=n_samples, checkpoint=path)
    assert sum(computed) == 4 * n_samples - saved
    assert figures(s) == figures(itv.sweep(**GRID, n_samples=n_samples))


def test_a_killed_shard_with_a_judge_resumes_and_merges(path, tmp_path, computed):
    options, saved = {"judge": "margin:hinge", "shard": (1, 2)}, 0
    for _ in range(2):
        with running(SCRIPT, path, 1_000_001, options):
            wait_until(lambda before=saved: samples_saved(path) > before)
        saved = samples_saved(path)
    call = {**GRID, "n_samples": 1_000_001, "judge": "margin:hinge"}
    parts = [tmp_path / "first.jsonl", path]
    itv.sweep(**call, shard=(0, 2), checkpoint=parts[0])
    with pytest.warns(UserWarning, match="unfinished shards: 1\\."):
        assert itv.load_sweep(parts).n_unfinished
    itv.sweep(**call, shard=(1, 2), checkpoint=path)
    assert sum(computed) == 4 * 1_000_001 - saved
    assert figures(itv.load_sweep(parts)) == figures(itv.sweep(**call))


def test_a_long_cell_is_saved_within_seconds_and_a_second_writer_is_refused(path):
    script = (
        "import sys, itvcore; itvcore.sweep('zero_one', n_samples=1e14, checkpoint=sys.argv[1])"
    )
    with running(script, path):
        wait_until(lambda: samples_saved(path))
        with pytest.raises(ValueError, match="another sweep is writing"):
            itv.sweep("cross_entropy", n_samples=10, checkpoint=path)
    assert b"cross_entropy" not in path.read_bytes()
    assert itv.load_sweep(path).n_unfinished == 1
    assert len(itv.sweep("cross_entropy", n_samples=10, checkpoint=path)) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_does_not_hold_the_lock_of_its_killed_parent(path):
    script = """
import os, sys, time
from concurrent.futures import Executor
import itvcore as itv
class Forking(Executor):
    def submit(self, *_):
        if not os.fork():
            print(os.getpid(), flush=True)
        time.sleep(120)
itv.sweep("zero_one", checkpoint=sys.argv[1], executor=Forking())
"""
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as parent:
        orphan = int(parent.stdout.readline())
        parent.kill()
    try:
        assert len(itv.sweep("zero_one", n_samples=10, checkpoint=path)) == 1
    finally:
        os.kill(orphan, signal.SIGKILL)


@pytest.mark.usefixtures("short_batches")
def test_a_file_cut_at_any_byte_resumes(path, computed):
    call = {**GRID, "n_samples": 60_001, "checkpoint": path}
    expected, whole = figures(itv.sweep(**call)), path.read_bytes()
    line_ends = [i for i, byte in enumerate(whole) if byte == ord("\n")]
    cuts = [0, 1, 20, *(end + step for end in line_ends[:3] for step in (-1, 0, 1))]
    for i, cut in enumerate([*cuts, *np.random.default_rng(0).integers(len(whole), size=25)]):
        # After a power cut, the lost end of a file may read as zeros.
        zeros = bytes(30 * (i % 3 == 2 and cut not in line_ends))
        path.write_bytes(whole[:cut] + zeros)
        saved = samples_saved(path)
        computed.clear()
        assert figures(itv.sweep(**call)) == expected == figures(itv.load_sweep(path))
        assert sum(computed) == 4 * 60_001 - saved
        assert path.read_bytes().startswith(whole[: whole.rfind(b"\n", 0, cut) + 1])


def test_ctrl_c_saves_what_is_done(path, short_batches, monkeypatch):
    summarise, calls = job.summarise, []

    def interrupted(jobs, **options):
        calls.append(sum(span.stop - span.start for span in jobs))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return summarise(jobs, **options)

    monkeypatch.setattr("itvcore._engine.run.grid.SAVE_SECONDS", 1e9)
    monkeypatch.setattr(job, "summarise", interrupted)
    with pytest.raises(KeyboardInterrupt):
        itv.sweep("zero_one", n_samples=1e12, checkpoint=path)
    assert samples_saved(path) == sum(calls[:2])


@pytest.mark.skipif(sys.platform == "win32", reason="there SIGTERM can't be caught")
def test_sigterm_saves_what_is_done(path):
    script = """
import signal, sys
import itvcore as itv
from itvcore._engine.run import execution, grid
execution.BATCH_SECONDS, grid.SAVE_SECONDS = 0.002, 1e9
compute, calls = execution.compute, []
def terminated(function, spans, threads):
    if len(calls) == 2:
        print(sum(calls))
        signal.raise_signal(signal.SIGTERM)
    calls.append(sum(span.stop - span.start for span in spans))
    return compute(function, spans, threads)
execution.compute = terminated
itv.sweep("zero_one", n_samples=1e12, checkpoint=sys.argv[1])
"""
    done = run_python("-c", script, path)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, "")
    assert samples_saved(path) == int(done.stdout) > 0
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, print])
def test_a_sweep_leaves_the_handler_of_sigterm_as_it_was(path, handler):
    before = signal.signal(signal.SIGTERM, handler)
    itv.sweep("zero_one", n_samples=10, checkpoint=path)
    assert signal.signal(signal.SIGTERM, before) is handler


@pytest.mark.usefixtures("short_batches")
def test_ctrl_c_in_the_middle_of_a_save_leaves_a_sound_file(path, monkeypatch):
    append, calls = lines.LineFile.append, []

    def interrupted(file, records):
        append(file, records)
        calls.append(records)
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(lines.LineFile, "append", interrupted)
    with pytest.raises(KeyboardInterrupt):
        itv.sweep("zero_one", n_samples=1e12, rng=0, checkpoint=path)
    (e,) = itv.load_sweep(path)
    assert figures([e]) == figures([itv.estimate("zero_one", n_samples=e.n_samples, rng=0)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_loses_nothing_already_written(path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))"
    command = [sys.executable, "-B", "-c", limit + SCRIPT, path, "400000"]
    failed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "can't write to the checkpoint" in failed.stderr.splitlines()[-1]
    assert samples_saved(path) > 0
    written = path.read_bytes().rpartition(b"\n")[0]
    s = itv.sweep(**GRID, n_samples=400_000, checkpoint=path)
    assert figures(s) == figures(itv.sweep(**GRID, n_samples=400_000))
    assert path.read_bytes().startswith(written)
    assert read_records(path)[-1]["summary"]["n_samples"] == 400_000
