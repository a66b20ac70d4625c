"""Ranges of instances for the core, which draws them once for all the losses that read them."""

from collections.abc import Sequence
from typing import NamedTuple

from itvcore._core.montecarlo import summarise
from itvcore._inputs.scalars import core_seed
from itvcore._montecarlo.settings import Settings

__all__ = ["Job", "summarise"]


class Job(NamedTuple):
    """Instances `start` to `stop`, where `start` is a multiple of the core's block size."""

    # They all have the same instances.
    cells: Sequence[Settings]
    seed: int
    start: int
    stop: int

    @property
    def core_seed(self) -> int:
        return core_seed(self.seed)
