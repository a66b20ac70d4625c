"""The CPUs that the benchmarks run on, and the versions that they run."""

import contextlib
import hashlib
import importlib.metadata
import os
import platform
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import itvcore as itv
from itvcore._bench.case import THREADS

PACKAGES = (
    *("numpy", "scipy", "numba", "jax", "torch", "xgrammar", "llguidance"),
    *("onnxruntime", "pysdd", "klaycircuits", "dask"),
)
# Other work that takes this share of our CPUs makes the machine busy. One rival takes 25% or more.
BUSY = 0.15
LOWER_LEVELS = {"avx512": ("avx2", "baseline"), "avx2": ("baseline",)}


def chosen_cpus() -> list[int]:
    """Two CPUs, on different cores if there are such. Empty where processes can't be pinned."""
    if not hasattr(os, "sched_getaffinity"):
        return []
    cpus = sorted(os.sched_getaffinity(0))
    one_per_core = {_core_of(cpu): cpu for cpu in reversed(cpus)}
    return sorted(one_per_core.values() if len(one_per_core) >= THREADS else cpus)[:THREADS]


@contextlib.contextmanager
def pinned() -> Iterator[None]:
    """Keeps this thread, and the processes that it starts, on the chosen CPUs."""
    with contextlib.ExitStack() as undo:
        if cpus := chosen_cpus():
            undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, cpus)
        yield


def share_taken() -> float:
    """The share of the benchmark's CPUs that other work takes now, when we ask for all of them."""
    # A moment's interruption mustn't count, so a short look is confirmed by a longer one.
    return _share_taken(0.2) if (share := _share_taken(0.02)) > BUSY else share


def _share_taken(seconds: float) -> float:
    cpus = chosen_cpus()
    n_threads, block = len(cpus) or min(os.cpu_count() or 1, THREADS), bytes(2**18)

    def spin(thread: int) -> float:
        if cpus:
            os.sched_setaffinity(0, [cpus[thread]])
        start = time.thread_time()
        while time.perf_counter() < begun + seconds:
            hashlib.sha256(block)  # It releases the GIL.
        return (time.thread_time() - start) / (time.perf_counter() - begun)

    with ThreadPoolExecutor(n_threads) as pool:
        begun = time.perf_counter()
        return max(1 - statistics.mean(pool.map(spin, range(n_threads))), 0)


def describe() -> dict[str, Any]:
    cpus = chosen_cpus()
    versions = {"itvcore": itv.__version__, "Python": platform.python_version()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return {
        "cpu": _cpu_name(),
        "simd": itv.simd_level(),
        "threads": THREADS,
        "pinned_to": cpus,
        "physical_cores": len(set(map(_core_of, cpus))) if cpus else None,
        "load_at_start": os.getloadavg()[0] if hasattr(os, "getloadavg") else None,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def _core_of(cpu: int) -> str:
    try:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def _cpu_name() -> str:
    with contextlib.suppress(OSError, KeyError, subprocess.CalledProcessError):
        if platform.system() == "Darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
        return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"
    return platform.processor() or platform.machine()
