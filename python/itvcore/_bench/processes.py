"""A process for each set of peers, so that a crash, a hang or a thread pool stays its own."""

import contextlib
import multiprocessing
import os
import runpy
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from itvcore._bench.case import THREADS, Contender, Failure, Skip
from itvcore._bench.machine import pinned

TIMEOUT = 600.0
THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")
# Peers allocate temporaries, and their best users give them an allocator that keeps freed memory.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


class Worker:
    """A pool of one process, which runs the functions of `worker`."""

    def __init__(self, contender: Contender) -> None:
        environment = {
            **dict.fromkeys(THREAD_SETTINGS, str(THREADS)),
            **({"ITVCORE_SIMD": contender.simd} if contender.simd else {}),
            **(KEEP_FREED_MEMORY if contender.needs else {}),
            "OPENBLAS_NUM_THREADS": "1",
            "JAX_PLATFORMS": "cpu",
        }
        start = str(Path(__file__).with_name("start.py")), {"release": contender.release}
        self._pool = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), runpy.run_path, (*start, "__main__")
        )
        # The process inherits its settings, as thread pools read them when they are imported.
        others = set(multiprocessing.active_children())
        with mock.patch.dict(os.environ, environment), pinned():
            self._pool.submit(int)
        (self.process,) = set(multiprocessing.active_children()) - others

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._pool.submit(function, *arguments).result(TIMEOUT)
        except Skip:
            raise
        except (BrokenExecutor, TimeoutError):
            self.process.kill()
            self.close()
            status = self.process.exitcode
            raise Failure(f"its process crashed or hung, and ended with status {status}") from None
        except Exception as error:
            raise Failure(f"{type(error).__name__}: {error}") from None

    def close(self) -> None:
        self._pool.shutdown()


class Workers(contextlib.ExitStack):
    """One worker for each set of packages, SIMD level and release, kept from case to case."""

    def __init__(self) -> None:
        super().__init__()
        self._workers: dict[object, Worker] = {}

    def of(self, contender: Contender) -> Worker:
        key = contender.needs, contender.simd, contender.release
        if key not in self._workers:
            self._workers[key] = Worker(contender)
            self.callback(self._workers[key].close)
        return self._workers[key]

    def run_on_all(self, function: Callable[[], None]) -> None:
        """A worker in which it fails is replaced when it is next needed."""
        for key, worker in list(self._workers.items()):
            try:
                worker.run(function)
            except Failure:
                del self._workers[key]
