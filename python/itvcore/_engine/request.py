"""What one call asks for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal
from itvcore._engine.shards import Shard
from itvcore._engine.snapshot import Snapshot, final_snapshot


class Request(NamedTuple):
    # In order, with any repeats.
    cells: list[Cell]
    goal: Goal
    # The settings that were lists.
    axes: tuple[str, ...] = ()
    # For some settings, how each of the cells' values was typed.
    spellings: Mapping[str, list[str | None]] = {}
    shard: Shard | None = None
    # The shard's samples of each cell.
    share: Mapping[Cell, range] | None = None
    # In a merged checkpoint, the shards that were missing or unfinished.
    missing_shards: tuple[int, ...] = ()

    def samples(self) -> Mapping[Cell, range]:
        whole = range(self.goal.n_samples)
        return dict.fromkeys(self.cells, whole) if self.share is None else self.share

    def unfinished(self, histories: Mapping[Cell, Sequence[Snapshot]]) -> list[Cell]:
        return [
            cell
            for cell, samples in self.samples().items()
            if not final_snapshot(histories.get(cell, ()), self.goal, samples)
        ]
