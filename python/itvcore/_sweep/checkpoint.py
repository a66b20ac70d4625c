"""What a checkpoint holds: a seed, the grids that were asked for, and each cell's snapshots."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from itvcore._sweep.cell_run import CellRun
from itvcore._sweep.grid import Cell
from itvcore._sweep.lines import FORMAT, FORMAT_VERSION, LineFile, Record
from itvcore._sweep.records import decode_cell, decode_snapshot, encode_cell, encode_snapshot
from itvcore._sweep.snapshot import Goal, Snapshot


class Request(NamedTuple):
    """One call of `sweep`."""

    cells: list[Cell]
    goal: Goal


class Checkpoint:
    def __init__(self, file: LineFile) -> None:
        """Reads all of the file. The seed is None if not even the header has been written."""
        self.path = file.path
        self.seed: int | None = None
        self.requests: list[Request] = []
        self.histories: dict[Cell, list[Snapshot]] = {}
        self._file = file
        self._cells: list[Cell] = []
        self._numbers: dict[Cell, int] = {}
        with contextlib.closing(file.read()) as records:
            for record in records:
                try:
                    self._take(record)
                except (AttributeError, LookupError, TypeError, ValueError) as error:
                    raise file.damage(f"a field is missing or malformed ({error})") from None

    def _take(self, record: Record) -> None:
        if self.seed is None:
            self.seed = int(record["seed"])
        elif record["type"] == "grid":
            self._number(map(decode_cell, record["new_cells"]))
            goal = Goal(int(record["n_samples"]), record["stop_after_violations"])
            self.requests.append(Request([self._cells[i] for i in record["cells"]], goal))
        else:
            cell = self._cells[record["cell"]]
            history = self.histories[cell]
            history.append(decode_snapshot(record, cell, history))

    def _number(self, new_cells: Iterable[Cell]) -> None:
        for cell in new_cells:
            self._numbers[cell] = len(self._cells)
            self._cells.append(cell)
            self.histories[cell] = []

    def begin(self, seed: int, request: Request) -> None:
        """Records a call, unless it repeats the last one."""
        records: list[Record] = []
        if self.seed is None:
            self.seed = seed
            records.append({"format": FORMAT, "format_version": FORMAT_VERSION, "seed": seed})
        elif seed != self.seed:
            raise ValueError(
                f"the checkpoint {self.path} has the seed {self.seed}, not {seed}: give no seed "
                "to adopt it, or use another file"
            )
        if self.requests[-1:] == [request]:
            return
        new_cells = [cell for cell in dict.fromkeys(request.cells) if cell not in self._numbers]
        self._number(new_cells)
        self.requests.append(request)
        grid = {
            "type": "grid",
            **request.goal._asdict(),
            "new_cells": list(map(encode_cell, new_cells)),
            "cells": [self._numbers[cell] for cell in request.cells],
        }
        self._file.append([*records, grid])

    def save(self, runs: Sequence[CellRun]) -> None:
        """If Ctrl-C breaks this off, it may be called again with the same runs."""
        records = []
        latest = {}
        for run in runs:
            # Forgotten until the write is through, so that a second try leans on no line that
            # the first may or may not have written.
            earlier, self.histories[run.cell] = self.histories[run.cell][-1:], []
            for snapshot in run.unsaved():
                records.append(encode_snapshot(self._numbers[run.cell], snapshot, earlier))
                earlier = [snapshot]
            latest[run.cell] = earlier
        if records:
            self._file.append(records)
        self.histories.update(latest)
        for run in runs:
            run.mark_saved()
