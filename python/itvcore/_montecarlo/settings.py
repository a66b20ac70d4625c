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
from itvcore._losses.parsing import Loss, as_loss
from itvcore._montecarlo.arguments import (
    Converted,
    as_judge,
    as_parts,
    infer_n_classes,
    part_as_text,
)
from itvcore._montecarlo.plan import Plan, sampler_spec
from itvcore._montecarlo.samplers import (
    Dirichlet,
    NoisyLogProbs,
    NoisySoftmax,
    RandomMask,
    Sampler,
    check_feasible,
)

DEFAULT_PROBS = Dirichlet(1.0)
DEFAULT_SCORES = NoisyLogProbs(1.0)
DEFAULT_ALLOWED = RandomMask(0.5)


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that determines the instances and their errors, except the seed."""

    loss: Loss
    n_classes: int
    # Arrays have the shape (K,) or (n, K), with one n for all; given scores always (n, K).
    probs: Sampler | Array
    scores: Sampler | Array
    allowed: Sampler | Array
    fill: float
    judge: Loss | None = None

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
        parts = as_parts({**given, "class_weights": class_weights}, converted)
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
        revisions = sum(loss.core.revision(self.fill) for loss in self._losses)
        return montecarlo.NUMERICS_VERSION + revisions

    @property
    def steps(self) -> int:
        """The rough cost of an instance."""
        return sum(loss.steps(self.n_classes) for loss in self._losses)

    @property
    def draws_need_loss(self) -> bool:
        return isinstance(self.scores, Sampler) and self.scores.needs_loss

    @property
    def _losses(self) -> list[Loss]:
        return [self.loss, self.judge] if self.judge else [self.loss]

    def check_losses(self) -> None:
        """Checks the losses and the samplers' arguments against the number of labels."""
        if self.judge and self.judge.is_binary and not self.loss.is_binary:
            raise ValueError(
                f"the judge {self.judge} is binary and reads one score, but the loss has a score "
                "for each label: choose a multiclass judge"
            )
        montecarlo.check_plan(self.plan(0))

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
            # Any loss over whole rows checks them alike.
            losses.check(
                loss_inputs(as_loss("cross_entropy"), None, -math.inf, "raise", (), **arrays)
            )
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

    def plan(self, seed: int, start: int = 0, stop: int = 0) -> Plan:
        probs = self.probs
        if isinstance(probs, np.ndarray) and isinstance(self.scores, np.ndarray):
            # The sampler of the probabilities picks the rows.
            probs = np.broadcast_to(probs, self.scores.shape)
        rows = {"scores": self.scores} if isinstance(probs, NoisySoftmax) else {}
        loss = {"loss": self.loss} if self.draws_need_loss else {}
        return Plan(
            losses=self._losses,
            judgings=[],
            n_classes=self.n_classes,
            is_binary=self.loss.is_binary,
            probs=sampler_spec(probs, "ProbsArray", **rows),
            scores=sampler_spec(self.scores, "LoadedScores" if rows else "ScoresArray", **loss),
            allowed=sampler_spec(self.allowed, "MaskArray"),
            fill=self.fill,
            seed=core_seed(seed),
            start=start,
            stop=stop,
        )

    def draw(
        self, seed: int, start: int, count: int, progress: Callable[[int], object] | None = None
    ) -> list[Array]:
        """The scores, probabilities and masks of some instances."""
        flat = montecarlo.draw(self.plan(seed, start, start + count), progress)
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
