"""Cuts the work into batches of a given length: large cells are split, small ones grouped."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from itvcore._engine.job import Span, Summary, group_cells
from itvcore._engine.run.cell_run import CellRun

# A thread's seconds for a step until a group has been timed. It errs on the slow side.
_UNTIMED_PACE = 2e-8
_MAX_CELLS_IN_BATCH = 1024


class Assignment(NamedTuple):
    """A span of some runs of a group, and the seconds expected for it."""

    group: int
    runs: Sequence[CellRun]
    span: Span
    seconds: float


class Planner:
    """Timings decide only where the cuts fall, and no result depends on that."""

    def __init__(self, runs: Sequence[CellRun], seed: int, n_threads: int) -> None:
        """Each batch will run on `n_threads`."""
        self._seed = seed
        self.steps_left = sum(run.steps_left for run in runs)
        # An ordered set.
        self.unsaved: dict[CellRun, None] = {}
        unfinished = {run.cell: run for run in runs if not run.result}
        groups = group_cells({c: (r.work.draws, r.work.variant) for c, r in unfinished.items()})
        self._groups = [[unfinished[cell] for cell in group] for group in groups]
        self._n_threads = n_threads
        self._latest_pace = _UNTIMED_PACE / n_threads
        self._paces = [self._latest_pace] * len(self._groups)
        # A heap of the groups that may have work to hand out, and those that wait for results.
        self._ready = list(range(len(self._groups)))
        self._waiting: set[int] = set()

    @property
    def seconds_left(self) -> float:
        return self.steps_left * self._latest_pace

    def next_batch(self, seconds: float) -> list[Assignment]:
        """Empty if all is done, or if results must come back first."""
        batch: list[Assignment] = []
        n_cells = 0
        while self.steps_left and self._ready and seconds > 0 and n_cells < _MAX_CELLS_IN_BATCH:
            if assignment := self._take(self._ready[0], seconds):
                batch.append(assignment)
                seconds -= assignment.seconds
                n_cells += len(assignment.runs)
            else:
                self._waiting.add(heapq.heappop(self._ready))
        return batch

    def _take(self, group: int, seconds: float) -> Assignment | None:
        """The next range of the runs that are furthest behind, until they catch up with others."""
        stops = {run: run.horizon() for run in self._groups[group] if not run.result}
        starts = {run: run.start + run.issued for run, stop in stops.items() if run.issued < stop}
        if not starts:
            return None
        start = min(starts.values())
        runs = [run for run in starts if starts[run] == start]
        cost, block = self._paces[group] * _steps(runs), runs[0].block_size
        stop = min(
            start + block * max(self._n_threads, int(seconds / cost) // block + 1),
            *(run.start + stops[run] for run in runs),
            *(other for other in starts.values() if other > start),
        )
        for run in runs:
            run.issued = stop - run.start
        span = Span([run.work.settings for run in runs], self._seed, start, stop)
        return Assignment(group, runs, span, (stop - start) * cost)

    def receive(
        self, batch: Sequence[Assignment], summaries: Sequence[Sequence[Summary]], seconds: float
    ) -> None:
        self._time(batch, seconds)
        for assignment, of_runs in zip(batch, summaries, strict=True):
            for run, summary in zip(assignment.runs, of_runs, strict=True):
                if not run.result:
                    self.unsaved[run] = None
                    before = run.steps_left
                    run.receive(assignment.span.start - run.start, summary)
                    self.steps_left -= before - run.steps_left
            if assignment.group in self._waiting:
                self._waiting.remove(assignment.group)
                heapq.heappush(self._ready, assignment.group)

    def _time(self, batch: Sequence[Assignment], seconds: float) -> None:
        """A batch's time says something only of a group that made up most of it."""
        expected = sum(assignment.seconds for assignment in batch)
        main = max(batch, key=lambda assignment: assignment.seconds)
        if main.seconds >= expected / 2:
            steps = (main.span.stop - main.span.start) * _steps(main.runs)
            # A coarse clock may show no time at all.
            pace = max(seconds, 1e-3) * main.seconds / expected / steps
            self._paces[main.group] = self._latest_pace = pace


def _steps(runs: Sequence[CellRun]) -> int:
    return sum(run.work.steps for run in runs)
