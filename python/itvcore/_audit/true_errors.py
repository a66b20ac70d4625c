"""The exact relative errors, where the true probabilities are known."""

import math
from dataclasses import dataclass

import numpy as np

from itvcore._audit.intervals import ANY, NON_NEGATIVE, Bounds, Interval, rate, student_interval
from itvcore._audit.rows import take_mask, take_rows
from itvcore._core import losses, montecarlo
from itvcore._inputs.arrays import Array
from itvcore._losses.inputs import ErrorArrays, LossInputs
from itvcore._losses.parsing import as_loss
from itvcore._montecarlo.summary import Summary

LOSSES = ("cross_entropy", "zero_one")
# The errors of this many scores are held at a time.
_CHUNK_SCORES = 1 << 19


@dataclass(frozen=True)
class TrueErrors:
    """The means of u, c and c - u over the rows where both are finite, and the violations."""

    unconstrained: Interval
    constrained: Interval
    gap: Interval
    n_violations: int
    violation_rate: Interval
    n_infinite: int


def true_errors(inputs: LossInputs) -> dict[str, TrueErrors]:
    # On the whole arrays, so that a message has the right row number.
    losses.check(inputs)
    n_rows, chunk_rows = math.prod(inputs.shape), max(_CHUNK_SCORES // inputs.n_classes, 64)
    totals = dict.fromkeys(LOSSES, _summarise(0, np.empty(0), np.empty(0)))
    for start in range(0, n_rows, chunk_rows):
        chunk = take_inputs(inputs, slice(start, min(start + chunk_rows, n_rows)))
        out = ErrorArrays.empty(chunk.shape)
        for name in LOSSES:
            losses.relative_error(chunk._replace(loss=as_loss(name)), out)
            totals[name] += _summarise(start, out.unconstrained, out.constrained)
    return {name: _figures(summary) for name, summary in totals.items()}


def take_inputs(inputs: LossInputs, rows: Array | slice) -> LossInputs:
    def take(array: Array | None) -> Array | None:
        return None if array is None else take_rows(array, inputs.shape, rows)

    return inputs._replace(
        shape=(rows.stop - rows.start if isinstance(rows, slice) else len(rows),),
        scores=take(inputs.scores),
        probs=take(inputs.probs),
        allowed=take_mask(inputs.allowed, inputs.shape, rows),
    )


def _summarise(start: int, unconstrained: Array, constrained: Array) -> Summary:
    figures = montecarlo.summarise_values(start, unconstrained.tolist(), constrained.tolist())
    return Summary.from_core(figures, None, None, np.empty(0))


def _figures(summary: Summary) -> TrueErrors:
    def mean(figure: int, bounds: Bounds) -> Interval:
        return student_interval(
            *summary.mean(figure), summary.n_samples - summary.n_infinite, bounds
        )

    return TrueErrors(
        unconstrained=mean(0, NON_NEGATIVE),
        constrained=mean(1, NON_NEGATIVE),
        gap=mean(2, ANY),
        n_violations=summary.n_violations,
        violation_rate=rate(summary.n_violations, summary.n_samples),
        n_infinite=summary.n_infinite,
    )
