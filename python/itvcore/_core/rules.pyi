from collections.abc import Callable
from typing import ClassVar, TypeAlias, final

from itvcore._inputs.arrays import Array
from itvcore._inputs.batch import CoreMask
from itvcore._losses.inputs import ErrorArrays
from itvcore._rules.problem import Query

__all__ = [
    "MAX_LABELS",
    "MAX_TAGS",
    "Chain",
    "Diagram",
    "Formula",
    "Hierarchy",
    "Method",
    "answer_sum",
    "read_tags",
]

MAX_LABELS: int
MAX_TAGS: int

_Progress: TypeAlias = Callable[[int], object] | None

@final
class Method:
    LOG_PROB_ALLOWED: ClassVar[Method]
    MARGINALS: ClassVar[Method]
    PREDICT: ClassVar[Method]
    SAMPLE: ClassVar[Method]
    NLL: ClassVar[Method]
    LIBRA: ClassVar[Method]
    COVARIANCE: ClassVar[Method]
    def __int__(self) -> int: ...

@final
class Chain:
    def __new__(cls, transitions: Array, start: Array, end: Array) -> Chain: ...
    def check(self, tags: Array, lengths: Array, out: Array) -> None: ...
    def answer(
        self,
        n_positions: int,
        allowed: CoreMask,
        lengths: Array | None,
        reject: bool,
        query: Query,
        scores: Array,
    ) -> None: ...

@final
class Formula:
    @staticmethod
    def from_clauses(clauses: list[list[int]], n_labels: int | None) -> Formula: ...
    @staticmethod
    def from_dimacs(text: str, n_labels: int | None) -> Formula: ...
    @staticmethod
    def from_count(n_labels: int, at_least: int, at_most: int) -> Formula: ...
    @staticmethod
    def parse(text: str, names: list[str]) -> Formula: ...
    @property
    def warnings(self) -> list[str]: ...
    def compile(self, max_nodes: int, progress: _Progress) -> Diagram: ...

@final
class Hierarchy:
    def __new__(cls, parents: list[list[int]], names: list[str] | None) -> Hierarchy: ...
    @property
    def n_labels(self) -> int: ...
    @property
    def parents(self) -> list[list[int]]: ...
    def compile_if_fits(self, max_nodes: int, progress: _Progress) -> Diagram | None: ...
    def compile_if_cheap(self, max_nodes: int, progress: _Progress) -> Diagram | None: ...
    def check(self, y: Array, out: Array) -> None: ...
    def answer(self, query: Query, scores: Array) -> None: ...

@final
class Diagram:
    @staticmethod
    def from_parts(order: list[int], layers: list[list[int]]) -> Diagram: ...
    @property
    def order(self) -> list[int]: ...
    @property
    def layers(self) -> list[list[int]]: ...
    @property
    def n_labels(self) -> int: ...
    @property
    def n_nodes(self) -> int: ...
    def intersect(self, other: Diagram, max_nodes: int, progress: _Progress) -> Diagram: ...
    def count(self) -> int: ...
    def check(self, y: Array, out: Array) -> None: ...
    def answer(self, query: Query, scores: Array) -> None: ...
    def relative_error(
        self, scores: Array, outcomes: Array, probs: Array, out: ErrorArrays
    ) -> None: ...

def answer_sum(
    totals: Array, n_variables: int, n_values: int, query: Query, scores: Array
) -> None: ...
def read_tags(
    tags: list[str], scheme: str | None, unused: list[str]
) -> tuple[Array, Array, Array]: ...
