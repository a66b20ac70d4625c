"""`find_counterexample`."""

import math

from numpy.typing import ArrayLike

from itvcore._core import search
from itvcore._inputs.scalars import Rng, as_count, as_fill, as_seed, core_seed
from itvcore._losses.custom import CustomLoss
from itvcore._losses.info import loss_info
from itvcore._losses.parsing import as_loss
from itvcore._search.problem import Problem, Rows
from itvcore._search.result import Counterexample, Outcome
from itvcore._search.tidy import grows_at_edge, simplify

DEFAULT_N_CLASSES = 3
_MAX_CUSTOM_CLASSES = 32
# Scores above a higher fill would be too coarse to search.
_MAX_FILL = 1e6


def find_counterexample(
    loss: str | CustomLoss,
    *,
    n_classes: int = DEFAULT_N_CLASSES,
    fill: float = -math.inf,
    rng: Rng = None,
    class_weights: ArrayLike | None = None,
) -> Counterexample | None:
    """Search for the probabilities, scores and mask that raise a loss's relative error most.

    An evolutionary search maximises the gap c - u. It tries scores from -50 to 50, or 1 + t times
    as far for `ramp(t)`, and above a finite fill. The best instance is rounded to short numbers
    where that keeps its gap. For a built-in loss, `itvcore.reference` then checks it, and the
    result for a given seed is bit-identical on any CPU and any number of threads.

    Parameters
    ----------
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    n_classes : int
        The number of labels, up to 1,024, or 32 for a `CustomLoss`. Left at 3, it becomes 2 for a
        binary loss, or the number of `class_weights` if they are given.
    fill : float
        The score of forbidden labels. The default, -inf, is the exact mask.
    rng : int, numpy.random.Generator or None
        The seed, or a generator to draw one from. None takes a new seed.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    Counterexample or None
        The instance with the largest gap found. None means that no violation was found, which
        doesn't prove that there is none.

    References
    ----------
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.
    - Storn and Price (1997). Differential evolution: a simple and efficient heuristic for global
      optimization over continuous spaces. Journal of Global Optimization 11.

    Examples
    --------
    >>> import itvcore as itv
    >>> c = itv.find_counterexample("zero_one", rng=0)
    >>> c.gap, c.probs.tolist(), c.allowed.tolist()
    (0.5, [0.5, 0.5, 0.0], [False, True, True])
    >>> itv.find_counterexample("cross_entropy", rng=0) is None
    True
    """
    return solve(as_problem(loss, n_classes, fill, class_weights), as_seed(rng)).counterexample


def as_problem(
    loss: object, n_classes: object, fill: object, class_weights: object = None
) -> Problem:
    parsed, checked_fill = as_loss(loss, class_weights), as_fill(fill)
    if checked_fill > _MAX_FILL:
        raise ValueError(f"fill must be at most 1e6 in a search, not {checked_fill!r}")
    name, most = "n_classes", search.MAX_CLASSES
    if parsed.custom:
        name, most = "n_classes of a CustomLoss", _MAX_CUSTOM_CLASSES
    width = as_count(n_classes, name, 2, most)
    if width == DEFAULT_N_CLASSES:
        width = len(parsed.class_weights or range(2 if parsed.is_binary else width))
    parsed.core.check_labels(as_count(width, name, 2, most))
    return Problem(parsed, width, checked_fill)


def solve(problem: Problem, seed: int) -> Outcome:
    found = _counterexample(problem, problem.explore(core_seed(seed)), seed)
    return Outcome(
        problem.loss.name,
        problem.n_classes,
        problem.fill,
        seed,
        problem.box,
        problem.n_evaluations,
        found,
    )


def _counterexample(problem: Problem, best: Rows, seed: int) -> Counterexample | None:
    gap = float(problem.gaps(Rows.stack([best]))[0])
    if gap == -math.inf:
        return None
    instance = simplify(problem, best, gap)
    errors = problem.confirm(instance)
    if errors is None:
        return None
    return Counterexample(
        *instance,
        float(errors.unconstrained),
        float(errors.constrained),
        float(errors.gap),
        grows_at_edge(problem, instance, errors.gap),
        problem.loss.name,
        problem.fill,
        problem.box,
        seed,
        problem.tolerance,
        problem.loss.class_weights,
        loss_info(problem.loss.custom, problem.fill).note if problem.loss.custom else "",
    )
