"""The formulas for each name in the registry. Only the reading of names is shared with the core."""

import functools
from collections.abc import Callable

from .._losses.parsing import as_loss
from . import _binary, _softmax
from ._comparing import CrossEntropy, Margin, Misclassification
from ._families import Binary, Family, OneHot, OneVsRest
from ._pairwise import pairwise

MULTICLASS_LOSSES: dict[str, Callable[..., Family]] = {
    "cross_entropy": CrossEntropy,
    "brier": _softmax.Brier,
    "focal": _softmax.focal,
    "label_smoothing": _softmax.LabelSmoothing,
    "masked_label_smoothing": _softmax.MaskedLabelSmoothing,
    "generalized_cross_entropy": _softmax.GeneralizedCrossEntropy,
    "poly1": _softmax.poly1,
    "sparsemax": lambda: _softmax.Entmax(2.0),
    "entmax": _softmax.Entmax,
    "misclassification": Misclassification,
}
BINARY_LOSSES: dict[str, Callable[..., _binary.BinaryLoss]] = {
    "zero_one": _binary.ZeroOne,
    "hinge": _binary.Hinge,
    "ramp": _binary.Ramp,
    "sigmoid": _binary.Sigmoid,
    "logistic": _binary.Logistic,
    "exponential": _binary.Exponential,
    "squared_hinge": _binary.SquaredHinge,
}
FAMILIES: dict[str, Callable[[_binary.BinaryLoss], Family]] = {
    "one_vs_rest": OneVsRest,
    "one_hot": OneHot,
    "pairwise": pairwise,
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
        return FAMILIES[name](BINARY_LOSSES[binary](**parsed.parameters))
    return MULTICLASS_LOSSES[name](**parsed.parameters)
