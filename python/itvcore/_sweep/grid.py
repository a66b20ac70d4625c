"""The cells that a sweep's arguments span."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from itvcore._engine import cell as engine
from itvcore._engine.cell import Setting
from itvcore._engine.goal import Goal
from itvcore._engine.request import Request
from itvcore._inputs.scalars import as_fill
from itvcore._losses.custom import CustomLoss
from itvcore._losses.parsing import ParsedLoss, as_loss
from itvcore._montecarlo.arguments import Converted, as_judge
from itvcore._montecarlo.run_settings import Settings
from itvcore._montecarlo.samplers import Sampler
from itvcore._sweep.cells import ARRAY_FIELDS, FIELDS, loss_setting, part_setting, row_setting

MAX_CELLS = 100_000
# Each cell keeps its worst instance, at 17 bytes a label.
MAX_LABELS_IN_ALL = 50_000_000


class Axis(list[Any]):
    """A list that is never taken for one array."""


def build_grid(
    arguments: Mapping[str, object], goal: Goal
) -> tuple[Request, dict[engine.Cell, Settings]]:
    """Every cell, checked, with the last of `FIELDS` running fastest."""
    axes = {name: as_axis(arguments[name], name) for name in FIELDS}
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        sizes = " x ".join(f"{len(axis):,} {name}" for name, axis in axes.items() if len(axis) > 1)
        raise ValueError(
            f"the grid ({sizes}) is past the limit of {MAX_CELLS:,} cells: split it into several "
            "sweeps"
        )
    listed = tuple(name for name, axis in axes.items() if axis[0] is not arguments[name])
    _check_losses([*axes["loss"], *(judge for judge in axes["judge"] if judge is not None)])
    losses = [(str(loss), as_loss(loss)) for loss in axes["loss"]]
    judges = [(judge and str(judge), as_judge(judge)) for judge in axes["judge"]]
    fills = [as_fill(fill) for fill in axes["fill"]]
    sources = list(itertools.product(*(axes[name] for name in ("n_classes", *ARRAY_FIELDS))))

    request, grid = Request([], goal, listed, {"loss": [], "judge": []}), {}
    factory, n_labels = _CellFactory(), 0
    for (loss_typed, loss), source, fill, weights, (judge_typed, judge) in itertools.product(
        losses, sources, fills, axes["class_weights"], judges
    ):
        try:
            cell, settings = factory.make(loss, source, fill, weights, judge)
        except (TypeError, ValueError) as error:
            sketch = _describe_cell(loss.name, *source, fill, judge_typed)
            error.args = (f"{error} (in cell {len(request.cells)}: {sketch})",)
            raise
        request.cells.append(cell)
        grid[cell] = settings
        request.spellings["loss"].append(loss_typed)
        request.spellings["judge"].append(judge_typed)
        n_labels += settings.n_classes
        if n_labels > MAX_LABELS_IN_ALL:
            raise ValueError(
                f"n_classes, added over all cells, is past the limit of {MAX_LABELS_IN_ALL:,}: "
                "split the grid into several sweeps"
            )
    return request, grid


class _CellFactory:
    """Spares cells from checking and hashing the same arrays again.

    Caches by `id()`; the values outlive the cache.
    """

    def __init__(self) -> None:
        self._converted: Converted = {}
        self._settings: dict[tuple[int, ...], Setting] = {}
        self._first: dict[tuple[int, int, bool], tuple[Settings, dict[str, Any]]] = {}

    def make(
        self,
        loss: ParsedLoss,
        source: tuple[Any, Any, Any, Any],
        fill: float,
        weights: object,
        judge: ParsedLoss | None,
    ) -> tuple[engine.Cell, Settings]:
        key = id(source), id(weights), loss.is_binary
        if key in self._first:
            first, shared = self._first[key]
            weighted = as_loss(loss, first.loss.class_weights)
            settings = dataclasses.replace(first, loss=weighted, fill=fill, judge=judge)
            settings.check_losses()
        else:
            settings = Settings.of(loss, *source, fill, weights, judge, self._converted)
            shared = {n: self._once(part_setting, getattr(settings, n)) for n in ARRAY_FIELDS}
            if settings.loss.class_weights is not None:
                shared["class_weights"] = row_setting(list(settings.loss.class_weights))
            self._first[key] = settings, shared
        own = {**shared, "n_classes": settings.n_classes, "fill": fill}
        for name, each in ("loss", loss), ("judge", judge):
            own[name] = each and self._once(loss_setting, each, settings.n_classes)
        return engine.Cell(own), settings

    def _once(self, describe: Callable[..., Setting], value: object, *numbers: int) -> Setting:
        if (key := (id(value), *numbers)) not in self._settings:
            self._settings[key] = describe(value, *numbers)
        return self._settings[key]


def as_axis(value: Any, name: str) -> Sequence[Any]:
    if isinstance(value, Iterator | Set):
        raise TypeError(
            f"an axis for {name} must be a list, a tuple or a range, not a {type(value).__name__}"
        )
    if name == "class_weights":
        value = list(value) if isinstance(value, np.ndarray) and value.ndim == 2 else value
    elif getattr(value, "ndim", None) == 1 and name not in ARRAY_FIELDS:
        value = np.asanyarray(value)[: MAX_CELLS + 1].tolist()
    if not isinstance(value, list | tuple | range) or _is_one_array(value, name):
        value = [value]
    if not value:
        raise ValueError(f"{name} is an empty list: an axis needs at least one value")
    if value[MAX_CELLS:]:
        raise ValueError(f"{name} has more values than the limit of {MAX_CELLS:,} cells")
    return value  # type: ignore[no-any-return]


def _is_one_array(values: Sequence[Any], name: str) -> bool:
    """Whether a list is one value for each label, or a real model's rows, and so no axis."""
    if name not in (*ARRAY_FIELDS, "class_weights") or not values or isinstance(values, Axis):
        return False
    first = values[0]
    if isinstance(first, int | float | np.number | np.bool_):
        return name != "scores"
    is_row = isinstance(first, list | tuple) or bool(getattr(first, "ndim", 0))
    return name in ("probs", "scores") and is_row and len(first) > 0 and np.ndim(first[0:1]) == 1


def _check_losses(losses: Sequence[object]) -> None:
    seen: dict[Setting, CustomLoss] = {}
    for loss in losses:
        if not isinstance(loss, str | CustomLoss) and not callable(loss):
            raise TypeError(
                f"a sweep takes each loss by its name, such as 'cross_entropy', not {loss!r:.60}"
            )
        if isinstance(loss, CustomLoss):
            other = seen.setdefault(loss_setting(as_loss(loss), None), loss)
            if (other.function, other.best_risk) != (loss.function, loss.best_risk):
                raise ValueError(
                    f"two custom losses with different functions have the name {loss.name!r:.60} "
                    f"and the key {loss.key!r:.60}: give each its own key"
                )


def _describe_cell(*values: object) -> str:
    shown = (value for value in values if isinstance(value, str | int | float | Sampler))
    return ", ".join(f"{value!s:.40}" for value in shown)
