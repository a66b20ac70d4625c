"""The conventions for zeros, infinities and ties that the formulas share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


def weigh(weight: Floats, value: Floats | float) -> Floats:
    """``weight * value``, where 0 · ∞ = 0."""
    return np.where(weight > 0, weight * value, 0.0)


def difference(a: Floats, b: Floats) -> Floats:
    """``a - b``, where equal infinities are tied."""
    return np.where(a == b, 0.0, a - b)


def total(x: Floats) -> Floats:
    """The sum of each row."""
    sums: Floats = x.sum(axis=1)
    return sums


def normalised(p: Floats) -> Floats:
    """Each row divided by its sum. A row of zeros becomes uniform."""
    sums = total(p)[:, None]
    return np.where(sums > 0, p / sums, 1 / p.shape[1])


def sum_of_others(x: Floats) -> Floats:
    """For each entry, the sum of the rest of its row. Subtracting would lose small entries."""
    others = np.zeros_like(x)
    others[:, 1:] += np.cumsum(x[:, :-1], axis=1)
    others[:, :-1] += np.cumsum(x[:, :0:-1], axis=1)[:, ::-1]
    return others


def first_largest(x: Floats) -> Bools:
    """True at the largest entry of each row, the first of ties."""
    marks: Bools = np.arange(x.shape[1]) == x.argmax(axis=1)[:, None]
    return marks


def ranks(x: Floats) -> NDArray[np.intp]:
    """Each entry's place in its row from the largest (0) down, the first of ties first."""
    return np.argsort(np.argsort(-x, axis=1, kind="stable"), axis=1)


def log_sum_exp(x: Floats) -> Floats:
    """Along the last axis."""
    result: Floats = np.logaddexp.reduce(x, axis=-1)
    return result
