"""`estimate` and `draw`."""

import math
from collections.abc import Callable

from numpy.typing import ArrayLike

from itvcore._core import montecarlo
from itvcore._engine.goal import Run
from itvcore._engine.job import Span
from itvcore._inputs.batch import Allowed
from itvcore._inputs.scalars import Rng, as_count, as_seed
from itvcore._losses.custom import CustomLoss
from itvcore._montecarlo import compute
from itvcore._montecarlo.custom_sampler import CustomSampler
from itvcore._montecarlo.goal import EstimateGoal
from itvcore._montecarlo.parts import Draw
from itvcore._montecarlo.result import Estimate
from itvcore._montecarlo.run_settings import (
    DEFAULT_ALLOWED,
    DEFAULT_PROBS,
    DEFAULT_SCORES,
    Settings,
)
from itvcore._montecarlo.samplers import Sampler
from itvcore._output.progress import progress_bar


class _Default(int):
    """Shows as its number in a signature, yet can be told from the same number given."""


DEFAULT_N_SAMPLES = _Default(1_000_000)
_CUSTOM_N_SAMPLES = 1000


def estimate(
    loss: str | CustomLoss,
    *,
    n_classes: int | None = None,
    n_samples: float = DEFAULT_N_SAMPLES,
    probs: Sampler | ArrayLike = DEFAULT_PROBS,
    scores: Sampler | ArrayLike = DEFAULT_SCORES,
    allowed: Sampler | Allowed = DEFAULT_ALLOWED,
    fill: float = -math.inf,
    rng: Rng = None,
    progress: bool | None = None,
    class_weights: ArrayLike | None = None,
    judge: str | CustomLoss | None = None,
    target_stderr: float | None = None,
    stop_after_violations: int | None = None,
    instances: CustomSampler | None = None,
) -> Estimate:
    """Estimate by Monte Carlo how masking changes the relative error of a loss.

    An instance is a row of true probabilities, a row of scores and a mask. For each one this
    computes the relative error without the mask, u, and with it, c. A gap c - u above rounding,
    `1e-9 * max(1, u)` for a built-in loss, is a violation.

    Instances aren't stored, so memory doesn't grow with `n_samples`. For a given seed, the result
    is bit-identical on any CPU and any number of threads. If several settings are arrays of shape
    (n, K), an instance takes the same random row of each. Data frames are matched by name.

    Parameters
    ----------
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    n_classes : int, optional
        The number of labels, K. The default is that of any array among the settings, or else 10, or
        2 for a binary loss.
    n_samples : int
        The number of instances, up to 1e15. A float such as 1e8 is accepted. For a `CustomLoss` the
        default is 1,000.
    probs : Dirichlet, Zipf, NoisySoftmax, or array-like of shape (K,) or (n, K)
        Where the true probabilities come from.
    scores : NoisyLogProbs, NoisyBelief, NoisyOptimum, or array-like of shape (n, K)
        Where the model's scores come from.
    allowed : RandomMask, RandomSubset, ForbidTop, KeepsLabel, Rows, WorstMask, or array-like
        Where the masks come from. An array of booleans has the shape (K,) or (n, K).
    fill : float
        The score of forbidden labels. If it is finite, your own scores must lie above it, and drawn
        rows are moved above it: see `Estimate.n_raised`.
    rng : int, numpy.random.Generator or None
        The seed, or a generator to draw one from. None takes a new seed.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal or in a notebook.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.
    judge : str or CustomLoss, optional
        A second loss to evaluate on the same instances, such as `"misclassification"`. See
        `Estimate.judged` and `Estimate.transfer`. Class weights don't apply to it.
    target_stderr : float, optional
        Stop after the first block of instances at which the standard error of the mean gap is at
        most this, even with three more gaps as large as the loss's scale or the largest so far.
        `n_samples` is then an upper limit.
    stop_after_violations : int, optional
        Stop after the first block of instances that brings the number of violations to this.
    instances : CustomSampler, optional
        A function of your own that draws whole instances, in place of `probs`, `scores` and
        `allowed`.

    Returns
    -------
    Estimate
        The means of u, c and the gap, the rate of violations, and the worst instance. Print it for
        a summary.

    See Also
    --------
    - `sweep`, for a grid of settings, with checkpoints.
    - `difference`, to compare two estimates in pairs.
    - `draw`, for the instances themselves.
    - `estimate_rare`, for violations that are too rare to be drawn.
    - `find_counterexample`, for the largest gap.

    References
    ----------
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.estimate("cross_entropy", n_samples=100_000, rng=0).n_violations
    0
    >>> round(itv.estimate("zero_one", n_samples=100_000, rng=0).violation_rate, 1)
    0.2
    """
    settings = Settings.of(
        loss, n_classes, probs, scores, allowed, fill, class_weights, judge, instances=instances
    )
    goal = EstimateGoal.of(
        _or_default(n_samples, loss, judge), stop_after_violations, target_stderr
    )
    seed = as_seed(rng)
    if instances:
        compute.refuse_copies(settings, seed)
    with progress_bar(progress, goal.n_samples) as report:
        summary = _run(settings, seed, goal, report)
    return Estimate(
        settings.describe(),
        seed,
        summary,
        numerics_version=settings.numerics_version,
        stopped_by=goal.stopped_by(summary),
        source=settings,
        custom=[key for key, own in settings.losses.items() if own.custom],
    )


