"""Worker processes, so that a peer's crash, hang or thread pool is its own affair."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from benches.harness.case import THREADS, Contender, Skip
from benches.harness.machine import chosen_cpus

PATIENCE = 600.0
THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")
# Peers allocate temporaries, and their best users give them an allocator that keeps freed memory.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
# The CPUs are set before any import, as thread pools take their size and place from them.
START = """
import os, sys
if cpus := [int(cpu) for cpu in sys.argv[1:]]:
    os.sched_setaffinity(0, cpus)
from benches.harness.worker import main
main()
"""


class Failure(Exception):
    """A contender raised, crashed, hung or gave another answer."""


class Worker:
    """A process that runs the methods of `worker.Session`."""

    def __init__(self, simd: str | None = None, *, for_peer: bool = False) -> None:
        paths = [str(Path(__file__).parents[2]), *sys.path]
        environment = {
            **os.environ,
            **dict.fromkeys(THREAD_SETTINGS, str(THREADS)),
            **({"ITVCORE_SIMD": simd} if simd else {}),
            **(KEEP_FREED_MEMORY if for_peer else {}),
            "OPENBLAS_NUM_THREADS": "1",
            "JAX_PLATFORMS": "cpu",
            "PYTHONPATH": os.pathsep.join(paths),
        }
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        self._process = subprocess.Popen(
            [sys.executable, "-c", START, *map(str, chosen_cpus())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, method: str, *arguments: Any) -> Any:
        timer = threading.Timer(PATIENCE, self._process.kill)
        timer.start()
        try:
            pickle.dump((method, arguments), self._process.stdin)
            self._process.stdin.flush()
            status, value = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Failure(self._cause_of_death()) from None
        finally:
            timer.cancel()
        if status != "ok":
            raise (Skip if status == "skipped" else Failure)(value)
        return value

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"its process crashed or hung, and ended with status {status}. {last_words}".strip()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()
        self._log.close()


class Workers:
    """One worker for each set of packages and SIMD level, kept from case to case."""

    def __init__(self) -> None:
        self._workers: dict[object, Worker] = {}

    def of(self, contender: Contender) -> Worker:
        key = contender.needs, contender.simd
        if key not in self._workers:
            self._workers[key] = Worker(contender.simd, for_peer=bool(contender.needs))
        return self._workers[key]

    def release(self) -> None:
        """End a case: clean up after its contenders, and forget the workers that died."""
        for key, worker in list(self._workers.items()):
            with contextlib.suppress(Failure):
                worker.ask("release")
            if not worker.alive:
                self._workers.pop(key).close()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()
