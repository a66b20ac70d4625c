"""The CPUs that the benchmarks run on, and the versions that they run."""

import contextlib
import importlib.metadata
import os
import platform
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import itvcore as itv
from itvcore._bench.case import THREADS

PACKAGES = ("numpy", "numba", "jax", "torch", "xgrammar", "llguidance", "pysdd", "dask")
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
