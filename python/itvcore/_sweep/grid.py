"""The cells that a sweep's arguments span, or list."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from itvcore._engine import axes as engine_axes
from itvcore._engine import cell as engine
from itvcore._engine.cell import Setting
from itvcore._engine.goal import Goal
from itvcore._engine.request import Request
from itvcore._engine.settings import loss_setting
from itvcore._inputs.errors import suggest
from itvcore._inputs.scalars import as_fill
from itvcore._losses.custom import CustomLoss
from itvcore._losses.parsing import as_loss
from itvcore._montecarlo.arguments import Converted, as_judge
from itvcore._montecarlo.custom_sampler import CustomSampler
from itvcore._montecarlo.run_settings import Settings
from itvcore._montecarlo.samplers import Sampler
from itvcore._sweep.cells import (
    ARRAY_FIELDS,
    FIELDS,
    LIST_AXIS,
    instances_setting,
    part_setting,
    row_setting,
)

# Each cell keeps its worst instance, at 17 bytes a label.
MAX_LABELS_IN_ALL = 50_000_000
_SHARED = "n_samples", "rng", "seed", "target_stderr", "stop_after_violations"
_SHARED_HINT = "All cells share it: give it once, before or beside cells."


# `Cell` itself would hide the class of that name which old pickles look for here.
_Grid: TypeAlias = tuple[Request, dict[engine.Cell, Settings]]


class Axis(list[Any]):
    """A list that is never taken for one array."""


def build_grid(arguments: Mapping[str, object], goal: Goal) -> _Grid:
    """Every cell, checked, with the last of `FIELDS` running fastest."""
    axes = {name: as_axis(arguments[name], name) for name in FIELDS}
    engine_axes.check_size(axes)
    listed = tuple(name for name, axis in axes.items() if axis[0] is not arguments[name])
    return _build(axes, itertools.product(*axes.values()), Request([], goal, listed))


def build_list(cells: object, shared: Mapping[str, object], goal: Goal) -> _Grid:
    """The cells of a list, checked. Each takes the settings that it lacks from `shared`."""
    if not isinstance(cells, list | tuple) or not all(isinstance(x, Mapping) for x in cells):
        raise TypeError(
            f"cells must be a list of dicts, such as [{{'loss': 'brier'}}], not {cells!r:.60}"
        )
    _check_one_cell(shared, "beside cells")
    for i, own in enumerate(as_axis(cells, "cells")):
        _check_one_cell(own, f"in cell {i}")
        if own.get("loss", shared["loss"]) is None:
            raise ValueError(f"cell {i} has no loss: give it one, or give one for all cells")
    columns = {name: [own.get(name, shared[name]) for own in cells] for name in FIELDS}
    return _build(columns, zip(*columns.values(), strict=True), Request([], goal, (LIST_AXIS,)))


def _check_one_cell(settings: Mapping[Any, object], place: str) -> None:
    for name, value in settings.items():
        if name not in FIELDS:
            hint = _SHARED_HINT if name in _SHARED else suggest(str(name), FIELDS)
            raise ValueError(f"unknown key {name!r:.60} {place}. {hint}")
        if as_axis(value, name)[0] is not value:
            raise ValueError(
                f"{name} {place} is a list of values, but cells takes the place of a grid's axes: "
                "write a cell for each value"
            )


def _build(
    values: Mapping[str, Sequence[Any]], rows: Iterable[tuple[Any, ...]], request: Request
) -> _Grid:
    """A row has one of the `values` for each of `FIELDS`."""
    _check_losses([*values["loss"], *values["judge"]])
    _check_keys(values["instances"])
    request = request._replace(spellings={"loss": [], "judge": []})
    factory, grid, n_labels = _CellFactory(), {}, 0
    for row in rows:
        loss, *source, fill, weights, judge = row
        try:
            own, settings = factory.make(loss, source, fill, weights, judge)
        except (TypeError, ValueError) as error:
            error.args = (f"{error} (in cell {len(request.cells)}: {_describe_cell(*row)})",)
            raise
        # Out here, so that an exception in the user's function comes through as it is.
        own["instances"] = settings.instances and factory.instances(settings)
        request.cells.append(cell := engine.Cell(own))
        grid[cell] = settings
        request.spellings["loss"].append(str(loss))
        request.spellings["judge"].append(judge and str(judge))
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
        self._made: dict[tuple[object, ...], Any] = {}
        self._first: dict[tuple[int, ...], tuple[Settings, dict[str, Any]]] = {}

    def make(
        self, loss: Any, source: list[Any], fill: Any, weights: object, judge: Any
    ) -> tuple[dict[str, Any], Settings]:
        """The cell's settings, but for any `instances`, and those for computing it."""
        loss, judge = self._once(as_loss, loss), self._once(as_judge, judge)
        fill, key = self._once(as_fill, fill), (*map(id, source), id(weights), loss.is_binary)
        if key in self._first:
            first, shared = self._first[key]
            weighted = as_loss(loss, first.loss.class_weights)
            settings = dataclasses.replace(first, loss=weighted, fill=fill, judge=judge)
            settings.check_losses()
        else:
            n_classes, probs, scores, allowed, instances = source
            given = loss, n_classes, probs, scores, allowed, fill, weights, judge
            settings = Settings.of(*given, self._converted, instances)
            parts = () if settings.instances else ARRAY_FIELDS
            shared = {name: self._once(part_setting, getattr(settings, name)) for name in parts}
            if settings.loss.class_weights is not None:
                shared["class_weights"] = row_setting(list(settings.loss.class_weights))
            self._first[key] = settings, shared
        own = {**shared, "n_classes": settings.n_classes, "fill": fill}
        for name, each in ("loss", loss), ("judge", judge):
            own[name] = each and self._once(loss_setting, each, settings.n_classes)
        return own, settings

    def instances(self, settings: Settings) -> Any:
        key = instances_setting, id(settings.instances), settings.n_classes
        if key not in self._made:
            self._made[key] = instances_setting(settings)
        return self._made[key]

    def _once(self, make: Callable[..., Any], value: object, *numbers: int) -> Any:
        if (key := (make, id(value), *numbers)) not in self._made:
            self._made[key] = make(value, *numbers)
        return self._made[key]


