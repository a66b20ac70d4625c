"""Runs tasks on a Dask cluster, whose scheduler places them and reruns those of a lost worker."""

import functools
import math
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from itvcore._engine.run.task import Arrays, Task, TaskResult, run_task
from itvcore._runtime.extras import require

_MAX_ATTEMPTS = 5
_RECOUNT_SECONDS = 2.0


class Cluster:
    """It has the methods of `Pool`."""

    def __init__(self, client: Any, arrays: Arrays) -> None:
        self._client, self._arrays = client, arrays
        self._held: dict[str, Any] = {}
        self._failures: Counter[Task] = Counter()
        self._n_threads: int | None = None
        self._counted_at = -math.inf

    def n_slots(self) -> int:
        """Workers come and go, so they are counted again now and then."""
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            n_threads = sum(self._client.nthreads().values())
            if not n_threads and self._n_threads is None:
                warnings.warn("the Dask cluster has no workers yet: waiting for one", stacklevel=1)
            self._n_threads, self._counted_at = n_threads, time.monotonic()
        return self._n_threads or 1

    def submit(self, task: Task) -> Any:
        arrays = {name: self._on_workers(name) for name in task.array_names}
        return self._submit(run_task, task, arrays)

    def _on_workers(self, name: str) -> Any:
        """A task, not scattered data: it needs no worker yet, and outlives those that hold it."""
        if name not in self._held or self._held[name].status in ("error", "cancelled"):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._held[name] = self._submit(functools.partial(_identity, self._arrays[name]))
        return self._held[name]

    def _submit(self, function: Callable[..., object], *arguments: object) -> Any:
        return self._client.submit(function, *arguments, key=f"itvcore-{uuid.uuid4().hex}")

    def collect(self, task: Task, future: Any) -> TaskResult | None:
        try:
            result: TaskResult = future.result()
        # Dask gives up on a task that has outlived several workers.
        except (CancelledError, require("distributed", "dask").KilledWorker) as error:
            self._failures[task] += 1
            if self._failures[task] < _MAX_ATTEMPTS and self._client.status == "running":
                return None
            raise ConnectionError(
                f"the Dask cluster could not finish a task ({error}). Once it has recovered, the "
                "same call resumes from the checkpoint, if it has one"
            ) from error
        del self._failures[task]
        return result

    def close(self) -> None:
        self._held.clear()


def _identity(value: object) -> object:
    return value
