"""Lets unnumbered pickles find what they name, wherever it lives today.

Such a pickle imports a private module and reads a name from it. An import hook supplies the module
if it is gone, and the name if the module lacks it. So no module may reuse a name listed for it.
"""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, Self

from itvcore._stored.pickles import publish

_MASKING = "entropy log_prob_allowed log_softmax mask mask_binary predict sample softmax top_k"
_RISKS = "RelativeError best_risk best_scores loss_values relative_error risk"
_SAMPLERS = "Dirichlet ForbidTop NoisyLogProbs NoisyOptimum RandomMask RandomSubset"
_THREADS = "get_num_threads set_num_threads simd_level"

# For each public module, the private modules and names that now stand for its names. Under None
# are the private classes and functions, which arrive as remnants.
OLD_PATHS: dict[str | None, dict[str, str]] = {
    "itvcore": {
        "_audit.one_model": "audit",
        "_audit.results": "Audit Comparison",
        "_audit.several_models": "compare",
        "_inputs.masks": "allow forbid",
        "_losses": _RISKS,
        "_losses.accuracy": "accuracy_bound implied_probs worst_mask",
        "_losses.functions": _RISKS,
        "_losses.info": "loss_info",
        "_masking": _MASKING,
        "_masking.functions": _MASKING,
        "_masking.sampling": "sample",
        "_masks": "allow forbid",
        "_montecarlo.result": "Estimate",
        "_montecarlo.run": "draw estimate",
        "_montecarlo.samplers": f"{_SAMPLERS} KeepsLabel NoisySoftmax Rows WorstMask Zipf",
        "_runtime": _THREADS,
        "_runtime.settings": _THREADS,
        "_samplers": _SAMPLERS,
        "_search.result": "Counterexample",
        "_search.run": "find_counterexample",
        "_sweep.api": "load_sweep sweep",
        "_sweep.loading": "load_sweep merge",
        "_sweep.result": "Sweep",
        "_verify.run": "verify",
    },
    "itvcore.results": {
        "_audit.figures": "Difference LabelChange Standing",
        "_audit.intervals": "Interval",
        "_audit.results": "Difference LabelChange Standing",
        "_audit.true_errors": "TrueErrors",
        "_montecarlo.run": "Draw",
        "_montecarlo.summary": "Gap Histogram Instance Mean",
        "_montecarlo.transfer": "Transfer",
        "_verify.claim": "Evidence",
        "_verify.result": "Entry Verdict Verification",
    },
    "itvcore.learn": {
        "_learn.descent": "descend",
        "_learn.losses": "loss_and_grad",
        "_learn.simplex": "plot_descent",
    },
    "itvcore.torch": {
        "_torch.loss": "partial_label_loss",
        "_torch.marginals": "marginals",
        "_torch.masking": "mask_",
    },
    "itvcore.reference": {
        "reference._audit": "audit",
        "reference._chains": "Chain",
        "reference._learn": "descend loss_and_grad",
        "reference._losses": _RISKS,
        "reference._masking": _MASKING,
        "reference._montecarlo": "Estimate Instance Mean estimate",
        "reference._rules": "Rules SumRule",
    },
    None: {
        "_loss_names": "Loss",
        "_losses.spec": "as_loss",
        "_montecarlo.settings": "Settings",
        "_montecarlo.stopping": "Goal",
        "_montecarlo.summary": "Summary",
        "_montecarlo.transfer": "TransferBin",
        "_sweep.cell": "Cell",
        "_sweep.grid": "Cell",
        "_sweep.result": "Row",
        "_sweep.shards": "Shard",
        "_sweep.snapshot": "Goal Snapshot",
    },
}
_OLD_MODULES = {
    f"itvcore.{name}"
    for modules in OLD_PATHS.values()
    for module in modules
    for name in (module, module.partition(".")[0])
}


class Remnant:
    """What a pickle holds of a private object, for an upgrade to read.

    `args` has a named tuple's fields or a call's arguments. Other objects keep their attributes.
    """

    args: tuple[Any, ...]

    def __new__(cls, *args: Any) -> Self:
        remnant = super().__new__(cls)
        remnant.args = args
        return remnant


def _old_names(module: str) -> dict[str, str | None]:
    """The public module of each name that pickles look for in this one."""
    return {
        name: public
        for public, modules in OLD_PATHS.items()
        for name in modules.get(module.removeprefix("itvcore."), "").split()
    }


def _resolve(module: str, name: str) -> Any:
    if name not in (names := _old_names(module)):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(importlib.import_module(public), name) if (public := names[name]) else Remnant


class _Importer:
    """Loads a module as `spec` would, or else as an empty package, and adds its old names."""

    def __init__(self, spec: ModuleSpec | None) -> None:
        self._loader = spec and spec.loader

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if name not in _OLD_MODULES:
            return None
        found = PathFinder.find_spec(name, path)
        spec = found or ModuleSpec(name, None, is_package=True)
        spec.loader = cls(found)  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(_resolve, module.__name__)
        if self._loader and module.__spec__:
            module.__loader__ = module.__spec__.loader = self._loader
            self._loader.exec_module(module)
        # What a pickle finds here must be stored again under its public name.
        for name, public in _old_names(module.__name__).items():
            if public and name in vars(module):
                publish(public, vars(module)[name])


def install() -> None:
    sys.meta_path.insert(0, _Importer)
