"""A search's settings: the loss, the labels, the fill, the range of scores and the budget."""

import math
from typing import NamedTuple

import numpy as np

from itvcore import reference
from itvcore._core import search
from itvcore._inputs.arrays import Array
from itvcore._losses import RelativeError, best_risk, relative_error
from itvcore._losses.parsing import Loss

MAX_EVALUATIONS = 3_000_000
# The terms that a search may compute, which is what limits it for many labels.
_MAX_WORK = 2_000_000_000
# A sigmoid is flat to the last bit well within this distance.
_REACH = 50.0
_ABOVE_FILL = 1e-3


class Rows(NamedTuple):
    """One instance, with arrays of shape (K,), or several, (n, K)."""

    scores: Array
    probs: Array
    allowed: Array

    @classmethod
    def stack(cls, instances: "list[Rows]") -> "Rows":
        return cls(*map(np.stack, zip(*instances, strict=True)))


class Round(NamedTuple):
    n_islands: int
    n_generations: int


class Problem:
    def __init__(
        self, loss: Loss, n_classes: int, fill: float, n_evaluations: int = MAX_EVALUATIONS
    ) -> None:
        self.loss, self.n_classes, self.fill = loss, n_classes, fill
        reach = _REACH * loss.core.score_scale
        self.low, self.high = max(-reach, fill + _ABOVE_FILL), reach + max(fill, 0.0)
        self.tolerance = loss.core.tolerance(fill)
        # The share of a gap that is lost in its noise. A loss with more steps has more of it.
        self.resolution = min(
            self.tolerance or (1e-10 if loss.core.label_cost > 1 else 1e-13), 1e-3
        )
        row_cost = n_classes * (20 * loss.core.label_cost + n_classes * loss.core.is_pairwise)
        affordable = min(n_evaluations, _MAX_WORK // row_cost)
        self.rounds = _custom_rounds(n_classes) if loss.custom else _rounds(affordable)

    @property
    def box(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def n_evaluations(self) -> int:
        return search.POPULATION * sum(map(math.prod, self.rounds))

    def explore(self, seed: int) -> Rows:
        """The instance that comes nearest to a violation, or goes farthest past it."""
        best = search.search(self, seed)
        return Rows(np.array(best.scores), np.array(best.probs), np.array(best.allowed))

    def gaps(self, rows: Rows) -> Array:
        """The gap of each row that is a violation, and −∞ for the others."""
        errors = self._errors(rows)
        return np.where(errors.violated, errors.gap, -np.inf)

    def confirm(self, instance: Rows) -> RelativeError | None:
        """The errors of a violation. For a built-in loss, the reference must agree."""
        core = self._errors(instance)
        if self.loss.custom:
            return core if core.violated else None
        again = reference.relative_error(
            *self._arguments(instance),
            loss=self.loss.name,
            fill=self.fill,
            class_weights=self.loss.class_weights,
        )
        # A formula or class weights can make the risks so large that their rounding shows.
        rows = self._arguments(instance)
        size = abs(
            best_risk(rows.probs, loss=self.loss.name, class_weights=self.loss.class_weights)
        )
        noise = 1e-9 * max(1, core.unconstrained, size)
        if not math.isclose(core.gap, again.gap, rel_tol=1e-9, abs_tol=noise):
            raise RuntimeError(
                f"itvcore has a bug: for {self.loss} at {instance}, the core finds the gap "
                f"{core.gap!r} and the reference {again.gap!r}"
            )
        return core if core.violated and again.violated and core.gap > 1e-11 * size else None

    def _errors(self, rows: Rows) -> RelativeError:
        loss, weights = self.loss.custom or self.loss.name, self.loss.class_weights
        return relative_error(
            *self._arguments(rows), loss=loss, fill=self.fill, class_weights=weights
        )

    def _arguments(self, rows: Rows) -> Rows:
        if self.loss.is_binary:
            return Rows(rows.scores[..., 1], rows.probs[..., 1], rows.allowed)
        return rows


def _rounds(n_evaluations: int) -> list[Round]:
    """Three rounds of equal cost, each with a quarter of the islands of the one before."""
    generations = n_evaluations // (3 * search.POPULATION)
    n_finalists = max(1, generations // 2000)
    sizes = (16 * n_finalists, 4 * n_finalists, n_finalists)
    return [Round(n_islands, max(4, generations // n_islands)) for n_islands in sizes]


def _custom_rounds(n_classes: int) -> list[Round]:
    """Each evaluation is two optimisations, whose cost grows faster than K²."""
    n_islands = max(2, 48 // n_classes)
    return [
        Round(n_islands, 4),
        Round(max(1, n_islands // 4), 16),
        Round(1, min(30, 120 // n_classes)),
    ]