def _run(
    settings: Settings, seed: int, goal: EstimateGoal, report: Callable[[int], object] | None
) -> montecarlo.Summary:
    run = Run(goal, montecarlo.block_size(settings.n_classes))
    progress = None if report is None else lambda done: report(run.joined + done)
    while run.final is None:
        span = Span([settings], seed, run.joined, run.horizon())
        ((summary,),) = compute.summarise([span], progress=progress)
        run.receive(span.start, summary)
    total: montecarlo.Summary = run.final
    return total


def draw(
    loss: str | CustomLoss,
    *,
    start: int = 0,
    n_classes: int | None = None,
    n_samples: float = DEFAULT_N_SAMPLES,
    probs: Sampler | ArrayLike = DEFAULT_PROBS,
    scores: Sampler | ArrayLike = DEFAULT_SCORES,
    allowed: Sampler | Allowed = DEFAULT_ALLOWED,
    fill: float = -math.inf,
    rng: Rng = None,
    progress: bool | None = None,
    class_weights: ArrayLike | None = None,
    instances: CustomSampler | None = None,
) -> Draw:
    """Return the instances that `estimate` uses with the same settings and seed.

    Parameters
    ----------
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    start : int
        The index of the first instance. The time taken doesn't grow with it.
    n_classes : int, optional
        The number of labels, K. The default is that of any array among the settings, or else 10, or
        2 for a binary loss.
    n_samples : int
        The number of instances. `n_samples * n_classes` may be up to `2**28`. For a `CustomLoss`
        the default is 1,000.
    probs : Dirichlet, Zipf, NoisySoftmax, or array-like of shape (K,) or (n, K)
        Where the true probabilities come from.
    scores : NoisyLogProbs, NoisyBelief, NoisyOptimum, or array-like of shape (n, K)
        Where the model's scores come from.
    allowed : RandomMask, RandomSubset, ForbidTop, KeepsLabel, Rows, WorstMask, or array-like
        Where the masks come from. An array of booleans has the shape (K,) or (n, K).
    fill : float
        The score of forbidden labels. If it is finite, your own scores must lie above it, and drawn
        rows are moved above it: see `Estimate.n_raised`.
    rng : int, numpy.random.Generator or None
        The seed, or a generator to draw one from. None takes a new seed.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal or in a notebook.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.
    instances : CustomSampler, optional
        A function of your own that draws whole instances, in place of `probs`, `scores` and
        `allowed`.

    Returns
    -------
    Draw
        An object with `scores`, `probs` and `allowed`, each of shape (n_samples, K), and `seed`.
        For a binary loss, `scores` and `probs` have the shape (n_samples,).

    Examples
    --------
    >>> import itvcore as itv
    >>> e = itv.estimate("zero_one", n_samples=10_000, rng=0)
    >>> d = itv.draw("zero_one", start=e.worst.index, n_samples=1, rng=0)
    >>> float(itv.relative_error(d.scores, d.probs, d.allowed, loss="zero_one").gap[0]) == e.max_gap
    True
    """
    settings = Settings.of(
        loss, n_classes, probs, scores, allowed, fill, class_weights, instances=instances
    )
    first = as_count(start, "start", 0, montecarlo.MAX_SAMPLES)
    count = as_count(_or_default(n_samples, loss), "n_samples", 0, montecarlo.MAX_SAMPLES)
    seed = as_seed(rng)
    with progress_bar(progress, count) as report:
        return Draw(*compute.draw(settings, seed, first, count, report), seed)


def _or_default(n_samples: object, *losses: object) -> object:
    is_slow = any(isinstance(loss, CustomLoss) for loss in losses)
    return _CUSTOM_N_SAMPLES if is_slow and n_samples is DEFAULT_N_SAMPLES else n_samples
