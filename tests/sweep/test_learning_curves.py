"""Learning curves on the engine: however the trials are divided, they give the same bits."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import itvcore as itv
from itvcore._cli import main
from itvcore._core import train
from support.sweeps import curve_call, wait_until

pytestmark = pytest.mark.usefixtures("short_batches")

SCRIPT = """
import sys, time
sys.path[:0] = sys.argv[2:]
import itvcore as itv
from itvcore._engine.run import execution, grid
from support.sweeps import curve_call
execution.BATCH_SECONDS, grid.SAVE_SECONDS = 0.0001, 0.0
compute = execution.compute
execution.compute = lambda *arguments: time.sleep(0.2) or compute(*arguments)
itv.learning_curve(**curve_call(), checkpoint=sys.argv[1])
"""


@pytest.fixture(scope="module")
def expected():
    return itv.learning_curve(**curve_call()).to_dict()


@pytest.fixture
def n_computed(monkeypatch):
    counts, run_trials = [], train.run_trials

    def counting(experiment, seed, start, stop, threads):
        counts.append(stop - start)
        return run_trials(experiment, seed, start, stop, threads)

    monkeypatch.setattr(train, "run_trials", counting)
    return lambda: sum(counts)


def test_it_resumes_after_a_kill(expected, path, n_computed):
    with subprocess.Popen([sys.executable, "-c", SCRIPT, path, *sys.path]) as process:
        try:
            wait_until(lambda: path.exists() and path.read_bytes().count(b"\n") > 3)
        finally:
            process.kill()
    saved = itv.load_sweep(path)
    assert saved.partial
    assert "Unfinished cells" in str(saved)
    assert itv.learning_curve(**curve_call(), checkpoint=path).to_dict() == expected
    assert n_computed() == 4 * 41 - sum(cell.n_trials for cell in saved) < 4 * 41


def test_it_extends_to_more_trials_and_cells(expected, path, n_computed):
    itv.learning_curve(**curve_call(n_train=12, n_trials=17), checkpoint=path)
    with ThreadPoolExecutor(2) as pool:
        curve = itv.learning_curve(**curve_call(rng=None), checkpoint=path, executor=pool)
    assert curve.to_dict() == expected == itv.load_sweep(path).to_dict()
    assert n_computed() == 4 * 41


def test_a_data_set_is_known_by_its_content(path, n_computed):
    data = curve_call()["task"][1]
    changed = data.x.copy()
    changed[-1, -1] += 1e-12
    for x, n_new in (data.x, 82), (data.x.tolist(), 82), (changed, 164):
        task = itv.Dataset(x, data.labels, data.allowed)
        itv.learning_curve(**curve_call(task=task), checkpoint=path)
        assert n_computed() == n_new


def test_its_shards_merge_and_the_commands_open_them(expected, path, tmp_path, capsys):
    parts = [str(tmp_path / f"part{i}.jsonl") for i in range(3)]
    for i, part in enumerate(parts):
        assert itv.learning_curve(**curve_call(), shard=(i, 3), checkpoint=part).partial
    with pytest.warns(UserWarning, match="shards: 0"):
        assert itv.merge([tmp_path / "absent", *parts[1:]], path).missing_shards == [0]
    assert itv.merge(iter(parts), path).to_dict() == expected
    for command in ["merge", *parts, "--out", str(path)], ["report", str(path)], ["report", *parts]:
        assert main([*command, "--json"]) == 0
        assert json.loads(capsys.readouterr().out) == expected
    for _ in range(2):
        assert main(["report", str(path), "--csv", str(tmp_path / "cells.csv")]) == 0


def test_the_checkpoints_of_a_sweep_and_a_curve_are_kept_apart(path, tmp_path):
    itv.sweep("zero_one", n_samples=10, rng=0, checkpoint=path)
    itv.learning_curve(**curve_call(n_trials=1), checkpoint=(other := tmp_path / "curve"))
    before = path.read_bytes()
    for call in (
        lambda: itv.learning_curve(**curve_call(), checkpoint=path),
        lambda: itv.merge([other], path),
        lambda: itv.load_sweep([other, path]),
    ):
        with pytest.raises(ValueError, match="checkpoint of 'sweep', not of 'learning_curve'"):
            call()
    assert path.read_bytes() == before
