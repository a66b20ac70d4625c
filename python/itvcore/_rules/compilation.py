"""Compiling rules to a diagram: at once, or for a large hierarchy when a method needs it."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

from itvcore._core.rules import Diagram, Hierarchy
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


@dataclasses.dataclass
class LargeHierarchy:
    """A hierarchy with no small diagram. `predict` and `check` always use its graph."""

    graph: Hierarchy
    diagram: Diagram | None = None
    is_too_large: bool = False

    def compiled(self, compiler: Compiler) -> Diagram:
        if self.diagram is None and not self.is_too_large:
            self.diagram = compiler.run(self.graph.compile_if_fits)
            self.is_too_large = self.diagram is None
        if self.diagram is None:
            raise ValueError(
                "count, log_prob_allowed, marginals, sample, loss_and_grad, relative_error and & "
                "need a decision diagram, and this hierarchy's has more than "
                f"max_nodes={compiler.max_nodes} nodes. predict and check work without one. For "
                "the others, raise max_nodes, or keep fewer of the labels with several parents."
            )
        return self.diagram
