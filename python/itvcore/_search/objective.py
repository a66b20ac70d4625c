"""The gap that a search maximises, and the second opinion on what it finds."""

import math
from typing import Any, NamedTuple

import numpy as np

from itvcore import reference
from itvcore._inputs.arrays import Array
from itvcore._losses.functions import RelativeError, best_risk, relative_error
from itvcore._losses.parsing import ParsedLoss


class Candidate(NamedTuple):
    """An instance, as arrays of shape (K,). An array of shape (n, K) has n variants of it."""

    scores: Array
    probs: Array
    allowed: Array


class Objective:
    def __init__(self, loss: ParsedLoss, fill: float, box: tuple[float, float]) -> None:
        self.loss, self.fill, self.box = loss, fill, box
        self._options: dict[str, Any] = {
            "loss": loss.custom or loss.name,
            "class_weights": loss.class_weights,
        }
        # The share of a gap that is lost in its noise. A loss with more steps has more of it.
        rounding = 1e-10 if loss.core.label_cost > 1 else 1e-13
        self.resolution = min(loss.core.tolerance(fill) or rounding, 1e-3)

    def gaps(self, candidate: Candidate) -> Array:
        """The gap of each variant that is a violation, and −∞ for the others."""
        errors = relative_error(*self._arguments(candidate), fill=self.fill, **self._options)
        return np.where(errors.violated, errors.gap, -np.inf)

    def confirm(self, candidate: Candidate) -> RelativeError | None:
        """The errors of a violation. For a built-in loss, the reference must agree."""
        row = self._arguments(candidate)
        core = relative_error(*row, fill=self.fill, **self._options)
        if self.loss.custom:
            return core if core.violated else None
        again = reference.relative_error(*row, fill=self.fill, **self._options)
        # A constant in a formula can make the risks so large that their rounding shows.
        size = abs(best_risk(row.probs, **self._options))
        noise = 1e-9 * max(self.loss.core.scale(len(row.allowed)), core.unconstrained, size)
        if not math.isclose(core.gap, again.gap, rel_tol=1e-9, abs_tol=noise):
            raise RuntimeError(
                f"itvcore has a bug: for {self.loss} at {candidate}, the core finds the gap "
                f"{core.gap!r} and the reference {again.gap!r}"
            )
        return core if core.violated and again.violated and core.gap > 1e-11 * size else None

    def _arguments(self, candidate: Candidate) -> Candidate:
        if self.loss.is_binary:
            return Candidate(candidate.scores[..., 1], candidate.probs[..., 1], candidate.allowed)
        return candidate
