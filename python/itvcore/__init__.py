"""Masking, losses and Monte-Carlo relative error for classifiers under hard constraints."""

import importlib as _importlib
import typing as _typing

from itvcore._core import VERSION as _VERSION
from itvcore._errors import InfeasibleError
from itvcore._loss_names import LOSSES
from itvcore._losses import best_risk, best_scores, loss_values, relative_error, risk
from itvcore._masking import (
    entropy,
    log_prob_allowed,
    log_softmax,
    mask,
    mask_binary,
    predict,
    sample,
    softmax,
    top_k,
)
from itvcore._masks import Bitmask, allow, forbid
from itvcore._montecarlo.run import draw, estimate
from itvcore._runtime import get_num_threads, set_num_threads, simd_level
from itvcore._samplers import (
    Dirichlet,
    ForbidTop,
    NoisyLogProbs,
    NoisyOptimum,
    RandomMask,
    RandomSubset,
)

if _typing.TYPE_CHECKING:
    from itvcore import learn as learn
    from itvcore import reference as reference
    from itvcore._audit import audit, compare
    from itvcore._custom import CustomLoss
    from itvcore._rules import Rules, SumRule
    from itvcore._search import find_counterexample
    from itvcore._sweep import load_sweep, sweep
    from itvcore._verify import verify

__version__ = _VERSION

__all__ = [
    "LOSSES",
    "Bitmask",
    "CustomLoss",
    "Dirichlet",
    "ForbidTop",
    "InfeasibleError",
    "NoisyLogProbs",
    "NoisyOptimum",
    "RandomMask",
    "RandomSubset",
    "Rules",
    "SumRule",
    "allow",
    "audit",
    "best_risk",
    "best_scores",
    "compare",
    "draw",
    "entropy",
    "estimate",
    "find_counterexample",
    "forbid",
    "get_num_threads",
    "load_sweep",
    "log_prob_allowed",
    "log_softmax",
    "loss_values",
    "mask",
    "mask_binary",
    "predict",
    "relative_error",
    "risk",
    "sample",
    "set_num_threads",
    "simd_level",
    "softmax",
    "sweep",
    "top_k",
    "verify",
]

# These load on first use, so that `import itvcore` stays quick.
_SUBMODULES = ("learn", "reference", "sklearn", "torch")
_AREAS = {
    "CustomLoss": "_custom",
    "find_counterexample": "_search",
    "verify": "_verify",
    "sweep": "_sweep",
    "load_sweep": "_sweep",
    "Rules": "_rules",
    "SumRule": "_rules",
    "audit": "_audit",
    "compare": "_audit",
}


def __getattr__(name: str) -> _typing.Any:
    if name in _SUBMODULES:
        return _importlib.import_module(f"itvcore.{name}")
    if name in _AREAS:
        globals()[name] = getattr(_importlib.import_module(f"itvcore.{_AREAS[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'itvcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    # Without sklearn and torch, so that tools that look at every name don't import them.
    return sorted({*globals(), *_AREAS, "learn", "reference"})
