from typing import Any, Literal

from itvcore._audit.figures import TrueErrors
from itvcore._audit.inputs import ValidationSet
from itvcore._audit.results import Audit, Comparison
from itvcore._core.losses import Loss
from itvcore._inputs.arrays import Array

__all__ = ["appearance", "audit", "compare", "true_errors"]

def appearance(scores: Array) -> Literal["logits", "probs", "ambiguous"] | float: ...
def audit(data: ValidationSet, folds_seed: int, **others: Any) -> Audit: ...
def compare(data: ValidationSet) -> Comparison: ...
def true_errors(data: ValidationSet, loss: Loss, at_most_one: bool) -> TrueErrors: ...
