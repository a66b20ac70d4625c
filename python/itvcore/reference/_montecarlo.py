"""A Monte-Carlo run in chunks: draw instances, take their relative errors, keep running totals."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from .._core.montecarlo import block_size
from .._inputs.scalars import as_count, as_seed
from .._montecarlo.compute import refuse_copies, with_block
from .._montecarlo.run_settings import DEFAULT_ALLOWED, DEFAULT_PROBS, DEFAULT_SCORES, Settings
from .._output.progress import progress_bar
from ._arithmetic import Bools, Floats
from ._losses import relative_error
from ._sampling import draw

VALUES_PER_CHUNK = 100_000


@dataclass
class Mean:
    """A running mean with its standard error.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.estimate("cross_entropy", n_samples=100, rng=0).gap.count
    100
    """

    count: int = 0
    mean: float = math.nan
    squared_deviations: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    scale: float = 1.0

    @property
    def stderr(self) -> float:
        """The standard error of the mean, or infinity where none can be trusted."""
        if self.count < 30:
            return math.nan if self.count < 2 else math.inf
        spread, reach = self.squared_deviations, max(self.high - self.mean, self.mean - self.low, 0)
        if reach > 20 * self.scale and reach * reach >= 0.1 * spread:
            return math.inf
        if reach * reach >= 0.25 * spread:
            spread += 3 * (max(reach, self.scale) if reach * reach >= 0.5 * spread else reach) ** 2
        return math.sqrt(spread / (self.count - 1) / self.count)

    def _add(self, values: Floats) -> None:
        """Take in more values."""
        if not len(values):
            return
        before = self.mean if self.count else float(values[0])
        self.count += len(values)
        self.low = min(self.low, float(values.min()))
        self.high = max(self.high, float(values.max()))
        with np.errstate(over="ignore", invalid="ignore"):
            self.mean = before + float(np.sum((values - before) / self.count))
            self.squared_deviations += float(np.sum((values - before) * (values - self.mean)))


@dataclass(frozen=True)
class Instance:
    """One drawn instance and its place in the run.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.estimate("cross_entropy", n_samples=100, rng=0).worst.probs.shape
    (10,)
    """

    index: int
    scores: Floats
    probs: Floats
    allowed: Bools


@dataclass
class Estimate:
    """The summary of a run. The means leave out the `n_infinite` instances.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.estimate("cross_entropy", n_samples=100, rng=0).violation_rate
    0.0
    """

    seed: int
    n_samples: int = 0
    unconstrained: Mean = field(default_factory=Mean)
    constrained: Mean = field(default_factory=Mean)
    gap: Mean = field(default_factory=Mean)
    n_violations: int = 0
    max_gap: float = -math.inf
    worst: Instance | None = None

    @property
    def n_infinite(self) -> int:
        """The number of instances with an infinite relative error."""
        return self.n_samples - self.gap.count

    @property
    def violation_rate(self) -> float:
        """The share of instances that violate."""
        return self.n_violations / self.n_samples

    def violation_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Wilson's interval for the violation rate, with room for one to three chance events.

        Parameters
        ----------
        confidence : float
            The confidence level, between 0 and 1.
        """
        z = NormalDist().inv_cdf((1 + confidence) / 2)
        hits, n = self.n_violations, self.n_samples
        centre = (hits + z**2 / 2) / (n + z**2)
        radius = z * math.sqrt(hits * (n - hits) / n + z**2 / 4) / (n + z**2)
        least = {k: (math.factorial(k) * (1 - confidence)) ** (1 / k) / n for k in (1, 2, 3)}
        low = min(centre - radius, least.get(hits, 1))
        return max(low, 0.0), min(max(centre + radius, 1 - least.get(n - hits, 1)), 1.0)

    def _add(self, h: Floats, p: Floats, allowed: Bools, **settings: Any) -> None:
        """Take in a chunk of instances."""
        r = relative_error(h, p, allowed, **settings)
        finite = np.isfinite(r.unconstrained) & np.isfinite(r.constrained)
        self.unconstrained._add(r.unconstrained[finite])
        self.constrained._add(r.constrained[finite])
        self.gap._add(r.gap[finite])
        self.n_violations += int(r.violated.sum())
        i = int(r.gap.argmax())
        if self.worst is None or r.gap[i] > self.max_gap:
            self.max_gap = float(r.gap[i])
            self.worst = Instance(self.n_samples + i, h[i].copy(), p[i].copy(), allowed[i].copy())
        self.n_samples += len(h)


def estimate(
    loss: str,
    *,
    n_classes: int | None = None,
    n_samples: int = 1_000_000,
    probs: Any = DEFAULT_PROBS,
    scores: Any = DEFAULT_SCORES,
    allowed: Any = DEFAULT_ALLOWED,
    fill: float = -np.inf,
    rng: Any = None,
    progress: bool | None = None,
    class_weights: Any = None,
    instances: Any = None,
) -> Estimate:
    """Estimate by Monte Carlo how masking changes the relative error, as `itvcore.estimate` does.

    A given seed draws other instances than it does there, so the two agree only within their
    standard errors. There is no judge, histogram, quantile or early stopping.

    Parameters
    ----------
    loss : str
        The name of the loss.
    n_classes : int, optional
        The number of labels. The default is that of any array among the settings, or else 10.
    n_samples : int
        The number of instances.
    probs : sampler or array-like
        Where the true probabilities come from.
    scores : sampler or array-like
        Where the model's scores come from.
    allowed : sampler or array-like
        Where the masks come from.
    fill : float
        The score of forbidden labels.
    rng : int, numpy.random.Generator or None
        The source of the draws.
    progress : bool, optional
        Whether to show a progress bar. By default there is none.
    class_weights : array-like of shape (K,), optional
        A weight for each true label.
    instances : CustomSampler, optional
        A function of your own, in place of `probs`, `scores` and `allowed`.

    Returns
    -------
    Estimate
        An object with the means, the violations and the worst instance, under the names that
        `itvcore.Estimate` has for them.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.estimate("cross_entropy", n_samples=1000, rng=0).n_violations
    0
    >>> reference.estimate("zero_one", n_samples=1000, rng=0).n_violations > 0
    True
    """
    settings = Settings.of(
        loss, n_classes, probs, scores, allowed, fill, class_weights, instances=instances
    )
    n_samples, seed = as_count(n_samples, "n_samples", 1, 2**63 - 1), as_seed(rng)
    generator, weights = np.random.default_rng(seed), settings.loss.class_weights
    u, c, gap = (Mean(scale=max(weights or [1.0])) for _ in range(3))
    result, chunk = Estimate(seed, 0, u, c, gap), max(1, VALUES_PER_CHUNK // settings.n_classes)
    if instances:
        refuse_copies(settings, seed)
        chunk = block_size(settings.n_classes)
    with progress_bar(bool(progress), n_samples) as report:
        while n := min(chunk, n_samples - result.n_samples):
            number = result.n_samples // chunk
            own = with_block([settings], seed, number)[0] if instances else settings
            result._add(*draw(own, n, generator), loss=loss, fill=fill, class_weights=weights)
            if report:
                report(result.n_samples)
    return result
