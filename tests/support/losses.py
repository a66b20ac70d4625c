"""The losses, fills and rows that the conformance suite runs over."""

from dataclasses import dataclass

import numpy as np

import itvcore as itv

FAMILIES = ("one_vs_rest", "pairwise", "margin", "binary")
# From t = 1 on, a tie costs a ramp as much as a defeat, which is another regime.
LOSSES = (
    *itv.LOSSES,
    *(f"{family}:ramp({t})" for family in FAMILIES for t in (0.5, 2)),
    # These take other paths than the defaults do.
    *("focal(0.5)", "entmax(1.2)", "generalized_cross_entropy(1)", "top_k_error(2)"),
    "softmax:-(1 - q)**2 * log(q)",
)
# Their best risks come from a root, which is found to within about 1e-12.
SOLVED = ("focal", "poly1", "softmax:")
MULTICLASS_LOSSES = tuple(loss for loss in LOSSES if not loss.startswith("binary"))
# The exact mask, the usual constant, a modest one, one between the kinks, and those at and past 0.
FILLS = (-np.inf, -1e9, -10.0, -0.5, 0.0, 1.25)
EPS = np.finfo(np.float64).eps


def is_binary(loss):
    return loss.startswith("binary")


@dataclass(frozen=True)
class Rows:
    """Rows of shape (n, K). A binary loss takes the second label's score and probability."""

    scores: np.ndarray
    probs: np.ndarray
    allowed: np.ndarray

    def __getitem__(self, index):
        return Rows(self.scores[index], self.probs[index], self.allowed[index])

    def above(self, fill):
        """The rows with the scores that `fill` would refuse moved above it, ties kept."""
        constrained = ~self.allowed.all(axis=1, keepdims=True)
        sunk = self.allowed & constrained & (self.scores <= fill) & np.isfinite(fill)
        unit = max(1, 1e-9 * abs(fill)) if np.isfinite(fill) else 0
        lifted = fill + unit * (0.25 + np.minimum(np.abs(self.scores), 3))
        return Rows(np.where(sunk, lifted, self.scores), self.probs, self.allowed)

    def arguments(self, loss):
        if is_binary(loss):
            return self.scores[..., 1], self.probs[..., 1], self.allowed
        return self.scores, self.probs, self.allowed


def random_rows(n, k, seed=0):
    """Rows with, by turns, ties, zeros in p, −∞ scores, and masks from full to one label."""
    rng = np.random.default_rng([seed, n, k])

    def in_some_rows(share, rate):
        return (rng.random((n, 1)) < share) & (rng.random((n, k)) < rate)

    def one_label():
        return np.arange(k) == rng.integers(k, size=(n, 1))

    scores = rng.normal(size=(n, k)) * rng.choice([0.3, 2, 8], (n, 1))
    scores = np.where(in_some_rows(0.3, 1), np.round(scores), scores)
    sunk = in_some_rows(0.25, 0.5)

    # Rounded, as their last bits depend on the platform.
    weights = rng.gamma(rng.choice([0.2, 1, 10], (n, 1)), size=(n, k)).astype("f").astype("d")
    weights = np.where(in_some_rows(0.25, 1), np.ceil(weights), weights)
    allowed = (rng.random((n, k)) < rng.choice([0, 0.5, 0.5, 0.8, 1], (n, 1))) | one_label()
    # Zeros where the losses are infinite leave finite risks to compare.
    zero = (
        in_some_rows(0.2, 0.5) | (in_some_rows(0.5, 1) & sunk) | (in_some_rows(0.2, 1) & ~allowed)
    )
    weights[zero & ~one_label()] = 0
    probs = weights / weights.sum(axis=1, keepdims=True)
    # A row needs an allowed label that scores above −∞.
    sunk &= (allowed & ~sunk).any(axis=1, keepdims=True) | ~allowed
    return Rows(np.where(sunk, -np.inf, scores), probs, allowed)


def towering_rows(n, k):
    """Rows whose first label is forbidden and scores far above the rest."""
    rows = random_rows(n, k, seed=1)
    lead = np.resize([25, 35, 500, 650], n)
    rows.scores[:, 0] = lead + np.maximum(rows.scores.max(axis=1), 0)
    rows.allowed[:, :2] = False, True
    return rows


def extreme_rows(k):
    """Huge, tiny and infinite scores with lopsided probabilities, for K = 2 or 3."""
    scores = [
        [40, -20, -20],
        [0, 1e-300, -5e-324],
        [350, -350, 0.1],
        [-745.2, 700.3, 699.9],
        [1e4, 1e4 + 0.5, -1e4],
        [-1e15, -1e15 + 1, -1e15 - 2],
        [1e300, -1e300, 1e300],
        [1.7e308, -1.7e308, 0],
        [-np.inf, -np.inf, 2],
        [-np.inf, 2, -np.inf],
        [3, -np.inf, -np.inf],
    ]
    probs = [[1 - 2**-53, 6e-17, 0], [1e-300, 1, 5e-324], [0.5, 0.5, 1e-100], [1, 0, 0]]
    masks = [[False, True, True], [True, False, True]]
    rows = [(h[:k], p[:k], a[:k]) for h in scores for p in probs for a in masks]
    rows = Rows(*map(np.array, zip(*rows, strict=True)))
    return rows[(rows.allowed & (rows.scores > -np.inf)).any(axis=1)]


def results(library, rows, loss, fill, labels=None):
    """All that the loss functions say of the rows, by name."""
    scores, probs, allowed = rows.arguments(loss)
    labels = rows.probs.argmin(axis=-1) if labels is None else labels
    settings = {"loss": loss, "fill": fill}
    errors = library.relative_error(scores, probs, allowed, **settings)
    return {
        "loss": library.loss_values(scores, labels, allowed, **settings),
        "risk": library.risk(scores, probs, allowed, **settings),
        "best_risk": library.best_risk(probs, allowed, **settings),
        "unconstrained": errors.unconstrained,
        "constrained": errors.constrained,
    }


def errors_in_eps(actual, expected, size):
    """|actual − expected| in units of eps · max(1, size). Infinities must be equal; NaN is ∞."""
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(actual - expected) / np.maximum(1, size) / EPS
    return np.where(actual == expected, 0, np.where(np.isnan(errors), np.inf, errors))


def error_bound(loss):
    """From docs/reference/numerics.md. exp magnifies the rounding of a margin up to 709 times."""
    if loss.startswith(SOLVED):
        return 1e-10 / EPS
    return 512 if loss in ("pairwise:exponential", "margin:exponential") else 16
