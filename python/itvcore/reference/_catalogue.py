"""The formulas for each name. The core only reads the names, and says what scale a loss has."""

import functools
from collections.abc import Callable

from .._losses.parsing import as_loss
from . import _softmax
from ._binary import BINARY_LOSSES, BinaryLoss
from ._comparing import CrossEntropy, Margin, TopKError
from ._families import Binary, Family, OneHot, OneVsRest
from ._pairwise import Pairwise, PairwiseBounded, PairwiseHinge

MULTICLASS_LOSSES: dict[str, Callable[..., Family]] = {
    "cross_entropy": CrossEntropy,
    "brier": _softmax.Brier,
    "focal": lambda gamma: _softmax.Curve(lambda q, complement, log: -(complement**gamma) * log),
    "label_smoothing": _softmax.LabelSmoothing,
    "masked_label_smoothing": _softmax.MaskedLabelSmoothing,
    "generalized_cross_entropy": _softmax.GeneralizedCrossEntropy,
    "poly1": lambda epsilon: _softmax.Curve(lambda q, complement, log: epsilon * complement - log),
    "sparsemax": lambda: _softmax.Entmax(2.0),
    "entmax": _softmax.Entmax,
    "misclassification": TopKError,
    "top_k_error": TopKError,
}
# By the family, or by the whole name where the best scores differ within it.
FAMILIES: dict[str, Callable[[BinaryLoss], Family]] = {
    "one_vs_rest": OneVsRest,
    "one_hot": OneHot,
    "pairwise": PairwiseBounded,
    "pairwise:hinge": PairwiseHinge,
    "pairwise:logistic": Pairwise,
    "pairwise:exponential": Pairwise,
    "margin": Margin,
    "binary": Binary,
}


@functools.lru_cache(maxsize=16)
def family_of(loss: str) -> Family:
    """The family that a name such as ``"pairwise:ramp(0.5)"`` stands for."""
    parsed = as_loss(loss)
    if parsed.name.startswith("softmax:"):
        return _softmax.formula(parsed.name.removeprefix("softmax:"))
    name, _, binary = parsed.name.partition("(")[0].partition(":")
    if binary:
        return FAMILIES.get(parsed.name, FAMILIES[name])(BINARY_LOSSES[binary](**parsed.parameters))
    return MULTICLASS_LOSSES[name](**parsed.parameters)


def loss_scale(loss: str, n_classes: int) -> float:
    """The unit of the violation threshold, which is a convention and must match the core's."""
    return as_loss(loss).core.scale(n_classes)
