"""Feeds a planner's batches to this process's threads, or to an executor."""

import contextlib
import queue
import sys
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

from itvcore._engine.job import Compute, Work
from itvcore._engine.run.cluster import Cluster
from itvcore._engine.run.planner import Assignment, Planner
from itvcore._engine.run.pool import Pool
from itvcore._engine.run.task import Task, compute, pack
from itvcore._runtime.settings import get_num_threads

BATCH_SECONDS = 1.0
_SHORTEST_TASK_SECONDS = 0.05
# On a large cluster tasks grow longer, so that this process can keep up with their results.
_TASKS_PER_SECOND = 50
# One runs and one waits, so that no worker idles while a result travels.
_TASKS_PER_SLOT = 2


def connect(executor: object, grid: Iterable[Work]) -> Pool | Cluster:
    arrays = {name: getattr(w.settings, field) for w in grid for field, name in w.arrays.items()}
    if isinstance(executor, Executor):
        return Pool(executor, arrays)
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(executor, distributed.Client):
        if executor.asynchronous or executor.status != "running":
            raise ValueError("executor is a Dask Client that is closed or asynchronous: open one")
        return Cluster(executor, arrays)
    raise TypeError(
        "executor must be None, a concurrent.futures.Executor or a Dask Client, such as "
        f"Client(cluster) or Client(address), not {executor!r:.60}"
    )


def run_here(function: Compute, planner: Planner) -> Generator[None, None, None]:
    """Yields after each batch."""
    while batch := planner.next_batch(BATCH_SECONDS):
        planner.receive(batch, *compute(function, [each.span for each in batch], get_num_threads()))
        yield


def run_on_workers(
    function: Compute, planner: Planner, workers: Pool | Cluster
) -> Generator[None, None, None]:
    """Yields between tasks, and often while it waits, for saving and for Ctrl-C on Windows."""
    in_flight: dict[Task, tuple[Sequence[Assignment], Any]] = {}
    ended: queue.SimpleQueue[Task] = queue.SimpleQueue()

    def launch(task: Task, batch: Sequence[Assignment]) -> None:
        future = workers.submit(task)
        in_flight[task] = batch, future
        future.add_done_callback(lambda _: ended.put(task))

    try:
        while planner.steps_left:
            n_slots = workers.n_slots()
            while len(in_flight) < _TASKS_PER_SLOT * n_slots and (
                batch := planner.next_batch(_task_seconds(planner, n_slots))
            ):
                launch(pack(function, batch), batch)
            yield
            try:
                task = ended.get(timeout=0.2)
            except queue.Empty:
                continue
            assigned, future = in_flight.pop(task)
            if result := workers.collect(task, future):
                planner.receive(assigned, *result)
            else:
                launch(task, assigned)
    finally:
        for _, future in in_flight.values():
            # A broken connection must not hide the error that ended the run.
            with contextlib.suppress(Exception):
                future.cancel()


def _task_seconds(planner: Planner, n_slots: int) -> float:
    """Tasks shrink towards the end, so that the workers finish together."""
    share = planner.seconds_left / (2 * _TASKS_PER_SLOT * n_slots)
    longest = max(BATCH_SECONDS, n_slots / _TASKS_PER_SECOND)
    return min(longest, max(_SHORTEST_TASK_SECONDS, share))
