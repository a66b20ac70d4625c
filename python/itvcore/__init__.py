"""Classifiers whose outputs must obey hard constraints.

A mask, `allowed`, says which of K labels may be output. With it you can:

- predict and sample: `predict`, `softmax`, `log_softmax`, `top_k`, `sample`;
- see what it does to a trained model: `audit`, `compare`;
- see what it does under a training loss: `loss_info`, `relative_error`, `estimate`, `sweep`,
  `find_counterexample`;
- train on it: `fit_linear`, `itvcore.learn`, `itvcore.torch`, `itvcore.sklearn`.

`Rules`, `SumRule` and `Chain` are constraints on outputs with too many values to list.
"""

import lazy_loader as _lazy_loader

from itvcore._core import VERSION as __version__  # noqa: F401
from itvcore._stored import paths as _paths
from itvcore._stored.pickles import publish as _publish

_paths.install()

# The public names are listed in __init__.pyi, and each loads on first use.
_load, _, _names = _lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted({*_names} - {"learn", "reference", "results", "sklearn", "torch"})


def __getattr__(name: str) -> object:
    globals()[name] = value = _publish(__name__, _load(name))
    return value


def __dir__() -> list[str]:
    # Without sklearn and torch, so that tools that look at every name don't import them.
    return sorted({*globals(), *__all__, "learn", "reference", "results"})
