"""The parts of an estimate, and the result of `draw`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import montecarlo
from itvcore._inputs.arrays import Array, as_numbers
from itvcore._stored.pickles import Stored, publish

# In the order of the core's numbers for them.
FIGURES = "unconstrained", "constrained", "gap"


class Mean(NamedTuple):
    """A sample mean and its standard error.

    Attributes
    ----------
    mean : float
        The sample mean over the instances with finite errors, or NaN if there are none.
    stderr : float
        Its standard error. It is infinite where none can be trusted: with fewer than 30 such
        instances, or if a few huge values dominate. With fewer than two it is NaN.
    """

    mean: float
    stderr: float


class Gap(Mean, Stored):
    """The mean gap and its standard error, with the gap's quantiles."""

    _gap_counts: bytes | None
    _largest: float
    _unit: float

    def quantile(self, q: ArrayLike) -> Any:
        """Compute quantiles of the gap, over the instances with finite errors.

        The gaps are kept in narrow bins, so each counts as a number within 1.6% of it, or within
        1e-9 of the loss's scale. Ranks are interpolated as by `numpy.quantile`.

        Parameters
        ----------
        q : float or array-like
            The levels, from 0 to 1.

        Returns
        -------
        ndarray of float64
            The quantiles, in the shape of `q`. They are NaN if no instance has finite errors.

        Raises
        ------
        ValueError
            If the result was stored without them.

        Examples
        --------
        >>> import itvcore as itv
        >>> e = itv.estimate("zero_one", n_samples=100_000, rng=0)
        >>> e.gap.quantile([0.5, 0.999]).round(1).tolist()
        [0.0, 0.2]
        """
        levels = as_numbers(q, "q").astype(np.float64)
        if not np.all((levels >= 0) & (levels <= 1)):
            raise ValueError(f"q must be from 0 to 1, such as 0.99 for 99%, not {q!r:.60}")
        if self._gap_counts is None:
            raise ValueError(
                "this result has no quantiles, as it was stored without them. Compute it again: "
                "itvcore.estimate(**e.settings, n_samples=e.n_samples, rng=e.seed), or run the "
                "sweep with the same seed and a new checkpoint"
            )
        found = montecarlo.quantiles(self._gap_counts, levels.ravel().tolist())
        return np.minimum(np.reshape(found, levels.shape) * self._unit, self._largest)


class Histogram(NamedTuple):
    """A histogram, in the form that `numpy.histogram` returns.

    Attributes
    ----------
    counts : ndarray of int64
        The number of values in each bin.
    edges : ndarray of float64
        The edges of the bins, one more than there are counts.
    """

    counts: Array
    edges: Array


@dataclass(frozen=True, eq=False)
class Instance(Stored):
    """One random instance, ready for `relative_error`.

    Attributes
    ----------
    index : int
        Its position in the run, which `draw` takes as `start`.
    scores, probs : ndarray of shape (K,)
        The model's scores and the true probabilities. For a binary loss, each is one number.
    allowed : ndarray of bool of shape (K,)
        The mask.
    """

    index: int
    scores: Any
    probs: Any
    allowed: Array


@dataclass(frozen=True, eq=False)
class Transfer(Stored):
    """The judge's c, in fixed logarithmic bins of the loss's u.

    Attributes
    ----------
    edges : array
        0, powers of √2, and inf. A bin includes its left edge, and the last one inf too.
    counts, mean, max : array
        The instances in each bin, and the mean and the largest of their c; NaN if it is empty.
    """

    edges: Array
    counts: Array
    mean: Array
    max: Array


class AcrossRows(NamedTuple):
    """An estimate on your own rows or masks, as an estimate for others like them.

    The errors take the rows to be independent. They are upper bounds if a sampler adds randomness
    of its own, and no number of instances makes them small.

    Attributes
    ----------
    n_rows, n_masks : int
        The rows of your arrays, and the masks of `Rows`.
    unconstrained, constrained, gap : Mean
        The means, with their standard errors across the rows.
    violation_interval : tuple of float
        The 95% interval of the violation rate.
    """

    n_rows: int
    n_masks: int
    unconstrained: Mean
    constrained: Mean
    gap: Mean
    violation_interval: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Draw(Stored):
    """Random instances, as `draw` returns them, ready for `relative_error`.

    Attributes
    ----------
    scores, probs : ndarray of shape (n_samples, K)
        The model's scores and the true probabilities. For a binary loss, the shape is (n_samples,).
    allowed : ndarray of bool of shape (n_samples, K)
        The masks.
    seed : int
        The seed. Pass it as `rng` to draw the same instances.
    """

    scores: Array
    probs: Array
    allowed: Array
    seed: int


for _part in AcrossRows, Draw, Gap, Histogram, Instance, Mean, Transfer:
    publish("itvcore.results", _part)