def as_axis(value: Any, name: str) -> Sequence[Any]:
    if name == "class_weights" and isinstance(value, np.ndarray) and value.ndim == 2:
        value = list(value)
    is_array = name in (*ARRAY_FIELDS, "class_weights") and hasattr(value, "ndim")
    if is_array or (isinstance(value, list | tuple | range) and _is_one_array(value, name)):
        return [value]
    return engine_axes.as_axis(value, name)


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
    for loss in (loss for loss in losses if isinstance(loss, CustomLoss)):
        other = seen.setdefault(loss_setting(as_loss(loss), None), loss)
        if (other.function, other.best_risk) != (loss.function, loss.best_risk):
            raise ValueError(
                f"two custom losses with different functions have the name {loss.name!r:.60} "
                f"and the key {loss.key!r:.60}: give each its own key"
            )


def _check_keys(samplers: Sequence[object]) -> None:
    functions: dict[str, object] = {}
    for own in (sampler for sampler in samplers if isinstance(sampler, CustomSampler)):
        if own.key is None:
            raise TypeError(
                f"a sweep can't tell {own!r:.80} from another by its name: give it a key, as in "
                "CustomSampler(function, key='my-instances-1')"
            )
        if functions.setdefault(own.key, own.function) != own.function:
            raise ValueError(
                f"two custom samplers with different functions have the key {own.key!r:.60}: give "
                "each its own"
            )


def _describe_cell(*values: object) -> str:
    shown = (x for x in values if isinstance(x, str | int | float | Sampler | CustomLoss))
    return ", ".join(f"{value!s:.40}" for value in shown)
