"""`find_counterexample`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core.search import MAX_CLASSES, Plan
from itvcore._inputs.scalars import Rng, as_count, as_fill, as_seed, core_seed
from itvcore._losses.custom import CustomLoss
from itvcore._losses.info import FINITE_FILL
from itvcore._losses.parsing import as_loss
from itvcore._search.objective import Candidate, Objective
from itvcore._search.result import Counterexample, SearchReport
from itvcore._search.tidy import grows_at_edge, simplify

_DEFAULT_N_CLASSES = 3
_MAX_CUSTOM_CLASSES = 32


def find_counterexample(
    loss: str | CustomLoss,
    *,
    n_classes: int = _DEFAULT_N_CLASSES,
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
        binary loss, k + 2 for `top_k_error(k)`, or the number of `class_weights` if they are given.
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
    return search(loss, n_classes, fill, rng, class_weights).counterexample


def search(
    loss: str | CustomLoss,
    n_classes: int,
    fill: float,
    rng: Rng,
    class_weights: ArrayLike | None = None,
    budget: int | None = None,
) -> SearchReport:
    """`find_counterexample`, with its settings. A `budget` lowers the instances that it tries."""
    parsed, fill = as_loss(loss, class_weights), as_fill(fill)
    name, most = "n_classes", MAX_CLASSES
    if parsed.custom:
        name, most = "n_classes of a CustomLoss", _MAX_CUSTOM_CLASSES
    width = as_count(n_classes, name, 2, most)
    if width == _DEFAULT_N_CLASSES:
        least = 2 if parsed.is_binary else parsed.core.labels_to_violate
        width = len(parsed.class_weights or range(least))
    plan, seed = Plan(parsed, as_count(width, name, 2, most), fill, budget), as_seed(rng)
    finalist = plan.run(core_seed(seed))
    best = Candidate(*map(np.array, (finalist.scores, finalist.probs, finalist.allowed)))
    found = _counterexample(Objective(parsed, fill, plan.box), best, seed)
    return SearchReport(parsed.name, width, fill, seed, plan.box, plan.n_evaluations, found)


def _counterexample(objective: Objective, best: Candidate, seed: int) -> Counterexample | None:
    gap, loss = float(objective.gaps(best)), objective.loss
    if gap == -math.inf:
        return None
    best = simplify(objective, best, gap)
    errors = objective.confirm(best)
    if errors is None:
        return None
    return Counterexample(
        *best,
        float(errors.unconstrained),
        float(errors.constrained),
        float(errors.gap),
        grows_at_edge(objective, best, errors.gap),
        loss.name,
        objective.fill,
        objective.box,
        seed,
        errors.tolerance,
        loss.class_weights,
        FINITE_FILL if math.isfinite(objective.fill) else "",
    )
