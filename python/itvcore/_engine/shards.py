"""One shard's share of a grid. Every shard computes the same split, without communicating."""

import heapq
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal
from itvcore._engine.job import Work, group_cells
from itvcore._inputs.scalars import as_count

MAX_SHARDS = 100_000
# Costs are only estimates. With pieces of this many cells in each shard, their errors even out.
_PIECES_PER_SHARD = 16


class Shard(NamedTuple):
    number: int
    n_shards: int

    @classmethod
    def of(cls, shard: object) -> Self:
        if not isinstance(shard, tuple | list) or len(shard) != 2:
            raise TypeError(f"shard must be a pair such as (3, 16), not {shard!r:.60}")
        n_shards = as_count(shard[1], "the number of shards", 1, MAX_SHARDS)
        return cls(as_count(shard[0], "the shard's number", 0, n_shards - 1), n_shards)

    def __str__(self) -> str:
        return f"{self.number}/{self.n_shards}"


def share_of(shard: Shard, grid: Mapping[Cell, Work], goal: Goal) -> dict[Cell, range]:
    """The shard's samples of each cell that it has any of.

    Costliest first, each group of cells is cut into equal ranges of blocks, which go to the
    least loaded shards. A cell that may stop early stays whole, as each block decides
    whether the next is needed.
    """
    stay_whole = bool(goal.conditions)
    groups = group_cells({cell: cell if stay_whole else grid[cell].draws for cell in grid})
    costs = [(sum(grid[cell].steps for cell in group), group) for group in groups]
    total = sum(steps for steps, _ in costs)
    loads = [(0, number) for number in range(shard.n_shards)]
    share = {}
    for steps, group in sorted(costs, key=lambda pair: -pair[0]):
        block = grid[group[0]].block_size
        n_blocks = -(-goal.n_samples // block)
        wanted = -(-steps * shard.n_shards * _PIECES_PER_SHARD // total)
        n_pieces = 1 if stay_whole else min(wanted, n_blocks, shard.n_shards)
        cuts = (min(i * n_blocks // n_pieces * block, goal.n_samples) for i in range(n_pieces + 1))
        pieces = sorted(itertools.starmap(range, itertools.pairwise(cuts)), key=len, reverse=True)
        least_loaded = [heapq.heappop(loads) for _ in pieces]
        for (load, number), piece in zip(least_loaded, pieces, strict=True):
            heapq.heappush(loads, (load + steps * len(piece), number))
            if number == shard.number:
                share.update(dict.fromkeys(group, piece))
    return {cell: share[cell] for cell in grid if cell in share}


def describe_missing(shards: Sequence[int]) -> str:
    return f"Missing or unfinished shards: {list_numbers(shards)}. Run them, and merge again."


def list_numbers(shards: Sequence[int]) -> str:
    """Long runs of numbers are written as sbatch --array takes them."""
    spans = []
    for _, stretch in itertools.groupby(enumerate(shards), lambda pair: pair[1] - pair[0]):
        numbers = [str(number) for _, number in stretch]
        spans += numbers if len(numbers) <= 10 else [f"{numbers[0]}-{numbers[-1]}"]
    return ", ".join(spans)
