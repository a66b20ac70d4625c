"""The node limit and the progress bar under which rules are compiled."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

from itvcore._inputs.scalars import as_count
from itvcore._output.progress import progress_bar

DEFAULT_MAX_NODES = 1_000_000

T = TypeVar("T")


@dataclasses.dataclass
class Compiler:
    max_nodes: int = DEFAULT_MAX_NODES
    progress: bool | None = None

    def __post_init__(self) -> None:
        self.max_nodes = as_count(self.max_nodes, "max_nodes", 1, 2**63 - 1)

    def run(self, work: Callable[[int, Callable[[int], object] | None], T]) -> T:
        """`work` takes the limit, and a callback for the percentage done."""
        with progress_bar(self.progress, 100, unit="%") as report:
            return work(self.max_nodes, report)
