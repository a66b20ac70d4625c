"""A batch as it is sent to a worker, and what the worker does with it."""

import dataclasses
import os
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from itvcore._core.montecarlo import Summary
from itvcore._inputs.arrays import Array
from itvcore._montecarlo.jobs import Job, summarise
from itvcore._montecarlo.samplers import Sampler
from itvcore._sweep.cell import ARRAY_FIELDS, HASH_MARK
from itvcore._sweep.cell_run import CellRun
from itvcore._sweep.planner import Piece

# The samplers and arrays that hold a user's data, by their text with its hash.
Arrays: TypeAlias = Mapping[str, Sampler | Array]


@dataclass(frozen=True, eq=False)
class Task:
    """The user's arrays are sent separately: the settings here hold only their names."""

    # Added over the cells.
    numerics_version: int
    jobs: list[Job]
    array_names: frozenset[str]


@dataclass(frozen=True, eq=False)
class Done:
    summaries: list[list[Summary]]
    seconds: float


def named_arrays(run: CellRun) -> dict[str, str]:
    """The fields of a cell that hold a real model's arrays, with the arrays' names."""
    names = {field: getattr(run.cell, field) for field in ARRAY_FIELDS}
    return {field: name for field, name in names.items() if HASH_MARK in name}


def pack(batch: Sequence[Piece], seed: int) -> Task:
    jobs = []
    array_names: set[str] = set()
    for piece in batch:
        names: dict[str, Any] = named_arrays(piece.runs[0])
        array_names.update(names.values())
        cells = [dataclasses.replace(run.settings, **names) for run in piece.runs]
        jobs.append(piece.job(seed)._replace(cells=cells))
    return Task(_numerics_version(jobs), jobs, frozenset(array_names))


def run_task(task: Task, arrays: Arrays) -> Done:
    """It takes one thread, as an executor runs as many tasks at once as it has cores for."""
    if task.numerics_version != _numerics_version(task.jobs):
        raise ValueError(
            f"the worker {worker_name()} has another numerics version than the sweep: install the "
            "same itvcore on all machines"
        )
    jobs = []
    for job in task.jobs:
        parts = {field: getattr(job.cells[0], field) for field in ARRAY_FIELDS}
        found: dict[str, Any] = {
            field: arrays[part] for field, part in parts.items() if isinstance(part, str)
        }
        jobs.append(job._replace(cells=[dataclasses.replace(cell, **found) for cell in job.cells]))
    return run_jobs(jobs, 1)


def _numerics_version(jobs: Sequence[Job]) -> int:
    return sum(cell.numerics_version for job in jobs for cell in job.cells)


def run_jobs(jobs: Sequence[Job], n_threads: int) -> Done:
    started = time.perf_counter()
    summaries = summarise(jobs, threads=n_threads)
    return Done(summaries, time.perf_counter() - started)


def worker_name() -> str:
    return f"{socket.gethostname()} (process {os.getpid()})"
