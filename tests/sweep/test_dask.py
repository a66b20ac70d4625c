import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.sweeps import curve_call, figures, model, samples_saved, wait_until

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.usefixtures("short_batches")

LOCAL = {"host": "127.0.0.1", "dashboard_address": None}
# Even without a dashboard, the scheduler would serve its status pages on all interfaces.
NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


@pytest.fixture(scope="module")
def client():
    with (
        # On a busy machine, a killed worker's restart may take longer than Dask would wait.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=NO_DASHBOARD, **LOCAL
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_bits(client):
    call = {"loss": ["zero_one", "binary:hinge"], "n_samples": 100_001, "rng": 0}
    for options in ({}, {"stop_after_violations": 9000}):
        expected = figures(itv.sweep(**call, **options))
        assert figures(itv.sweep(**call, **options, executor=client)) == expected


def test_a_learning_curve_has_the_same_bits_on_it(client):
    expected = itv.learning_curve(**curve_call()).to_dict()
    assert itv.learning_curve(**curve_call(), executor=client).to_dict() == expected


def test_judges_weights_and_custom_losses_run_on_it(client):
    mine = itv.CustomLoss(lambda h: -itv.log_softmax(h), key="1")
    call = {"judge": "zero_one", "class_weights": [1, 2, 4], "rng": 0}
    for loss, options in (
        (["cross_entropy", "margin:hinge"], {"target_stderr": 0.004}),
        (mine, {"n_samples": 50}),
    ):
        expected = figures(itv.sweep(loss, **call, **options))
        assert figures(itv.sweep(loss, **call, **options, executor=client)) == expected


def test_arrays_are_sent_once_and_freed_afterwards(client, monkeypatch):
    submit, sizes = client.submit, []

    def watched(function, *arguments, **options):
        sizes.append(len(pickle.dumps((function, arguments[:1]))))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", watched)
    arrays = {**model(5000), "allowed": itv.Rows(np.ones((40_000, 4)))}
    call = {"loss": ["zero_one", "cross_entropy"], **arrays, "n_samples": 100_000, "rng": 0}
    assert figures(itv.sweep(**call, executor=client)) == figures(itv.sweep(**call))
    assert sum(size > 160_000 for size in sizes) == 3 < len(sizes) - 1
    wait_until(lambda: not any(client.has_what().values()))


def test_an_adaptive_cluster_without_workers_starts_one():
    call = {"loss": "zero_one", **model(), "n_samples": 10_000, "rng": 0}
    options = {"processes": False, "protocol": "tcp://", "scheduler_kwargs": NO_DASHBOARD}
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **options, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        with pytest.warns(UserWarning, match="no workers yet"):
            assert figures(itv.sweep(**call, executor=client)) == figures(itv.sweep(**call))


def test_a_worker_that_dies_as_the_arrays_go_out_changes_nothing(client, monkeypatch):
    client.wait_for_workers(2, timeout=120)
    submit, workers = client.submit, list(client.run(os.getpid).values())

    def deadly(*arguments, **options):
        future = submit(*arguments, **options)
        if workers:
            os.kill(workers.pop(), KILL)
        return future

    monkeypatch.setattr(client, "submit", deadly)
    call = {"loss": "zero_one", **model(100_000), "n_samples": 50_000, "rng": 0}
    assert figures(itv.sweep(**call, executor=client)) == figures(itv.sweep(**call))
    assert not workers


@pytest.mark.parametrize(
    ("n_killed", "arrays"), [(1, {}), (2, model())], ids=["one", "all, with the arrays"]
)
def test_workers_killed_mid_run_change_nothing(client, path, n_killed, arrays):
    call = {"loss": "zero_one", **arrays, "n_samples": 2_000_001, "rng": 0}
    client.wait_for_workers(2, timeout=120)
    workers = list(client.run(os.getpid).values())
    background = ThreadPoolExecutor(1)
    running = background.submit(itv.sweep, **call, executor=client, checkpoint=path)
    background.shutdown(wait=False)
    wait_until(lambda: running.done() or samples_saved(path))
    for worker in workers[:n_killed]:
        os.kill(worker, KILL)
    assert samples_saved(path) < call["n_samples"]
    s = running.result(timeout=120)
    assert figures(s) == figures([itv.estimate(**call)]) == figures(itv.load_sweep(path))


def test_the_command_takes_a_scheduler(client, tmp_path, capsys, computed):
    study = tmp_path / "study.toml"
    study.write_text('loss = "zero_one"\nn_samples = 5e4\nseed = 3')
    assert main(["sweep", str(study), "--scheduler", client.scheduler.address, "--json"]) == 0
    expected = itv.estimate("zero_one", n_samples=5e4, rng=3).to_dict()
    assert json.loads(capsys.readouterr().out)["cells"] == [expected]
    assert not computed


def test_a_closed_client_is_refused(client):
    closed = distributed.Client(client.scheduler.address, set_as_default=False)
    closed.close()
    with pytest.raises(ValueError, match="closed"):
        itv.sweep("zero_one", executor=closed)


def test_a_scheduler_out_of_reach_gets_one_line_and_a_prompt_exit(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('loss = "zero_one"')
    # Bound but not listening, so the port refuses and is nobody else's.
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        ended = subprocess.run(
            [sys.executable, "-m", "itvcore", "sweep", study, "--scheduler", address],
            env={**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"},
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
    assert ended.returncode == 2
    (line,) = ended.stderr.splitlines()
    assert "can't reach a Dask scheduler" in line
