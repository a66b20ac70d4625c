from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self, TypedDict, final, type_check_only

from itvcore._engine.job import Span
from itvcore._inputs.arrays import Array
from itvcore._montecarlo.run_settings import Settings

__all__ = [
    "MAX_CLASSES",
    "MAX_SAMPLES",
    "NUMERICS_VERSION",
    "SAMPLERS",
    "Summary",
    "block_size",
    "check",
    "draw",
    "estimate_rare",
    "quantiles",
    "rare_interval",
    "summarise",
]

NUMERICS_VERSION: int
MAX_SAMPLES: int
MAX_CLASSES: int
SAMPLERS: list[Entry]

@type_check_only
class Parameter(TypedDict):
    name: str
    kind: Literal["Number", "PerLabel", "Count", "Masks"]
    low: float
    high: float

@type_check_only
class Entry(TypedDict):
    name: str
    part: str
    help: str
    parameters: list[Parameter]
    needs_loss: bool

@type_check_only
class Instances(TypedDict):
    scores: Array
    probs: Array
    allowed: Array

@final
class Summary:
    def __new__(cls, state: Mapping[str, Any]) -> Self: ...
    @staticmethod
    def from_state(state: Mapping[str, Any]) -> Summary: ...
    def to_state(self) -> dict[str, Any]: ...
    def __getnewargs__(self) -> tuple[dict[str, Any]]: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __add__(self, other: Summary, /) -> Summary: ...
    def __radd__(self, other: Summary, /) -> Summary: ...
    def mean(self, number: int, across_rows: bool = False) -> tuple[float, float]: ...
    def minus(
        self, other: Summary, is_same: Sequence[bool]
    ) -> list[tuple[float, float, float | None]] | None: ...
    def violation_interval(
        self, z: float, alpha: float, across_rows: bool
    ) -> tuple[float, float]: ...
    def histogram(self) -> tuple[Array, Array]: ...
    def transfer(self) -> tuple[Array, Array, Array, Array] | None: ...
    @property
    def n_samples(self) -> int: ...
    @property
    def n_infinite(self) -> int: ...
    @property
    def n_violations(self) -> int: ...
    @property
    def n_raised(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_masks(self) -> int: ...
    @property
    def row_decides(self) -> list[bool]: ...
    @property
    def tolerance(self) -> float | None: ...
    @property
    def unit(self) -> float: ...
    @property
    def max_gap(self) -> float: ...
    @property
    def worst_index(self) -> int: ...
    @property
    def worst(self) -> Instances: ...
    @property
    def has_quantiles(self) -> bool: ...
    @property
    def gap_counts(self) -> bytes | None: ...
    @property
    def cautious_stderr(self) -> float: ...
    @property
    def judged(self) -> Summary | None: ...
    @property
    def doubts(self) -> list[str | None]: ...

def summarise(
    jobs: Sequence[Span],
    *,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> list[list[Summary]]: ...
def draw(
    settings: Settings, seed: int, start: int, count: int, progress: Callable[[int], object] | None
) -> tuple[Array, Array, Array]: ...
def estimate_rare(
    settings: Settings,
    seed: int,
    target_error: float,
    max_evaluations: int | None,
    progress: Callable[[int], object] | None,
) -> dict[str, Any]: ...
def rare_interval(
    rate: float, error: float, depth: float, n_plain: float, alpha: float
) -> tuple[float, float]: ...
def check(settings: Settings, *, has_new_arrays: bool = False) -> None: ...
def quantiles(gap_counts: bytes, levels: Sequence[float]) -> list[float]: ...
def block_size(n_classes: int) -> int: ...
