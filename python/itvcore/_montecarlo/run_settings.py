"""The settings of a run, checked against each other."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from itvcore._core import montecarlo
from itvcore._inputs.arrays import Array
from itvcore._inputs.names import by_number
from itvcore._inputs.scalars import as_fill
from itvcore._losses.parsing import ParsedLoss, as_loss
from itvcore._montecarlo import samplers
from itvcore._montecarlo.arguments import Converted, as_judge, as_parts, infer_n_classes
from itvcore._montecarlo.custom_sampler import CustomSampler
from itvcore._montecarlo.samplers import Sampler, check_feasible, part_as_text

DEFAULT_PROBS = samplers.Dirichlet(1.0)
DEFAULT_SCORES = samplers.NoisyLogProbs(1.0)
DEFAULT_ALLOWED = samplers.RandomMask(0.5)
_DEFAULTS = {"probs": DEFAULT_PROBS, "scores": DEFAULT_SCORES, "allowed": DEFAULT_ALLOWED}
# The cost of a user's function is unknown, and a sweep's first batch must not take hours.
_CUSTOM_STEPS_PER_LABEL = 100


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
    # If given, it replaces the three sources above, a block at a time.
    instances: CustomSampler | None = None
    # Whether the arrays are the instances of a block, in order, and not rows to pick from.
    is_block: bool = False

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
        instances: Any = None,
    ) -> Self:
        """From the arguments of `estimate`. Calls that share `converted` share their arrays."""
        given = {"scores": scores, "probs": probs, "allowed": allowed}
        given["class_weights"] = class_weights
        if instances is not None:
            _check_instances(instances, given)
        parts = as_parts(given, {} if converted is None else converted)
        parsed = as_loss(loss, parts.pop("class_weights"))
        width = infer_n_classes(parsed, n_classes, parts)
        if parts["allowed"] is None:
            parts["allowed"] = np.ones(width, bool)
        parts |= {"fill": as_fill(fill), "judge": as_judge(judge), "instances": instances}
        settings = cls(parsed, width, **parts)
        settings._check_shapes()
        montecarlo.check(settings, has_new_arrays=True)
        return settings

    @property
    def numerics_version(self) -> int:
        revisions = sum(loss.core.revision(self.fill) for loss in self.losses.values())
        return montecarlo.NUMERICS_VERSION + revisions

    @property
    def steps(self) -> int:
        """The rough cost of an instance."""
        drawing = _CUSTOM_STEPS_PER_LABEL * self.n_classes * bool(self.instances)
        return drawing + sum(loss.steps(self.n_classes) for loss in self.losses.values())

    @property
    def sources(self) -> dict[str, Sampler | CustomSampler | Array]:
        if self.instances:
            return {"instances": self.instances}
        return {"probs": self.probs, "scores": self.scores, "allowed": self.allowed}

    @property
    def draws_need_loss(self) -> bool:
        return isinstance(self.scores, Sampler) and self.scores.needs_loss

    @property
    def shifts_rows(self) -> bool:
        """Whether drawn scores move above the fill by whole rows, which depends on the loss."""
        return math.isfinite(self.fill) and self.loss.core.ignores_shift(self.n_classes)

    @property
    def losses(self) -> dict[str, ParsedLoss]:
        return {"loss": self.loss, "judge": self.judge} if self.judge else {"loss": self.loss}

    def check_losses(self) -> None:
        """Checks the losses and the samplers' arguments against the labels and the fill."""
        montecarlo.check(self)

    def _check_shapes(self) -> None:
        parts = {"scores": self.scores, "probs": self.probs}
        arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        tables = {a.shape for name, a in arrays.items() if a.ndim != 1 or name == "scores"}
        if len(tables) > 1 or any(len(shape) != 2 or not shape[0] for shape in tables):
            shapes = " and ".join(f"{name} has {array.shape}" for name, array in arrays.items())
            raise ValueError(
                f"a real model's arrays must have one shape (n, K), with n at least 1, but {shapes}"
            )
        if isinstance(self.allowed, np.ndarray):
            if self.allowed.ndim != 1 and self.allowed.shape not in tables:
                raise ValueError(
                    f"allowed has the shape {self.allowed.shape}, but must be one mask of shape "
                    f"({self.n_classes},), or have a row for each row of a real model's arrays. "
                    "Rows(masks) draws a random one of any masks"
                )
            check_feasible(self.allowed, "allowed")

    def describe(self) -> dict[str, Any]:
        """The settings as names and numbers. A real model's arrays are given by their shape."""
        weights = self.loss.class_weights
        return {
            "loss": str(self.loss),
            "n_classes": self.n_classes,
            **{name: part_as_text(source) for name, source in self.sources.items()},
            "fill": self.fill,
            **({} if weights is None else {"class_weights": list(weights)}),
            **({} if self.judge is None else {"judge": str(self.judge)}),
        }


def _check_instances(instances: object, given: dict[str, object]) -> None:
    if not isinstance(instances, CustomSampler):
        raise TypeError(f"instances must be itvcore.CustomSampler(function), not {instances!r:.60}")
    if clashes := [name for name, default in _DEFAULTS.items() if given[name] is not default]:
        raise ValueError(
            f"instances supplies the scores, the probs and the masks, so {' and '.join(clashes)} "
            "can't be given too: leave out one or the other"
        )
    _, names = by_number(given["class_weights"], "class_weights")
    if names is not None and list(names) != list(range(len(names))):
        raise ValueError(
            "class_weights has names, but a CustomSampler's labels are numbers: pass an array in "
            "the order of its columns"
        )
