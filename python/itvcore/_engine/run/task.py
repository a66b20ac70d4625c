"""A batch as it is sent to a worker, and what the worker does with it."""

import os
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from itvcore._engine.job import Compute, Span, Summary
from itvcore._engine.run.planner import Assignment

# A user's large arrays, by the names of their content.
Arrays: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Task:
    compute: Compute
    # Added over the cells.
    numerics_version: int
    # Each with the fields of its settings whose arrays are sent separately, and their names.
    spans: Sequence[tuple[Span, Mapping[str, str]]]

    @property
    def array_names(self) -> frozenset[str]:
        return frozenset(name for _, names in self.spans for name in names.values())


class TaskResult(NamedTuple):
    summaries: Sequence[Sequence[Summary]]
    seconds: float


def pack(function: Compute, batch: Sequence[Assignment]) -> Task:
    spans = []
    for assignment in batch:
        names = assignment.runs[0].work.arrays
        spans.append((_with_fields(assignment.span, dict.fromkeys(names)), names))
    return Task(function, sum(run.numerics_version for each in batch for run in each.runs), spans)


def run_task(task: Task, arrays: Arrays) -> TaskResult:
    """It takes one thread, as an executor runs as many tasks at once as it has cores for."""
    spans = [
        _with_fields(span, {field: arrays[name] for field, name in names.items()})
        for span, names in task.spans
    ]
    versions = (each.numerics_version for span in spans for each in span.cells)
    if sum(versions) != task.numerics_version:
        raise ValueError(
            f"the worker {worker_name()} has another numerics version than the sweep: install the "
            "same itvcore on all machines"
        )
    return compute(task.compute, spans, 1)


def _with_fields(span: Span, fields: Mapping[str, Any]) -> Span:
    return span._replace(cells=[replace(settings, **fields) for settings in span.cells])


def compute(function: Compute, spans: Sequence[Span], n_threads: int) -> TaskResult:
    started = time.perf_counter()
    return TaskResult(function(spans, n_threads), time.perf_counter() - started)


def worker_name() -> str:
    return f"{socket.gethostname()} (process {os.getpid()})"
