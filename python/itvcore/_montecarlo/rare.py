"""`estimate_rare` and its result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from itvcore._core import montecarlo
from itvcore._inputs.arrays import Array
from itvcore._inputs.scalars import Rng, as_count, as_float, as_seed, core_seed
from itvcore._losses.info import LossInfo, loss_info, theory_in_words
from itvcore._montecarlo.run_settings import (
    DEFAULT_ALLOWED,
    DEFAULT_PROBS,
    DEFAULT_SCORES,
    Settings,
)
from itvcore._montecarlo.samplers import Sampler
from itvcore._output.intervals import normal_quantile
from itvcore._output.json import jsonable
from itvcore._output.outline import Part, facts, to_text
from itvcore._output.progress import progress_bar
from itvcore._output.tables import shorten
from itvcore._stored.pickles import Stored


@dataclass(frozen=True, eq=False)
class Violation(Stored):
    """An instance whose relative error the mask raises, ready for `relative_error`.

    Attributes
    ----------
    scores, probs : ndarray of shape (K,)
        The model's scores and the true probabilities. For a binary loss, each is one number.
    allowed : ndarray of bool of shape (K,)
        The mask.
    """

    __module__ = "itvcore.results"

    scores: Any
    probs: Any
    allowed: Array


@dataclass(frozen=True, eq=False, repr=False)
class RareEstimate(Stored):
    """The result of `estimate_rare`. Printing it gives a summary.

    Attributes
    ----------
    settings : dict
        The loss, the number of labels, the samplers, the fill and any class weights.
    seed : int
        The seed. Pass it as `rng` to get the same result.
    violation_rate : float
        The estimated chance that an instance is a violation, or 0 if none was reached.
    error : float
        Its standard error as a share of it, or inf if no violation was reached.
    target_error : float
        The `error` that was asked for.
    depth : float or None
        If no violation was reached, the rate down to which it looked. That is no upper bound.
    n_evaluations : int
        The number of instances that were evaluated.
    example : Violation or None
        The clearest violation found, with its `scores`, `probs` and `allowed`.

    Examples
    --------
    >>> import itvcore as itv
    >>> r = itv.estimate_rare("pairwise:hinge", n_classes=12, rng=0)
    >>> r.reached_target, r.example.probs.shape
    (True, (12,))
    """

    __module__ = "itvcore"

    settings: dict[str, Any]
    seed: int
    violation_rate: float
    error: float
    target_error: float
    depth: float | None
    n_evaluations: int
    example: Violation | None
    _n_plain: float

    @property
    def reached_target(self) -> bool:
        """Whether `error` is at most `target_error`."""
        return self.error <= self.target_error

    def violation_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Compute a confidence interval for the violation rate, from independent replicates.

        It reaches further up than down, as a run that misses a region comes out too low. If no
        violation was reached, or `error` is above 0.5, the upper end is what the run's independent
        draws alone can show. For a loss that is proven to preserve, it is `depth`.

        Parameters
        ----------
        confidence : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low : float
            The lower end.
        high : float
            The upper end.

        Examples
        --------
        >>> import itvcore as itv
        >>> r = itv.estimate_rare("pairwise:hinge", n_classes=12, rng=0)
        >>> low, high = r.violation_interval()
        >>> 3e-6 < low < high < 8e-6
        True
        """
        normal_quantile(confidence)  # Refuses a bad level.
        figures = self.violation_rate, self.error, self.depth or 0, self._n_plain
        return montecarlo.rare_interval(*figures, 1 - float(confidence))

    def to_dict(self) -> dict[str, Any]:
        """Convert the settings and the results to a dict.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        names = "seed", "violation_rate", "error", "target_error", "reached_target", "depth"
        figures = {name: getattr(self, name) for name in (*names, "n_evaluations")}
        figures["violation_interval"] = self.violation_interval()
        figures["example"] = self.example and vars(self.example)
        return dict(jsonable(self.settings | figures))

    def __repr__(self) -> str:
        return f"<RareEstimate of {self.settings['loss']}: {_rate(self)}>"

    def __str__(self) -> str:
        return to_text(_outline(self))


def _theory(r: RareEstimate) -> LossInfo:
    weights = r.settings.get("class_weights")
    return loss_info(r.settings["loss"], r.settings["fill"], class_weights=weights)


def _rate(r: RareEstimate) -> str:
    low, high = r.violation_interval()
    if r.example:
        return f"{r.violation_rate:.3g}, 95% interval {low:.3g} to {high:.3g}"
    return "proven 0" if _theory(r).preserves else f"none seen, below {high:.3g} at 95%"


def _outline(r: RareEstimate) -> Iterator[Part]:
    shown = {**r.settings, "seed": r.seed}
    yield facts({key: shorten(str(value), 80) for key, value in shown.items()})
    figures = {"violation rate": _rate(r)}
    if r.example:
        figures["standard error"] = f"{100 * r.error:.3g}% of the rate"
    yield facts(figures | {"evaluations": f"{r.n_evaluations:,}"})
    if not r.example:
        yield f"No violation was found, looking down to a rate of {r.depth:.0e}." + (
            " That is no bound, as splitting can miss a region: the limit above comes from the "
            "independent draws alone."
        ) * math.isfinite(r._n_plain)
    elif not r.reached_target:
        yield (
            f"The target error of {100 * r.target_error:.3g}% was not reached within the limit on "
            "evaluations. The larger the error, the likelier the rate is too low, so quote its "
            "interval. Raise max_evaluations (--max-evaluations) to go on for longer."
        )
    yield theory_in_words(_theory(r))


def estimate_rare(
    loss: str,
    *,
    n_classes: int | None = None,
    probs: Sampler = DEFAULT_PROBS,
    scores: Sampler = DEFAULT_SCORES,
    allowed: Sampler = DEFAULT_ALLOWED,
    fill: float = -math.inf,
    class_weights: ArrayLike | None = None,
    target_error: float = 0.1,
    max_evaluations: float | None = None,
    rng: Rng = None,
    progress: bool | None = None,
) -> RareEstimate:
    """Estimate a rate of violations that is too small for `estimate` to see, down to 1e-15.

    The instances and the test of a violation are those of `estimate`. Multilevel splitting keeps
    the instances that come nearest to a violation, varies them, and repeats that until they
    violate. For a given seed, the result is bit-identical on any CPU and any number of threads.

    Parameters
    ----------
    loss : str
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a formula.
    n_classes : int, optional
        The number of labels, K, up to 128. The default is that of any setting with a value for each
        label, or else 10, or 2 for a binary loss.
    probs : Dirichlet or Zipf
        Where the true probabilities come from.
    scores : NoisyLogProbs, NoisyBelief or NoisyOptimum
        Where the model's scores come from.
    allowed : RandomMask or RandomSubset
        Where the masks come from.
    fill : float
        The score of forbidden labels. If it is finite, drawn rows are moved above it.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.
    target_error : float
        The standard error to reach, as a share of the rate. Halving it takes four times as long.
    max_evaluations : int, optional
        Give up on the target at about this many evaluated instances, though not before there is a
        first estimate. The default comes to roughly half a minute of CPU time.
    rng : int, numpy.random.Generator or None
        The seed, or a generator to draw one from. None takes a new seed.
    progress : bool, optional
        Whether to show a count of the evaluations. By default, only on a terminal or in a notebook.

    Returns
    -------
    RareEstimate
        The rate, its interval and an example. If no violation is reached, the rate is 0 and the
        example is None. Print it for a summary.

    See Also
    --------
    - `estimate`, for the size of the gaps, for any sampler and for a `CustomLoss`.
    - `find_counterexample`, for whether there is any violation at all.

    Examples
    --------
    >>> import itvcore as itv
    >>> r = itv.estimate_rare("pairwise:hinge", n_classes=16, rng=0)
    >>> 5e-8 < r.violation_rate < 2e-7
    True
    >>> x = r.example
    >>> bool(itv.relative_error(x.scores, x.probs, x.allowed, loss="pairwise:hinge").gap > 0)
    True
    """
    settings = Settings.of(loss, n_classes, probs, scores, allowed, fill, class_weights)
    target, seed, limit = as_float(target_error, "target_error"), as_seed(rng), None
    if max_evaluations is not None:
        limit = as_count(max_evaluations, "max_evaluations", 1, montecarlo.MAX_SAMPLES)
    with progress_bar(progress, None, unit=" evaluations") as report:
        found = montecarlo.estimate_rare(settings, core_seed(seed), target, limit, report)
    if example := found["example"]:
        # A binary loss has one score and one probability.
        rows = {key: x[0] if len(x) == 1 else x for key, x in example.items()}
        found |= {"example": Violation(**rows), "depth": None}
    found["_n_plain"] = found.pop("n_plain")
    return RareEstimate(settings.describe(), seed, target_error=target, **found)
