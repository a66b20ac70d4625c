"""The settings of a run, checked against each other."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from itvcore._core import losses, montecarlo
from itvcore._inputs.arrays import Array
from itvcore._inputs.scalars import as_fill, core_seed
from itvcore._losses.inputs import loss_inputs
from itvcore._losses.parsing import ParsedLoss, as_loss
from itvcore._montecarlo.arguments import Converted, as_judge, as_parts, infer_n_classes
from itvcore._montecarlo.samplers import (
    Dirichlet,
    NoisyLogProbs,
    NoisySoftmax,
    RandomMask,
    Rows,
    Sampler,
    check_feasible,
    part_as_text,
)

DEFAULT_PROBS = Dirichlet(1.0)
DEFAULT_SCORES = NoisyLogProbs(1.0)
DEFAULT_ALLOWED = RandomMask(0.5)


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that determines the instances and their errors, except the seed."""

    loss: ParsedLoss
    n_classes: int
    # Arrays have the shape (K,) or (n, K), with one n for all; given scores always (n, K).
    probs: Sampler | Array
    scores: Sampler | Array
    allowed: Sampler | Array
    fill: float
    judge: ParsedLoss | None = None

    @classmethod
    def of(
        cls,
        loss: object,
        n_classes: object,
        probs: object,
        scores: object,
        allowed: object,
        fill: object,
        class_weights: object = None,
        judge: object = None,
        converted: Converted | None = None,
    ) -> Self:
        """From the arguments of `estimate`. Calls that share `converted` share their arrays."""
        given = {"scores": scores, "probs": probs, "allowed": allowed}
        given["class_weights"] = class_weights
        parts = as_parts(given, {} if converted is None else converted)
        parsed = as_loss(loss, parts.pop("class_weights"))
        width = infer_n_classes(parsed, n_classes, parts)
        if parts["allowed"] is None:
            parts["allowed"] = np.ones(width, bool)
        settings = cls(parsed, width, **parts, fill=as_fill(fill), judge=as_judge(judge))
        settings._check_sources()
        settings._check_arrays()
        settings.check_losses()
        return settings

    @property
    def numerics_version(self) -> int:
        revisions = sum(loss.core.revision(self.fill) for loss in self.losses.values())
        return montecarlo.NUMERICS_VERSION + revisions

    @property
    def steps(self) -> int:
        """The rough cost of an instance."""
        return sum(loss.steps(self.n_classes) for loss in self.losses.values())

    @property
    def draws_need_loss(self) -> bool:
        return isinstance(self.scores, Sampler) and self.scores._entry["needs_loss"]

    @property
    def shifts_rows(self) -> bool:
        """Whether drawn scores move above the fill by whole rows, which depends on the loss."""
        return math.isfinite(self.fill) and self.loss.core.ignores_shift(self.n_classes)

    @property
    def losses(self) -> dict[str, ParsedLoss]:
        return {"loss": self.loss, "judge": self.judge} if self.judge else {"loss": self.loss}

    def check_losses(self) -> None:
        """Checks the losses and the samplers' arguments against the labels and the fill."""
        if self.judge and self.judge.is_binary and not self.loss.is_binary:
            raise ValueError(
                f"the judge {self.judge} is binary and reads one score, but the loss has a score "
                "for each label: choose a multiclass judge"
            )
        montecarlo.check(self)
        # A binary loss never compares its score with the fill.
        is_binary = all(loss.is_binary for loss in self.losses.values())
        if isinstance(self.scores, np.ndarray) and math.isfinite(self.fill) and not is_binary:
            scores = self.scores - self.scores[:, :1] if self.loss.is_binary else self.scores
            for mask in self._covering_masks():
                _check_rows(mask, self.fill, scores=scores)

    def _covering_masks(self) -> list[Array]:
        """Masks that forbid something, and between them allow each label that one of ours may."""
        if isinstance(self.allowed, np.ndarray):
            return [self.allowed]
        masks = self.allowed.masks if isinstance(self.allowed, Rows) else None
        reached = True if masks is None else masks[~masks.all(axis=1)].any(axis=0)
        return [reached & (np.arange(self.n_classes) != label) for label in (0, 1)]

    def _check_sources(self) -> None:
        has_rows = isinstance(self.scores, np.ndarray)
        needs_rows = isinstance(self.probs, NoisySoftmax)
        if needs_rows and not has_rows:
            raise ValueError(
                f"NoisySoftmax makes the probabilities from the scores, and {self.scores} the "
                "scores from the probabilities: give a real model's scores, of shape (n, K)"
            )
        if has_rows and isinstance(self.probs, Sampler) and not needs_rows:
            raise ValueError(
                f"probs from {type(self.probs).__name__} would have nothing to do with a real "
                "model's scores: pass the true probabilities as an array, or "
                "probs=NoisySoftmax(noise)"
            )

    def _check_arrays(self) -> None:
        parts = {"scores": self.scores, "probs": self.probs}
        arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        tables = {a.shape for name, a in arrays.items() if a.ndim != 1 or name == "scores"}
        if len(tables) > 1 or any(len(shape) != 2 or not shape[0] for shape in tables):
            shapes = " and ".join(f"{name} has {array.shape}" for name, array in arrays.items())
            raise ValueError(
                f"a real model's arrays must have one shape (n, K), with n at least 1, but {shapes}"
            )
        if arrays:
            _check_rows(None, -math.inf, **arrays)
        if isinstance(self.probs, NoisySoftmax):
            has_finite = arrays["scores"].max(axis=1) > -math.inf
            if not has_finite.all():
                raise ValueError(
                    f"scores is all -inf in row {has_finite.argmin()}, so NoisySoftmax has no "
                    "softmax to take: leave the row out"
                )
        if isinstance(self.allowed, np.ndarray):
            if self.allowed.ndim != 1 and self.allowed.shape not in tables:
                raise ValueError(
                    f"allowed has the shape {self.allowed.shape}, but must be one mask of shape "
                    f"({self.n_classes},), or have a row for each row of a real model's arrays. "
                    "Rows(masks) draws a random one of any masks"
                )
            check_feasible(self.allowed, "allowed")

    def draw(
        self, seed: int, start: int, count: int, progress: Callable[[int], object] | None = None
    ) -> list[Array]:
        """The scores, probabilities and masks of some instances."""
        flat = montecarlo.draw(self, core_seed(seed), start, count, progress)
        rows = (count, self.n_classes)
        shape = rows[:1] if self.loss.is_binary else rows
        return [
            flat["scores"].reshape(shape),
            flat["probs"].reshape(shape),
            flat["allowed"].reshape(rows),
        ]

    def describe(self) -> dict[str, Any]:
        """The settings as names and numbers. A real model's arrays are given by their shape."""
        weights = self.loss.class_weights
        return {
            "loss": str(self.loss),
            "n_classes": self.n_classes,
            "probs": part_as_text(self.probs),
            "scores": part_as_text(self.scores),
            "allowed": part_as_text(self.allowed),
            "fill": self.fill,
            **({} if weights is None else {"class_weights": list(weights)}),
            **({} if self.judge is None else {"judge": str(self.judge)}),
        }


def _check_rows(allowed: Array | None, fill: float, **arrays: Any) -> None:
    """As `relative_error` does. Any loss over whole rows checks them alike."""
    losses.check(loss_inputs(as_loss("cross_entropy"), allowed, fill, "reject", **arrays))
