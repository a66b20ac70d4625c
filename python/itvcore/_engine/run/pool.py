"""Runs tasks on a `concurrent.futures.Executor`.

An executor can't send data to a chosen worker. So tasks go without arrays, a worker that lacks
one says so at once, and the task is resent with it. That worker is idle, so it is the one to
pick the task up, and it keeps the array.
"""

import os
import uuid
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from itvcore._engine.run.task import Arrays, Task, TaskResult, run_task, worker_name

# In a worker: the arrays of the latest sweep that sent any, under that sweep's token.
_kept: dict[str, Arrays] = {}


@dataclass(frozen=True)
class _MissingArrays:
    worker: str
    array_names: frozenset[str]


def _run_with_kept_arrays(task: Task, token: str, sent: Arrays) -> TaskResult | _MissingArrays:
    arrays = {**_kept.get(token, {}), **sent}
    if sent:
        _kept.clear()
        _kept[token] = arrays
    lacking = task.array_names.difference(arrays)
    return _MissingArrays(worker_name(), lacking) if lacking else run_task(task, arrays)


class Pool:
    def __init__(self, executor: Executor, arrays: Arrays) -> None:
        self._executor, self._arrays = executor, arrays
        self._token = uuid.uuid4().hex
        # The tasks that carry arrays, and for whom.
        self._deliveries: dict[Task, _MissingArrays] = {}
        # Threads, and processes forked from here on, need nothing sent.
        _kept[self._token] = dict(arrays)

    def n_slots(self) -> int:
        """How many tasks can run at once."""
        # The standard pools have the first of these, and mpi4py's has the second.
        sizes = (getattr(self._executor, name, None) for name in ("_max_workers", "num_workers"))
        return next((size for size in sizes if isinstance(size, int)), 0) or os.cpu_count() or 1

    def submit(self, task: Task) -> "Future[TaskResult | _MissingArrays]":
        names = self._deliveries[task].array_names if task in self._deliveries else ()
        sent = {name: self._arrays[name] for name in names}
        return self._executor.submit(_run_with_kept_arrays, task, self._token, sent)

    def collect(
        self, task: Task, future: "Future[TaskResult | _MissingArrays]"
    ) -> TaskResult | None:
        """The result of a future that has ended, or None if the task must be resubmitted."""
        outcome = future.result()
        carried = self._deliveries.pop(task, None)
        if isinstance(outcome, TaskResult):
            return outcome
        if all(delivery.worker != outcome.worker for delivery in self._deliveries.values()):
            names = outcome.array_names.union(carried.array_names if carried else ())
            self._deliveries[task] = _MissingArrays(outcome.worker, names)
        return None

    def close(self) -> None:
        _kept.pop(self._token, None)
