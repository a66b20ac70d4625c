"""The verdicts of each loss, from the paper's Definition 4.1 and a numerical minimiser alone.

Nothing here comes from itvcore. A loss is a sum of terms, and a mask sets the forbidden scores to
−M, as in the paper's Equations 1 and 2. Under the exact mask M is huge, and the terms that grow
with it count as constants, as in its Proposition 4.4.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import special

HUGE = 1e7
# A sigmoid is within 1e-13 of its limit at half of this.
REACH = 60.0
# Errors up to the first are the minimiser's own, and only those above the second count.
PERFECT, VISIBLE = 1e-10, 1e-3

BINARY = {
    "zero_one": lambda m: 1.0 * (m <= 0),
    "hinge": lambda m: np.maximum(1 - m, 0),
    "squared_hinge": lambda m: np.maximum(1 - m, 0) ** 2,
    "ramp": lambda m, t=0: np.clip(1 - m + t, 0, 2) / 2,
    "sigmoid": lambda m: special.expit(-m),
    "logistic": lambda m: np.logaddexp(0, -m),
    "exponential": lambda m: np.exp(np.minimum(-m, 700)),
}


def _entmax_loss(h, alpha=1.5):
    z = (alpha - 1) * (h - h.max(-1, keepdims=True))
    tau = -np.ones((len(h), 1))
    for _ in range(12):  # Newton's method rises to the root of this convex sum.
        above = np.maximum(z - tau, 0)
        e = above ** (1 / (alpha - 1))
        slope = (e / np.where(above > 0, above, 1)).sum(-1, keepdims=True) / (alpha - 1)
        tau += (e.sum(-1, keepdims=True) - 1) / slope
    e /= e.sum(-1, keepdims=True)
    entropy = (1 - (e**alpha).sum(-1, keepdims=True)) / (alpha * (alpha - 1))
    return (e * h).sum(-1, keepdims=True) + entropy - h


def terms(name, parameters, h):
    """For scores (n, K), the terms (n, K, T) of the loss of each true label."""
    k = h.shape[1]
    own, each = np.eye(k), h[:, None, :]
    family, _, binary = name.partition(":")
    if binary:

        def ell(m):
            return BINARY[binary](m, **parameters)

        if family == "binary":
            return ell(h[:, 1:] * [-1, 1])[..., None]
        if family == "margin":
            return ell(h - np.where(own, -np.inf, each).max(-1))[..., None]
        if family == "pairwise":
            return ell(h[..., None] - each) * (1 - own)
        return np.where(own, ell(each), ell(-each) / {"one_hot": 1, "one_vs_rest": k - 1}[family])
    surprise = -special.log_softmax(h, -1)
    q = np.exp(-surprise)

    def smoothing(epsilon):
        return np.dstack(
            [(1 - epsilon) * surprise, np.tile(epsilon / k * surprise[:, None], (k, 1))]
        )

    def masked_smoothing(epsilon):
        mean = surprise.mean(-1, keepdims=True, where=h > -HUGE)
        return (1 - epsilon) * surprise + epsilon * mean

    return np.atleast_3d(
        {
            "cross_entropy": lambda: surprise,
            "label_smoothing": smoothing,
            "masked_label_smoothing": masked_smoothing,
            "brier": lambda: (q[:, None] - own) ** 2,
            "focal": lambda gamma: (1 - q) ** gamma * surprise,
            "generalized_cross_entropy": lambda r: -np.expm1(-r * surprise) / r,
            "poly1": lambda epsilon: np.dstack([surprise, epsilon * (1 - q)]),
            "sparsemax": lambda: _entmax_loss(h, 2.0),
            "entmax": lambda alpha: _entmax_loss(h, alpha),
            "misclassification": lambda: 1 - own[h.argmax(-1)],
            "top_k_error": lambda k: 1 - own[np.argsort(-h, kind="stable")[:, :k]].sum(1),
        }[name](**parameters)
    )


def masked_losses(name, parameters, allowed, depth):
    """The function from scores (n, K) to their losses (n, K), with −depth where forbidden."""

    def masked_terms(h):
        if name.startswith("binary") and not allowed.all():
            return terms(name, parameters, np.full(h.shape, depth if allowed[1] else -depth))
        return terms(name, parameters, np.where(allowed, h, -depth))

    stays_finite = masked_terms(np.zeros((1, len(allowed)))) < (np.inf if depth < HUGE else 1e4)
    return lambda h: np.where(stays_finite, masked_terms(h), 0).sum(-1)


def lattice(k, low):
    levels = [low, low + 0.5, -REACH / 2, -2, -1, 0, 0.5, 1, 2, REACH / 2, REACH]
    return np.array(list(itertools.product([x for x in levels if x >= low], repeat=k)))


def minimise(losses, weights, free, low):
    """The least risk for each row of weights, and its scores: a lattice, then a pattern search."""
    (n, k), points = weights.shape, lattice(weights.shape[1], low)
    # A bounded loss is flat at the lattice's best point, so a second search starts on its slope.
    h = np.concatenate([points[(losses(points) @ weights.T).argmin(0)], np.full((n, k), low + 1)])
    rows, weights = np.arange(2 * n), np.tile(weights, (2, 1))
    least = (losses(h) * weights).sum(1)
    # Any set of labels may move together, as the ties of a hinge must.
    sets = np.unique(np.array(list(itertools.product([0, 1], repeat=k))) * free, axis=0)[1:]
    moves = np.concatenate([size * sets for size in (1, -1, 0.2, -0.2, 10, -10)])
    step, momentum = np.ones(len(h)), np.zeros(h.shape)
    for _ in range(400):
        steps = np.concatenate([step[:, None, None] * moves, momentum[:, None]], axis=1)
        tried = np.clip(h[:, None] + steps, low, REACH)
        risks = np.einsum("nmk,nk->nm", losses(tried.reshape(-1, k)).reshape(tried.shape), weights)
        best = risks.argmin(1)
        is_better = risks[rows, best] < least - 1e-14
        momentum = np.where(is_better[:, None], momentum + tried[rows, best] - h, 0)
        h = np.where(is_better[:, None], tried[rows, best], h)
        least = np.where(is_better, risks[rows, best], least)
        step = np.where(is_better, step, step / 20)
        if step.max() < 1e-7:
            break
    better = rows[:n] + n * (least[n:] < least[:n] - 1e-13)
    return least[better], h[better]


class Errors(NamedTuple):
    """u, c and the accuracy regret under one mask, for each row of `scores` and of `probs`."""

    scores: np.ndarray
    allowed: np.ndarray
    u: np.ndarray
    c: np.ndarray
    regret: np.ndarray


def errors(name, parameters, probs, fills, class_weights=1):
    """For each fill, the `Errors` of the masks that forbid the first one or more labels."""
    k, is_binary = probs.shape[1], name.startswith("binary")
    weights, everything = probs * class_weights, np.ones(k, bool)
    unmasked = masked_losses(name, parameters, everything, HUGE)
    least, perfect = minimise(unmasked, weights, everything, -REACH)
    results = {fill: [] for fill in fills}
    for fill, n_forbidden in itertools.product(fills, range(1, k)):
        allowed, low = np.arange(k) >= n_forbidden, max(fill + 1e-9, -REACH)
        # A shift may move a perfect model to just above the fill.
        lowest = perfect[:, allowed].min(1, keepdims=True)
        h = np.concatenate([lattice(k, low), perfect, perfect - lowest + low])
        h = h[(h[:, allowed] > fill).all(1)]
        masked = masked_losses(name, parameters, allowed, min(-fill, HUGE))
        c = masked(h) @ weights.T - minimise(masked, weights, allowed, low)[0]
        # Of the labels that tie for the top, the least likely is predicted.
        is_top = allowed & (h == h[:, allowed].max(1, keepdims=True))
        predicted = np.where(is_top[:, None], probs, np.inf).min(-1)
        regret = probs[:, allowed].max(1) - predicted
        results[fill].append(Errors(h, allowed, unmasked(h) @ weights.T - least, c, regret))
        if is_binary:  # With both labels allowed, the sign of the score predicts.
            predicted = np.where(h[:, 1:] > 0, probs[:, 1], probs[:, 0])
            u = results[fill][0].u
            results[fill].append(Errors(h, everything, u, u, probs.max(1) - predicted))
    return results


def verdicts(results):
    """Whether the loss preserves, and whether a perfect model stays optimal and keeps accuracy."""
    u, c, regret = (np.concatenate([r[i] for r in results]) for i in (2, 3, 4))
    return (
        bool((c - u <= VISIBLE * np.maximum(1, u)).all()),
        bool((c[u < PERFECT] <= VISIBLE).all()),
        bool((regret[u < PERFECT] <= VISIBLE).all()),
    )


def distributions(*shapes):
    """In every order, so that masks of the first labels stand for all masks."""
    return np.unique([p for shape in shapes for p in itertools.permutations(shape)], axis=0)
