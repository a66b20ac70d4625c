"""The losses on a softmax or an entmax of the scores."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ._arithmetic import (
    Bools,
    Floats,
    difference,
    first_largest,
    normalised,
    sum_of_others,
    total,
    weigh,
)
from ._binary import FAR
from ._comparing import Comparing, CrossEntropy


def softmax_parts(h: Floats, present: Bools) -> tuple[Floats, Floats, Floats]:
    """q, 1 − q and ln q among the present labels, each accurate."""
    log = -CrossEntropy().losses_among(h, present)
    complement = sum_of_others(np.exp(log))
    return np.exp(log), complement, np.where(complement < 0.5, np.log1p(-complement), log)


def bisect(is_below: Callable[[Floats], Any], low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Two ends that close in on where `is_below` turns false."""
    for _ in range(56):
        middle = (low + high) / 2
        rises = is_below(middle)
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
    return low, high


class LabelSmoothing(Comparing):
    """Cross-entropy against (1 − ε) p + ε / K, without the forbidden labels' infinite terms."""

    has_forbidden_terms = True

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon

    def shares(self, present: Bools) -> Floats:
        """Each present label's share of ε."""
        return np.where(present, self.epsilon / present.shape[1], 0)

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        plain = np.where(present, CrossEntropy().losses_among(h, present), 0)
        return (1 - self.epsilon) * plain + total(weigh(self.shares(present), plain))[:, None]

    def least_among(self, p: Floats, present: Bools) -> Floats:
        smoothing = total(p)[:, None] * self.shares(present)
        return CrossEntropy().least((1 - self.epsilon) * p * present + smoothing)

    def least(self, p: Floats) -> Floats:
        return self.least_among(p, np.ones(p.shape, bool))

    def best_scores(self, p: Floats) -> Floats:
        return np.log((1 - self.epsilon) * p + self.shares(np.ones(p.shape, bool)))


class MaskedLabelSmoothing(LabelSmoothing):
    """Label smoothing over the allowed labels alone. A forbidden true label costs +∞."""

    has_forbidden_terms = False

    def shares(self, present: Bools) -> Floats:
        return np.where(present, self.epsilon / present.sum(axis=1, keepdims=True), 0)


class Brier(Comparing):
    """Σ_j (q_j − [j = y])². A forbidden true label costs 1 + Σ q², and no constant."""

    has_forbidden_terms = True

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        q, complement, _ = softmax_parts(h, present)
        return complement**2 + sum_of_others(q**2)

    def forbidden_loss(self, allowed: Bools) -> float:
        return 0.0

    def least_among(self, p: Floats, present: Bools) -> Floats:
        nearest = p + (total(p * ~present) / present.sum(axis=1))[:, None]
        return total(weigh(p, self.losses_among(np.log(normalised(nearest)), present)))

    def best_scores(self, p: Floats) -> Floats:
        return np.log(p)


class GeneralizedCrossEntropy(Comparing):
    """(1 − q_y^r) / r."""

    def __init__(self, r: float) -> None:
        self.r = r

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        return -np.expm1(self.r * softmax_parts(h, present)[2]) / self.r

    def forbidden_loss(self, allowed: Bools) -> float:
        return 1 / self.r

    def best_scores(self, p: Floats) -> Floats:
        relative = np.log(p / p.max(axis=1, keepdims=True))
        h = relative / (1 - self.r) if self.r < 1 else np.where(first_largest(p), 0, -FAR)
        return softmax_parts(h, np.ones(p.shape, bool))[2]


