"""The cells that a sweep's arguments span."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from itvcore._inputs.scalars import as_fill
from itvcore._losses.custom import CustomLoss
from itvcore._losses.parsing import Loss, as_loss
from itvcore._montecarlo.arguments import Converted, as_judge
from itvcore._montecarlo.samplers import Sampler
from itvcore._montecarlo.settings import Settings

# Pickles from the first release look for `Cell` in this module.
from itvcore._sweep.cell import ARRAY_FIELDS, Cell, identify_part, loss_as_text, weights_as_text

MAX_CELLS = 100_000
# Each cell keeps its worst instance, at 17 bytes a label.
MAX_LABELS_IN_ALL = 50_000_000


class Axis(list[Any]):
    """A list that is never taken for one array."""


class Given(NamedTuple):
    """How a grid was typed. A checkpoint of the first format doesn't say."""

    # The settings that were lists.
    axes: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()
    judges: tuple[str | None, ...] = ()

    def spellings(self, position: int, n_cells: int) -> tuple[str | None, str | None]:
        """Of a cell's loss, which runs slowest, and of its judge, which runs fastest."""
        if not self.losses:
            return None, None
        loss = self.losses[position * len(self.losses) // n_cells]
        return loss, self.judges[position % len(self.judges)]


class Grid(NamedTuple):
    # In order, with any repeats.
    cells: list[Cell]
    settings: dict[Cell, Settings]
    given: Given


def build_grid(arguments: Mapping[str, object]) -> Grid:
    """Every cell, checked, with the last of `Cell`'s fields running fastest."""
    axes = {name: as_axis(arguments[name], name) for name in Cell._fields}
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        sizes = " x ".join(f"{len(axis):,} {name}" for name, axis in axes.items() if len(axis) > 1)
        raise ValueError(
            f"the grid ({sizes}) is past the limit of {MAX_CELLS:,} cells: split it into several "
            "sweeps"
        )
    given = Given(
        tuple(name for name, axis in axes.items() if axis[0] is not arguments[name]),
        tuple(map(str, axes["loss"])),
        tuple(None if judge is None else str(judge) for judge in axes["judge"]),
    )
    _check_keys([*axes["loss"], *axes["judge"]])
    losses = [(loss_as_text(loss), as_loss(loss)) for loss in axes["loss"]]
    judges = [(judge and loss_as_text(judge), judge) for judge in map(as_judge, axes["judge"])]
    fills = [as_fill(fill) for fill in axes["fill"]]
    sources = list(itertools.product(*(axes[name] for name in ("n_classes", *ARRAY_FIELDS))))

    grid, factory, n_labels = Grid([], {}, given), _CellFactory(), 0
    for (name, loss), source, fill, weights, (judge_name, judge) in itertools.product(
        losses, sources, fills, axes["class_weights"], judges
    ):
        try:
            cell, settings = factory.make(name, loss, source, fill, weights, judge_name, judge)
        except (TypeError, ValueError) as error:
            sketch = _describe_cell(name, *source, fill, judge_name)
            error.args = (f"{error} (in cell {len(grid.cells)}: {sketch})",)
            raise
        grid.cells.append(cell)
        grid.settings[cell] = settings
        n_labels += cell.n_classes
        if n_labels > MAX_LABELS_IN_ALL:
            raise ValueError(
                f"n_classes, added over all cells, is past the limit of {MAX_LABELS_IN_ALL:,}: "
                "split the grid into several sweeps"
            )
    return grid


class _CellFactory:
    """Cells share what they can, so that arrays aren't checked and hashed again for each.

    It knows values by their ids, which stay their own as the grid keeps them all alive.
    """

    def __init__(self) -> None:
        self._converted: Converted = {}
        self._spellings: dict[int, str] = {}
        self._first: dict[tuple[int, int, bool], tuple[Settings, str | None]] = {}

    def make(
        self,
        name: str,
        loss: Loss,
        source: tuple[Any, Any, Any, Any],
        fill: float,
        weights: object,
        judge_name: str | None,
        judge: Loss | None,
    ) -> tuple[Cell, Settings]:
        key = id(source), id(weights), loss.is_binary
        if key in self._first:
            first, weights_text = self._first[key]
            settings = Settings(
                as_loss(loss, first.loss.class_weights),
                *(first.n_classes, first.probs, first.scores, first.allowed),
                fill,
                judge,
            )
            settings.check_losses()
        else:
            settings = Settings.of(loss, *source, fill, weights, judge, self._converted)
            weights_text = weights_as_text(settings.loss)
            self._first[key] = settings, weights_text
        probs, scores, allowed = map(
            self._identify, (settings.probs, settings.scores, settings.allowed)
        )
        cell = Cell(
            name, settings.n_classes, probs, scores, allowed, fill, weights_text, judge_name
        )
        return cell, settings

    def _identify(self, part: Any) -> str:
        if id(part) not in self._spellings:
            self._spellings[id(part)] = identify_part(part)
        return self._spellings[id(part)]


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


def _check_keys(losses: Sequence[object]) -> None:
    seen: dict[str, CustomLoss] = {}
    for loss in losses:
        if isinstance(loss, CustomLoss):
            other = seen.setdefault(loss_as_text(loss), loss)
            if (other.function, other.best_risk) != (loss.function, loss.best_risk):
                raise ValueError(
                    f"two custom losses with different functions have the name {loss.name!r:.60} "
                    f"and the key {loss.key!r:.60}: give each its own key"
                )


def _describe_cell(*values: object) -> str:
    shown = (value for value in values if isinstance(value, str | int | float | Sampler))
    return ", ".join(f"{value!s:.40}" for value in shown)
