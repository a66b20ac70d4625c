"""Rounds a counterexample to short numbers, and tests whether the box limited its gap."""

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._search.objective import Candidate, Objective

_DENOMINATORS = [*range(1, 13), 20, 50, 100]
# With more distinct scores than this, nobody will follow the example by hand.
_MAX_LEVELS = 6


def simplify(objective: Objective, best: Candidate, gap: float) -> Candidate:
    """The instance with the shortest numbers that keep its gap."""
    least, (low, high) = gap * (1 - objective.resolution), objective.box
    n_digits = round(-np.log10(objective.resolution))

    def first_that_keeps_gap(field: str, forms: list[Array]) -> Candidate:
        inside = (x for x in forms if field == "probs" or low <= x.min() <= x.max() <= high)
        distinct = np.array(list({x.tobytes(): x for x in inside}.values()))
        if not distinct.size:
            return best
        kept = objective.gaps(best._replace(**{field: distinct})) >= least
        return best._replace(**{field: distinct[kept.argmax()].copy()}) if kept.any() else best

    for _ in range(2):
        best = first_that_keeps_gap("probs", _short_probs(best.probs, n_digits))
        best = first_that_keeps_gap("scores", _short_scores(best.scores, n_digits))
    levels = np.unique(best.scores)
    for level in levels[levels != levels.round()] if len(levels) <= _MAX_LEVELS else ():
        best = first_that_keeps_gap("scores", _short_level(best.scores, level, n_digits))
    if objective.loss.core.is_symmetric:
        order = np.lexsort((-best.scores, -best.probs, best.allowed))
        best = Candidate(*(array[order] for array in best))
    # Adding 0 turns −0 into 0.
    return best._replace(scores=best.scores + 0.0)


def grows_at_edge(objective: Objective, best: Candidate, gap: float) -> bool:
    """Whether the gap is larger outside the box: with the scores shifted, stretched or split."""
    scores, (low, high) = best.scores, objective.box
    moves = [np.ones(len(scores)), scores == scores.max(), scores == scores.min()]
    moves.append((scores - scores.min()) / max(np.ptp(scores), 1e-9))
    beyond = [scores + sign * (high - low) * move for move in moves for sign in (1, -1)]
    beyond = [h for h in beyond if h.min() > objective.fill and (h.min() < low or h.max() > high)]
    noise = 10 * objective.resolution * max(objective.loss.core.scale(len(scores)), gap)
    return bool(objective.gaps(best._replace(scores=np.array(beyond))).max() > gap + noise)


def _short_probs(probs: Array, n_digits: int) -> list[Array]:
    multiples_of_the_rarest = np.arange(1, 31) / probs[probs > 1e-6].min()
    scales = [*_DENOMINATORS, *multiples_of_the_rarest, *10.0 ** np.arange(3, n_digits)]
    return [counts / counts.sum() for counts in np.outer(scales, probs).round() if counts.any()]


def _short_scores(scores: Array, n_digits: int) -> list[Array]:
    shifts = (np.sort(scores)[len(scores) // 2], scores.max(), 0.0)
    orders = [np.unique(tied, return_inverse=True)[1] for tied in (scores.round(6), scores)]
    # Often only the order of the top few scores matters.
    orders[:0] = [np.maximum(orders[0] - orders[0].max() + n_top, 0) for n_top in (1, 2, 3)]
    centred = [(order, order - 1) for order in orders]
    spaced = [spacing * x for pair in centred for spacing in (1.0, 2.0, 40.0) for x in pair]
    return spaced + [np.round(scores - shift, d) for d in range(n_digits) for shift in shifts]


def _short_level(scores: Array, level: float, n_digits: int) -> list[Array]:
    """Round one score, and those tied with it."""
    values = np.floor(level), np.ceil(level), *(round(level, d) for d in range(1, n_digits))
    return [np.where(scores == level, value, scores) for value in values]
