"""The results that a run or a checkpoint has to show."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from itvcore._engine.cell import Cell
from itvcore._engine.job import Job
from itvcore._engine.request import Request
from itvcore._engine.shards import Shard, describe_missing
from itvcore._engine.snapshot import Snapshot, newest_version, not_superseded


class CellResult(NamedTuple):
    cell: Cell
    snapshot: Snapshot
    # A shard's piece of a cell is never finished.
    finished: bool
    stopped_by: str | None
    # Some of its settings as they were typed.
    spellings: Mapping[str, str | None]


class Results(NamedTuple):
    seed: int
    cells: Sequence[CellResult] = ()
    n_unstarted: int = 0
    axes: Sequence[str] = ()
    shard: Shard | None = None
    missing_shards: Sequence[int] = ()

    @property
    def n_unfinished(self) -> int:
        return self.n_unstarted + sum(not result.finished for result in self.cells)

    @property
    def n_stale(self) -> int:
        return sum(bool(result.snapshot.stale) for result in self.cells)

    @property
    def is_partial(self) -> bool:
        is_shard = self.shard is not None and self.shard.n_shards > 1
        return is_shard or bool(self.missing_shards or self.n_unfinished)

    def to_state(self) -> dict[str, Any]:
        """Python's own types only."""
        cells = [
            r._asdict() | {"cell": r.cell.to_record(), "snapshot": r.snapshot.to_record()}
            for r in self.cells
        ]
        return self._asdict() | {"cells": cells, "shard": self.shard and tuple(self.shard)}

    @classmethod
    def from_state(cls, state: dict[str, Any], job: Job) -> Self:
        stored = cls(**state)
        cells = [
            CellResult(**r)._replace(
                cell=Cell.from_record(r["cell"], {}),
                snapshot=Snapshot.from_record(r["snapshot"], job),
            )
            for r in state["cells"]
        ]
        return stored._replace(cells=cells, shard=stored.shard and Shard(*stored.shard))


def collect_results(
    seed: int, requests: Sequence[Request], histories: Mapping[Cell, Sequence[Snapshot]]
) -> Results:
    """Each cell that any request has, with the most samples that it has a snapshot of."""
    if not requests:
        return Results(seed)
    # Where a user's function has changed, the cell of the latest request stands for the others.
    latest = {cell.key: (cell, request.goal) for request in requests for cell in request.cells}
    shares = {cell: own for request in requests for cell, own in (request.share or {}).items()}
    last = requests[-1]
    # The widest grid, and of those the latest, sets the order. Cells outside it follow.
    widest = max(reversed(requests), key=lambda request: len(request.cells))
    results, seen, n_unstarted = [], set(), 0
    for request in (widest, *(other for other in requests if other is not widest)):
        for position, key in enumerate(cell.key for cell in request.cells):
            if key in seen and request is not widest:
                continue
            seen.add(key)
            cell, goal = latest[key]
            history = histories.get(cell, ())
            history = not_superseded(history, newest_version(history))
            if last.shard:
                # The ranges of earlier requests may overlap the latest.
                own = shares.get(cell, range(0))
                history = [s for s in history if s.start == own.start and s.n_samples <= len(own)]
            if not history:
                n_unstarted += 1
                continue
            longest = max(reversed(history), key=lambda snapshot: snapshot.n_samples)
            finished = longest.start == 0 and longest.meets(goal)
            spellings = {name: typed[position] for name, typed in request.spellings.items()}
            results.append(CellResult(cell, longest, finished, longest.early_stop(goal), spellings))
    missing = last.missing_shards
    if last.shard:
        done = None if last.unfinished(histories) else last.shard.number
        missing = tuple(number for number in range(last.shard.n_shards) if number != done)
    return Results(seed, results, n_unstarted, widest.axes, last.shard, missing)


def status(results: Results, noun: str) -> Iterator[str]:
    """What is stale or missing, for the reader of a "sweep" or another kind of run."""
    for cause, count in Counter(result.snapshot.stale for result in results.cells).items():
        if cause:
            yield f"Stale cells: {count:,}. {cause} Running the {noun} again computes them anew."
    if results.shard and results.is_partial:
        yield f"Partial: these figures are of shard {results.shard} alone. merge joins the shards."
    if results.missing_shards:
        yield describe_missing(results.missing_shards)
    elif results.n_unfinished:
        yield (
            f"Unfinished cells: {results.n_unfinished:,}. Those that have begun show their samples "
            f"so far. Running the {noun} again resumes them."
        )
