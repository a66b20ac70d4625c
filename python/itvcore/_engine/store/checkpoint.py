"""What a checkpoint holds: a seed, the grids that were asked for, and each cell's snapshots."""

import contextlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from itvcore._engine.cell import Cell
from itvcore._engine.job import Job
from itvcore._engine.request import Request
from itvcore._engine.shards import Shard
from itvcore._engine.snapshot import Snapshot
from itvcore._engine.store.lines import FORMAT_VERSION, BadCheckpointError, LineFile, Record, header
from itvcore._engine.store.lock import as_path, lease, open_locked
from itvcore._stored.checkpoints import upgrade_records

# Stands for a list that the cell's previous summary has in the same place.
_REPEAT = "same"


class Encoder:
    """Makes the records that follow those of a file, or that start a new one."""

    def __init__(self, cells: Iterable[Cell] = ()) -> None:
        self._numbers = {cell: number for number, cell in enumerate(cells)}
        # Each cell's last snapshot in the file, where that is known.
        self.previous: dict[Cell, Snapshot] = {}

    def request(self, request: Request) -> Record:
        numbers = self._numbers
        new_cells = [cell for cell in dict.fromkeys(request.cells) if cell not in numbers]
        numbers |= {cell: number for number, cell in enumerate(new_cells, len(numbers))}
        share = request.share or {}
        return request._asdict() | {
            "type": "grid",
            "goal": vars(request.goal),
            "new_cells": [cell.to_record() for cell in new_cells],
            "cells": [numbers[cell] for cell in request.cells],
            "share": [[numbers[cell], own.start, own.stop] for cell, own in share.items()],
        }

    def results(self, cell: Cell, snapshots: Iterable[Snapshot]) -> Iterator[Record]:
        previous = self.previous.get(cell)
        before = previous and previous.summary.to_state()
        for snapshot in snapshots:
            record = snapshot.to_record() | {"type": "result", "cell": self._numbers[cell]}
            before, record["summary"] = record["summary"], _drop_repeats(record["summary"], before)
            self.previous[cell] = snapshot
            yield record


class Checkpoint:
    def __init__(self, job: Job, file: LineFile) -> None:
        """Reads all of the file. The seed is None if not even the header has been written."""
        self.path = file.path
        self.seed: int | None = None
        self.requests: list[Request] = []
        # As the file was read.
        self.histories: dict[Cell, list[Snapshot]] = {}
        self._job, self._file = job, file
        self._format_version = FORMAT_VERSION
        self._cells: list[Cell] = []
        try:
            for record in upgrade_records(file.read()):
                self._take(record)
        except BadCheckpointError:
            raise
        except (AttributeError, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise file.damage(f"a field is missing or malformed ({error})") from None
        self._encoder = Encoder(self._cells)

    @classmethod
    def read(cls, job: Job, path: object) -> Self:
        with io.FileIO(as_path(path)) as file:
            return cls(job, LineFile(file))

    @classmethod
    @contextlib.contextmanager
    def writing(cls, job: Job, path: object) -> Iterator[Self]:
        """Locks the file, and creates it if need be."""
        name = as_path(path)
        with lease(name) as is_held, open_locked(name, is_held) as file:
            yield cls(job, LineFile(file))

    def _take(self, record: Record) -> None:
        if self.seed is None:
            self.seed, self._format_version = int(record["seed"]), record["format_version"]
            if record["job"] != self._job.name:
                raise BadCheckpointError(
                    f"{self.path} is a checkpoint of {record['job']!r:.40}, not of "
                    f"{self._job.name!r}. It is left as it was: check the path"
                )
        elif record["type"] == "format":
            self._format_version = record["format_version"]
        elif record["type"] == "grid":
            known: dict[str, Any] = {}
            for cell in (Cell.from_record(new, known) for new in record["new_cells"]):
                self._cells.append(cell)
                self.histories.setdefault(cell, [])
            self.requests.append(self._decode_request(record))
        else:
            history = self.histories[self._cells[record["cell"]]]
            if history:
                record["summary"] = _fill_repeats(record["summary"], history[-1].summary.to_state())
            history.append(Snapshot.from_record(record, self._job))

    def _decode_request(self, record: Record) -> Request:
        shard = record["shard"] and Shard.of(record["shard"])
        return Request(
            [self._cells[i] for i in record["cells"]],
            self._job.read_goal(**record["goal"]),
            tuple(record["axes"]),
            record["spellings"],
            shard,
            shard and {self._cells[i]: range(start, stop) for i, start, stop in record["share"]},
            tuple(record["missing_shards"]),
        )

    def begin(self, seed: int, request: Request) -> None:
        """Records a call, unless it repeats the last one."""
        if self.seed not in (None, seed):
            raise ValueError(
                f"the checkpoint {self.path} has the seed {self.seed}, not {seed}: give no seed "
                "to adopt it, or use another file"
            )
        last = self.requests[-1] if self.requests else None
        if last and last.shard != request.shard:
            held, asked = (
                f"shard {r.shard}" if r.shard else "a whole run" for r in (last, request)
            )
            raise ValueError(
                f"the checkpoint {self.path} holds {held}, not {asked}: give each shard a file "
                "of its own, and join them with merge"
            )
        if last != request:
            first = [header(self._job.name, seed)] if self.seed is None else []
            self._append([*first, self._encoder.request(request)])

    def save(self, new: Mapping[Cell, Sequence[Snapshot]]) -> None:
        """If Ctrl-C interrupts this, it may be called again with the same snapshots."""
        if not new:
            return
        try:
            self._append(line for cell in new for line in self._encoder.results(cell, new[cell]))
        except BaseException:
            # The next try must depend on no line that this one may or may not have written.
            self._encoder.previous.clear()
            raise

    def _append(self, records: Iterable[Record]) -> None:
        if self._format_version != FORMAT_VERSION:
            records = [{"type": "format", "format_version": FORMAT_VERSION}, *records]
        self._file.append(records)
        self._format_version = FORMAT_VERSION


def _drop_repeats(state: Any, previous: Any) -> Any:
    """With many labels, most of a summary is its worst instance, which seldom changes."""
    if isinstance(state, dict) and isinstance(previous, dict):
        return {key: _drop_repeats(value, previous.get(key)) for key, value in state.items()}
    return _REPEAT if isinstance(state, list) and state == previous else state


def _fill_repeats(state: Any, previous: Any) -> Any:
    if isinstance(state, dict) and isinstance(previous, dict):
        return {key: _fill_repeats(value, previous.get(key)) for key, value in state.items()}
    return previous if state == _REPEAT and isinstance(previous, list) else state
