"""Cuts the work into batches of a given length: large cells are split, small ones grouped."""

import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from itvcore._core.montecarlo import Summary
from itvcore._montecarlo.jobs import Job
from itvcore._sweep.cell import Cell
from itvcore._sweep.cell_run import CellRun
from itvcore._sweep.sharing import sharing_draws

# A thread's seconds for a step until a group has been timed. It errs on the slow side.
_UNTIMED_PACE = 2e-8
_MAX_CELLS_IN_BATCH = 1024


class Piece(NamedTuple):
    """Instances `start` to `stop` for some runs of a group, and the seconds expected for them."""

    group: int
    runs: Sequence[CellRun]
    start: int
    stop: int
    seconds: float

    def job(self, seed: int) -> Job:
        return Job([run.settings for run in self.runs], seed, self.start, self.stop)


class Planner:
    """Timings decide only where the cuts fall, and no result depends on that."""

    def __init__(self, runs: Mapping[Cell, CellRun], n_threads: int) -> None:
        """Each batch will run on `n_threads`."""
        self.runs = list(runs.values())
        self.steps_left = sum(run.steps_left for run in self.runs)
        self.unsaved: dict[Cell, CellRun] = {}
        unfinished = {cell: run.settings for cell, run in runs.items() if not run.result}
        self._groups = [[runs[cell] for cell in group] for group in sharing_draws(unfinished)]
        self._n_threads = n_threads
        self._latest_pace = _UNTIMED_PACE / n_threads
        self._paces = [self._latest_pace] * len(self._groups)
        # A heap of the groups that may have work to hand out, and those that wait for results.
        self._ready = list(range(len(self._groups)))
        self._waiting: set[int] = set()

    @property
    def seconds_left(self) -> float:
        return self.steps_left * self._latest_pace

    def next_batch(self, seconds: float) -> list[Piece]:
        """Empty if all is done, or if results must come back first."""
        batch: list[Piece] = []
        n_cells = 0
        while self._ready and seconds > 0 and n_cells < _MAX_CELLS_IN_BATCH:
            if piece := self._take(self._ready[0], seconds):
                batch.append(piece)
                seconds -= piece.seconds
                n_cells += len(piece.runs)
            else:
                self._waiting.add(heapq.heappop(self._ready))
        return batch

    def _take(self, group: int, seconds: float) -> Piece | None:
        """The next range of the runs that are furthest behind, until they catch up with others."""
        stops = {run: run.horizon() for run in self._groups[group] if not run.result}
        starts = {run: run.start + run.issued for run, stop in stops.items() if run.issued < stop}
        if not starts:
            return None
        start = min(starts.values())
        runs = [run for run in starts if starts[run] == start]
        cost, block = self._paces[group] * _steps(runs), runs[0].block
        stop = min(
            start + block * max(self._n_threads, int(seconds / cost) // block + 1),
            *(run.start + stops[run] for run in runs),
            *(other for other in starts.values() if other > start),
        )
        for run in runs:
            run.issued = stop - run.start
        return Piece(group, runs, start, stop, (stop - start) * cost)

    def receive(
        self, batch: Sequence[Piece], summaries: Sequence[Sequence[Summary]], seconds: float
    ) -> None:
        self._time(batch, seconds)
        for piece, of_piece in zip(batch, summaries, strict=True):
            for run, summary in zip(piece.runs, of_piece, strict=True):
                if not run.result:
                    self.unsaved[run.cell] = run
                    before = run.steps_left
                    run.receive(piece.start - run.start, summary)
                    self.steps_left -= before - run.steps_left
            if piece.group in self._waiting:
                self._waiting.remove(piece.group)
                heapq.heappush(self._ready, piece.group)

    def _time(self, batch: Sequence[Piece], seconds: float) -> None:
        """A batch's time says something only of a group that made up most of it."""
        expected = sum(piece.seconds for piece in batch)
        main = max(batch, key=lambda piece: piece.seconds)
        if main.seconds >= expected / 2:
            steps = (main.stop - main.start) * _steps(main.runs)
            # A coarse clock may show no time at all.
            pace = max(seconds, 1e-3) * main.seconds / expected / steps
            self._paces[main.group] = self._latest_pace = pace


def _steps(runs: Sequence[CellRun]) -> int:
    return sum(run.steps_per_instance for run in runs)
