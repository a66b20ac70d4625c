"""The losses of a margin m, each with its least expected value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._arithmetic import Floats, difference, weigh

FAR = 40.0  # Stands for an infinite score in best_scores.


@dataclass(frozen=True)
class BinaryLoss:
    """A loss ℓ(m). Throughout, `a` weighs ℓ(m) and `b` weighs ℓ(−m)."""

    value: Callable[[Floats], ArrayLike]
    # H(a, b): the infimum of `expected` over all m.
    least: Callable[[Floats, Floats], Floats]
    # An m, perhaps infinite, at which `expected` is H(a, b).
    minimiser: Callable[[Floats, Floats], Floats]

    def __call__(self, m: Floats | float) -> Floats:
        return np.asarray(self.value(np.asarray(m)))

    def expected(self, a: Floats, b: Floats, m: Floats | float) -> Floats:
        """a ℓ(m) + b ℓ(−m)."""
        return weigh(a, self(m)) + weigh(b, self(-m))

    def least_above(self, a: Floats, b: Floats, floor: float) -> Floats:
        """The infimum of `expected` over m ≥ floor: at the minimiser, or else at an end."""
        at_an_end = np.minimum(self.expected(a, b, floor), self.expected(a, b, np.inf))
        return np.where(self.minimiser(a, b) > floor, self.least(a, b), at_an_end)

    def finite_minimiser(self, a: Floats, b: Floats) -> Floats:
        """The minimiser, with `FAR` for infinity."""
        return np.nan_to_num(self.minimiser(a, b), posinf=FAR, neginf=-FAR)


def _towards_heavier(size: float) -> Callable[[Floats, Floats], Floats]:
    return lambda a, b: np.where(a >= b, size, -size)


def _log_ratio(a: Floats, b: Floats) -> Floats:
    return difference(np.log(a), np.log(b))


# By name: ℓ, H and the minimiser.
BINARY_LOSSES: dict[str, Callable[..., BinaryLoss]] = {
    "zero_one": lambda: BinaryLoss(lambda m: 1.0 * (m <= 0), np.minimum, _towards_heavier(1.0)),
    "ramp": lambda t: BinaryLoss(
        lambda m: np.clip(1 + t - m, 0, 2) / 2, np.minimum, _towards_heavier(1 + t)
    ),
    "sigmoid": lambda: BinaryLoss(
        lambda m: 1 / (1 + np.exp(m)), np.minimum, _towards_heavier(np.inf)
    ),
    "hinge": lambda: BinaryLoss(
        lambda m: np.maximum(1 - m, 0), lambda a, b: 2 * np.minimum(a, b), _towards_heavier(1.0)
    ),
    "squared_hinge": lambda: BinaryLoss(
        lambda m: np.maximum(1 - m, 0) ** 2,
        lambda a, b: weigh(a, 4 * b / (a + b)),
        lambda a, b: np.where(a == b, 0, (a - b) / (a + b)),
    ),
    "logistic": lambda: BinaryLoss(
        lambda m: np.logaddexp(0, -m),
        lambda a, b: weigh(a, _log_ratio(a + b, a)) + weigh(b, _log_ratio(a + b, b)),
        _log_ratio,
    ),
    "exponential": lambda: BinaryLoss(
        lambda m: np.exp(-m),
        lambda a, b: 2 * np.sqrt(a) * np.sqrt(b),
        lambda a, b: _log_ratio(a, b) / 2,
    ),
}
