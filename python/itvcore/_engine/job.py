"""What a kind of experiment supplies to the engine.

A cell's samples are numbered from 0 and come in blocks. The summaries of any ranges of whole blocks
must add up to the same bits, however the samples are divided.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal
from itvcore._inputs.scalars import core_seed

# By then the draws are a small part of the work, and each cell has buffers of its own.
_MAX_CELLS_IN_GROUP = 32


class Summary(Protocol):
    """The figures of a range of samples. Workers return it, so it must pickle."""

    @property
    def n_samples(self) -> int: ...

    def __add__(self, other: Self, /) -> Self: ...

    def to_state(self) -> dict[str, Any]:
        """For strict JSON, to the last bit."""


class Work(NamedTuple):
    """How one cell is computed."""

    # A dataclass, which the job's functions take. Its `numerics_version` rises whenever a seed
    # gives other bits, and results of two versions are never added.
    settings: Any
    block_size: int
    # The rough cost of a sample. A step takes a thread a few nanoseconds.
    steps: int
    # Cells with equal draws are computed together. The split among shards follows from this and
    # from `steps`, so a change to either keeps stored shards from joining new ones.
    draws: Hashable
    # The fields of `settings` that hold large arrays, with a name for each array's content.
    arrays: Mapping[str, str] = {}
    # Cells that differ in this are computed apart even so.
    variant: Hashable = None


class Span(NamedTuple):
    """Samples `start` to `stop` of cells with equal draws. `start` is where a block begins."""

    # The settings of each.
    cells: Sequence[Any]
    seed: int
    start: int
    stop: int

    @property
    def core_seed(self) -> int:
        return core_seed(self.seed)


# A summary for each span and each of its cells, on this many threads. It must pickle.
Compute: TypeAlias = Callable[[Sequence[Span], int], Sequence[Sequence[Summary]]]


class Job(NamedTuple):
    """A kind of experiment."""

    # The public function that runs it. A checkpoint's header has this name.
    name: str
    compute: Compute
    # From a goal's fields, and from a summary's state. Both raise ValueError for a malformed one.
    read_goal: Callable[..., Goal]
    read_summary: Callable[[dict[str, Any]], Summary]
    # Whether a cell's settings rule out the reason for which a stored result is stale.
    rules_out: Callable[[Any, str], bool] = lambda settings, reason: False


def group_cells(keys: Mapping[Cell, Hashable]) -> list[list[Cell]]:
    groups: list[list[Cell]] = []
    filling: dict[Hashable, list[Cell]] = {}
    for cell, key in keys.items():
        if key not in filling or len(filling[key]) == _MAX_CELLS_IN_GROUP:
            filling[key] = []
            groups.append(filling[key])
        filling[key].append(cell)
    return groups
