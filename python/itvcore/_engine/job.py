"""What a kind of experiment supplies to the engine.

A cell's samples are numbered from 0 and come in blocks. The summaries of any ranges of whole blocks
must add up to the same bits, however the samples are divided.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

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

    # A dataclass, which the job's methods take.
    settings: Any
    block_size: int
    # The rough cost of a sample. A step takes a thread a few nanoseconds.
    steps: int
    # Cells with equal draws have the same samples, and are computed together.
    draws: Hashable
    # The fields of `settings` that hold large arrays, with a name for each array's content.
    arrays: Mapping[str, str] = {}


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


class Job(Protocol):
    """A kind of experiment. It is sent to workers, so it must pickle."""

    # The public function that runs it. A checkpoint's header has this name.
    name: str

    def compute(self, spans: Sequence[Span], n_threads: int) -> Sequence[Sequence[Summary]]:
        """For each span and each of its cells."""

    def numerics_version(self, settings: Any) -> int:
        """It rises whenever a seed gives other bits. Results of two versions are never added."""

    def read_goal(self, fields: Mapping[str, Any]) -> Goal: ...

    def read_summary(self, state: dict[str, Any]) -> Summary:
        """Raises ValueError if the state is malformed."""


def group_by_draws(grid: Mapping[Cell, Work]) -> list[list[Cell]]:
    groups: list[list[Cell]] = []
    filling: dict[Hashable, list[Cell]] = {}
    for cell, work in grid.items():
        if work.draws not in filling or len(filling[work.draws]) == _MAX_CELLS_IN_GROUP:
            filling[work.draws] = []
            groups.append(filling[work.draws])
        filling[work.draws].append(cell)
    return groups
