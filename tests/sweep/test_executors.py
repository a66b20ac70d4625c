import dataclasses
import multiprocessing
import pickle
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import itvcore as itv
from itvcore._sweep import job
from support.sweeps import figures, model, samples_saved

pytestmark = pytest.mark.usefixtures("short_batches")

GRID = {"loss": ["zero_one", "pairwise:hinge"], "n_samples": 150_001, "rng": 2}


class Watched(Executor):
    """Notes what is submitted to a pool of two, and how much of it is unfinished at once."""

    _max_workers = 2

    def __init__(self, pool):
        self.pool, self.futures, self.sizes, self.most_in_flight = pool, [], [], 0

    def submit(self, function, *arguments):
        self.sizes.append(len(pickle.dumps(arguments)))
        self.futures.append(self.pool.submit(function, *arguments))
        unfinished = sum(not future.done() for future in self.futures)
        self.most_in_flight = max(self.most_in_flight, unfinished)
        return self.futures[-1]


class Inline(Executor):
    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_any_executor_gives_the_same_bits(processes, path):
    expected = figures(itv.sweep(**GRID))
    assert figures(itv.sweep(**GRID, executor=Inline())) == expected
    assert figures(itv.sweep(**GRID, executor=processes, checkpoint=path)) == expected
    assert figures(itv.load_sweep(path)) == expected


def test_results_may_come_back_in_any_order_and_each_task_takes_one_thread(monkeypatch):
    expected = figures(itv.sweep(**GRID))
    summarise, rng, thread_counts = job.summarise, np.random.default_rng(0), set()

    def late(jobs, threads):
        thread_counts.add(threads)
        summaries = summarise(jobs, threads=threads)
        time.sleep(rng.uniform(0, 0.005))
        return summaries

    monkeypatch.setattr(job, "summarise", late)
    with ThreadPoolExecutor(5) as pool:
        assert figures(itv.sweep(**GRID, executor=pool)) == expected
    assert thread_counts == {1}


def test_large_cells_are_split_and_few_tasks_are_in_flight(processes):
    watched = Watched(processes)
    itv.sweep("zero_one", n_samples=2e6, executor=watched)
    assert len(watched.futures) > 10
    assert watched.most_in_flight <= 4


def test_small_cells_are_grouped(processes):
    watched = Watched(processes)
    itv.sweep("zero_one", fill=range(-500, 0), n_samples=10, executor=watched)
    assert len(watched.futures) < 10


def test_arrays_go_to_a_worker_about_once(processes):
    watched = Watched(processes)
    for seed in (0, 1):
        call = {"loss": "zero_one", **model(20_000, seed=seed), "n_samples": 2e6, "rng": 0}
        watched.sizes.clear()
        assert figures(itv.sweep(**call, executor=watched)) == figures([itv.estimate(**call)])
        deliveries = sum(size > 20_000 * 4 * 8 for size in watched.sizes)
        assert 1 <= deliveries <= 4 < len(watched.sizes) / 2


def test_a_worker_of_another_numerics_version_is_refused(processes, path):
    class Newer(Watched):
        def submit(self, function, sent, *others):
            newer = dataclasses.replace(sent, numerics_version=sent.numerics_version + 1)
            return super().submit(function, newer, *others)

    with pytest.raises(ValueError, match=r"numerics version.*install the same itvcore"):
        itv.sweep(**GRID, executor=Newer(processes), checkpoint=path)
    assert samples_saved(path) == 0


def test_a_failing_executor_ends_the_sweep_with_its_work_saved(path, monkeypatch):
    summarise, turns = job.summarise, threading.Semaphore(2)

    def failing(jobs, threads):
        if not turns.acquire(blocking=False):
            raise MemoryError
        return summarise(jobs, threads=threads)

    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(job, "summarise", failing)
        with pytest.raises(MemoryError):
            itv.sweep(**GRID, executor=pool, checkpoint=path)
    assert samples_saved(path) > 0
    assert figures(itv.sweep(**GRID, checkpoint=path)) == figures(itv.sweep(**GRID))