class Curve(Comparing):
    """f(q_y), for a convex, falling f of q, 1 − q and ln q that takes complex numbers too."""

    def __init__(self, f: Callable[[Any, Any, Any], Any]) -> None:
        self.f = f
        # A table of ln(−f′) against ln(q / (1 − q)), which closes in on each kink.
        self.log_odds = 4 * np.sinh(np.linspace(5, -5, 60_000))
        self.log_slopes = self._log_slopes(self.log_odds)
        for _ in range(8):
            widths = np.diff(self.log_odds)
            bends = np.abs(np.diff(np.diff(self.log_slopes) / widths, 2))
            errors = bends * widths[1:-1] ** 2 * np.exp(-np.abs(self.log_odds[1:-2]))
            if errors.max() < 1e-12:
                break
            worst = 1 + np.argsort(errors)[-200:]
            inside = np.linspace(self.log_odds[worst], self.log_odds[worst + 1], 32)
            self.log_odds = np.union1d(self.log_odds, inside)[::-1]
            self.log_slopes = self._log_slopes(self.log_odds)

    def _log_slopes(self, log_odds: Floats) -> Floats:
        """By a complex step in ln q."""
        with np.errstate(all="ignore"):
            q, complement, log = self._parts(log_odds)
            step = 1e-20j * complement
            fall = -self.f(q * (1 + step), complement - q * step, log + step).imag / step.imag
            slopes = np.log(np.clip(np.nan_to_num(fall, nan=1e300), 1e-300, 1e300)) - log
        return np.maximum.accumulate(slopes, dtype=float)

    @staticmethod
    def _parts(log_odds: Floats) -> tuple[Floats, Floats, Floats]:
        return 1 / (1 + np.exp(-log_odds)), 1 / (1 + np.exp(log_odds)), -np.logaddexp(0, -log_odds)

    def _values(self, q: Floats, complement: Floats, log: Floats) -> Floats:
        values = self.f(q, complement, log)
        # Where 0 · ∞ arises, take the limit, which is infinite if f still rises with −ln q.
        near = np.maximum(q, 1e-300), np.maximum(complement, 1e-300)
        inside, further = (self.f(*near, np.maximum(log, least)) for least in (-690, -1380))
        rises = further - inside > 1e-9 * np.abs(inside) + 1e-200
        limits: Floats = np.where(np.isnan(values), np.where(rises, np.inf, inside), values)
        return limits

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        return self._values(*softmax_parts(h, present))

    def forbidden_loss(self, allowed: Bools) -> Floats:
        return self._values(np.zeros(1), np.ones(1), np.full(1, -np.inf))

    def best_scores(self, p: Floats) -> Floats:
        """Every label has the same p · (−f′(q)), which bisection makes the q sum to 1."""
        top, log_p = first_largest(p), np.log(p)

        def place(level: Floats) -> tuple[Floats, Floats]:
            q, complement, _ = self._parts(np.interp(level - log_p, self.log_slopes, self.log_odds))
            return q, total(np.where(top, -complement, q))[:, None]

        ends = bisect(lambda x: place(x)[1] >= 0, *np.full((2, len(p), 1), [[[-1e4]], [[1e3]]]))
        (more, surplus), (less, deficit) = map(place, ends)
        # Along a straight piece of f, q jumps between the two ends.
        share = np.nan_to_num(surplus / (surplus - deficit)).clip(0, 1)
        q = more * (1 - share) + less * share
        return softmax_parts(np.log(q), np.ones(p.shape, bool))[2]


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.Pow: operator.pow},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos},
    **{"log": np.log, "exp": np.exp, "sqrt": np.sqrt},
}


def formula(text: str) -> Curve:
    """The text is read as a Python expression, and never run."""

    def evaluate(node: ast.expr, *point: Any) -> Any:
        match node:
            case ast.Name("q"):
                return point[0]
            case ast.BinOp(ast.Constant(1), ast.Sub(), ast.Name("q")):
                return point[1]
            case ast.Call(ast.Name("log"), [ast.Name("q")]):
                return point[2]
            case ast.Constant(int(number) | float(number)):
                return np.float64(number)
            case ast.Call(ast.Name("log" | "exp" | "sqrt" as name), [x]):
                return _OPERATIONS[name](evaluate(x, *point))
            case ast.UnaryOp(op, x) if type(op) in _OPERATIONS:
                return _OPERATIONS[type(op)](evaluate(x, *point))
            case ast.BinOp(x, op, y) if type(op) in _OPERATIONS:
                return _OPERATIONS[type(op)](evaluate(x, *point), evaluate(y, *point))
        raise ValueError(f"the loss's formula can't have {ast.unparse(node)!r}")

    tree = ast.parse(text.strip(), mode="eval").body
    return Curve(lambda *point: evaluate(tree, *point))


class Entmax(Comparing):
    """⟨e, h⟩ + T(e) − h_y, with e = entmax(h) and T the Tsallis entropy."""

    def __init__(self, alpha: float) -> None:
        self.beta = alpha - 1

    def entmax(self, shifted: Floats) -> Floats:
        """For scores whose top is 0."""

        def at(threshold: Floats) -> Floats:
            return np.exp(np.log1p(np.maximum(self.beta * (shifted - threshold), -1)) / self.beta)

        start = np.zeros((len(shifted), 1))
        low, _ = bisect(lambda x: total(at(x))[:, None] >= 1, start, start + 20)
        return normalised(at(low))

    def losses_among(self, h: Floats, present: Bools) -> Floats:
        top = np.where(present, h, -np.inf).max(axis=1, keepdims=True)
        shifted = np.where(present, difference(h, top), -np.inf)
        e = self.entmax(shifted)
        return np.maximum(total(weigh(e, shifted)) + self.least(e), 0)[:, None] - shifted

    def least(self, p: Floats) -> Floats:
        surprisal = -np.expm1(self.beta * np.log(normalised(p))) / self.beta
        return total(weigh(p, surprisal)) / (1 + self.beta)

    def best_scores(self, p: Floats) -> Floats:
        power = np.expm1(self.beta * np.log(p)) if self.beta < 1e-6 else p**self.beta
        return power / self.beta
