from collections.abc import Callable, Sequence
from typing import Self, TypeAlias, TypedDict, final, type_check_only

from itvcore._inputs.arrays import Array
from itvcore._losses.inputs import ErrorArrays, LossInputs
from itvcore._losses.spec import Loss as SpeltLoss

__all__ = [
    "REGISTRY",
    "AccuracyBound",
    "Loss",
    "best_risk",
    "best_scores",
    "check",
    "implied_probs",
    "loss_values",
    "relative_error",
    "risk",
    "worst_mask",
]

@type_check_only
class Parameter(TypedDict):
    name: str
    default: float
    range: str
    hides_default: bool

@type_check_only
class Entry(TypedDict):
    name: str
    formula: str
    source: str
    parameters: list[Parameter]

@type_check_only
class Verdicts(TypedDict):
    preserves: bool | None
    stays_optimal: bool | None
    keeps_accuracy: bool | None

@type_check_only
class ParsedFormula(TypedDict):
    text: str
    loss: Loss

_Function: TypeAlias = Callable[[Array, Array | None, int], Array]

REGISTRY: list[Entry]

@final
class Loss:
    @staticmethod
    def named(name: str, values: Sequence[float]) -> Loss: ...
    @staticmethod
    def formula(text: str) -> ParsedFormula: ...
    @staticmethod
    def custom(
        name: str, losses: _Function, best_risks: _Function | None, takes_mask: bool
    ) -> Loss: ...
    def weighted(self, class_weights: Array) -> Loss: ...
    def check_labels(self, n_classes: int) -> None: ...
    def scale(self, n_classes: int) -> float: ...
    def tolerance(self, fill: float) -> float | None: ...
    def verdicts(self, fill: float) -> Verdicts: ...
    @property
    def is_binary(self) -> bool: ...
    @property
    def is_pairwise(self) -> bool: ...
    @property
    def is_symmetric(self) -> bool: ...
    @property
    def label_cost(self) -> int: ...
    @property
    def score_scale(self) -> float: ...
    @property
    def revision(self) -> int: ...

def loss_values(inputs: LossInputs, labels: Array, out: Array) -> None: ...
def risk(inputs: LossInputs, out: Array) -> None: ...
def best_risk(inputs: LossInputs, out: Array) -> None: ...
def best_scores(inputs: LossInputs, out: Array) -> None: ...
def relative_error(inputs: LossInputs, out: ErrorArrays) -> None: ...
def check(inputs: LossInputs) -> None: ...
def implied_probs(inputs: LossInputs, out: Array) -> None: ...
def worst_mask(inputs: LossInputs, out: Array) -> None: ...

@final
class AccuracyBound:
    def __new__(cls, loss: SpeltLoss, n_classes: int | None) -> Self: ...
    @property
    def is_closed_form(self) -> bool: ...
    def regrets(self, errors: Array, out: Array) -> None: ...
