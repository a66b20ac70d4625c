"""A run as the core takes it: named samplers, and the losses that read their instances."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._losses.parsing import Loss
from itvcore._montecarlo.samplers import Sampler


class SamplerSpec(NamedTuple):
    name: str
    arguments: dict[str, Any]


class Judging(NamedTuple):
    """Two of a plan's losses, by their positions."""

    loss: int
    judge: int


class Plan(NamedTuple):
    losses: Sequence[Loss]
    judgings: Sequence[Judging]
    n_classes: int
    is_binary: bool
    probs: SamplerSpec
    scores: SamplerSpec
    allowed: SamplerSpec
    fill: float
    seed: int
    start: int
    stop: int


def sampler_spec(part: Sampler | Array, array_sampler: str, **others: object) -> SamplerSpec:
    """`array_sampler` is the core's for an array in this place. A sampler gets `others` too."""
    if not isinstance(part, Sampler):
        return SamplerSpec(array_sampler, {"array": np.atleast_2d(part)})
    return SamplerSpec(type(part).__name__, part._arguments() | others)
