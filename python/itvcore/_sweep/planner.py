"""Cuts the work into batches of a given length: large cells are split, small ones grouped."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from itvcore._montecarlo.summary import Summary
from itvcore._sweep.cell_run import CellRun

# A thread's seconds for a step until a cell has been timed. It errs on the slow side.
_UNTIMED_PACE = 2e-8
_MAX_PIECES = 1024


class Piece(NamedTuple):
    """Instances `start` to `stop` of the cell at `position`, and the seconds expected for them."""

    position: int
    start: int
    stop: int
    seconds: float


class Planner:
    """Timings decide only where the cuts fall, and no result depends on that."""

    def __init__(self, runs: Sequence[CellRun], n_threads: int) -> None:
        """Each batch will run on `n_threads`."""
        self.runs = runs
        self.steps_left = sum(run.steps_left for run in runs)
        self.unsaved: dict[int, CellRun] = {}
        self._n_threads = n_threads
        self._latest_pace = _UNTIMED_PACE / n_threads
        self._paces = [self._latest_pace] * len(runs)
        # A heap of the cells that may have work to hand out, and those that wait for results.
        self._ready = [position for position, run in enumerate(runs) if not run.result]
        self._waiting: set[int] = set()

    @property
    def seconds_left(self) -> float:
        return self.steps_left * self._latest_pace

    def next_batch(self, seconds: float) -> list[Piece]:
        """Empty if all is done, or if results must come back first."""
        batch: list[Piece] = []
        while self._ready and seconds > 0 and len(batch) < _MAX_PIECES:
            position = self._ready[0]
            run = self.runs[position]
            cost = self._paces[position] * run.steps_per_instance
            taken = run.take(seconds / cost, self._n_threads)
            if taken is None:
                self._waiting.add(heapq.heappop(self._ready))
                continue
            start, stop = taken
            batch.append(Piece(position, start, stop, (stop - start) * cost))
            seconds -= batch[-1].seconds
        return batch

    def receive(self, batch: Sequence[Piece], summaries: Sequence[Summary], seconds: float) -> None:
        self._time(batch, seconds)
        for (position, start, _, _), summary in zip(batch, summaries, strict=True):
            run = self.runs[position]
            if run.result:
                continue
            self.unsaved[position] = run
            before = run.steps_left
            run.receive(start, summary)
            self.steps_left -= before - run.steps_left
            if not run.result and position in self._waiting:
                self._waiting.remove(position)
                heapq.heappush(self._ready, position)

    def _time(self, batch: Sequence[Piece], seconds: float) -> None:
        """A batch's time says something only of a cell that made up most of it."""
        expected = sum(piece.seconds for piece in batch)
        main = max(batch, key=lambda piece: piece.seconds)
        if main.seconds >= expected / 2:
            steps = (main.stop - main.start) * self.runs[main.position].steps_per_instance
            # A coarse clock may show no time at all.
            pace = max(seconds, 1e-3) * main.seconds / expected / steps
            self._paces[main.position] = self._latest_pace = pace
