"""A Monte-Carlo run in chunks: draw instances, take their relative errors, keep running totals."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from .._montecarlo.arguments import in_one_order
from .._montecarlo.samplers import Dirichlet, NoisyLogProbs, RandomMask, Sampler, as_masks
from ._arithmetic import Bools, Floats
from ._catalogue import family_of
from ._families import Binary, OneVsRest
from ._losses import relative_error
from ._sampling import Source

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
        self.low, self.high = (
            min(self.low, float(values.min())),
            max(self.high, float(values.max())),
        )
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
    probs: Any = Dirichlet(1.0),  # noqa: B008 (samplers are frozen)
    scores: Any = NoisyLogProbs(1.0),  # noqa: B008
    allowed: Any = RandomMask(0.5),  # noqa: B008
    fill: float = -np.inf,
    rng: Any = None,
    progress: bool | None = None,
    class_weights: Any = None,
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
    from tqdm.auto import tqdm

    if n_samples < 1:
        raise ValueError(f"n_samples is {n_samples}; pass at least 1")
    family = family_of(loss)
    given = {"scores": scores, "probs": probs, "allowed": allowed, "class_weights": class_weights}
    scores, probs, allowed, class_weights = in_one_order(given).values()
    allowed = allowed if isinstance(allowed, Sampler) else as_masks(allowed)
    settings = [s if isinstance(s, Sampler) else np.asarray(s) for s in (probs, scores, allowed)]
    k = _n_classes(2 if isinstance(family, Binary) else n_classes, [*settings, class_weights])
    weights = 1 if class_weights is None else class_weights
    source = Source(family, k, fill, weights, not isinstance(family, Binary | OneVsRest), *settings)
    seed = rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**53)
    generator = np.random.default_rng(seed)

    u, c, gap = (Mean(scale=float(np.max(weights))) for _ in range(3))
    result, chunk = Estimate(int(seed), 0, u, c, gap), max(1, VALUES_PER_CHUNK // k)
    with tqdm(total=n_samples, disable=not progress, unit_scale=True) as bar:
        while n := min(chunk, int(n_samples) - result.n_samples):
            result._add(
                *source.draw(n, generator), loss=loss, fill=fill, class_weights=class_weights
            )
            bar.update(n)
    return result


def _n_classes(stated: int | None, settings: list[Any]) -> int:
    shapes = [np.shape(s._first if isinstance(s, Sampler) else s) for s in settings]
    widths = {shape[-1] for shape in shapes if shape} | ({stated} if stated else set())
    if len(widths) > 1:
        raise ValueError(f"the settings disagree on n_classes: {sorted(widths)}; make them equal")
    return widths.pop() if widths else 10
