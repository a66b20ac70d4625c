"""The losses of one row, term by term, in mpmath at 50 digits."""

import sys
from itertools import combinations

import mpmath

mp = mpmath.MPContext()
mp.dps = 50
INF = mp.inf


def _entropy(a, b):
    return a * mp.log1p(b / a) + b * mp.log1p(a / b) if a and b else 0


def _log_ratio(a, b):
    return mp.log(a) - mp.log(b) if a or b else 0


def _binary_loss(name, t):
    """ℓ(m), its least expected value H(a, b), and the margins at which that may be reached."""
    return {
        "zero_one": (lambda m: int(m <= 0), min, lambda a, b: (-1, 1)),
        "hinge": (lambda m: max(1 - m, 0), lambda a, b: 2 * min(a, b), lambda a, b: (-1, 1)),
        "squared_hinge": (
            lambda m: max(1 - m, 0) ** 2,
            lambda a, b: 4 * a * b / (a + b) if a else 0,
            lambda a, b: ((a - b) / (a + b),) if a or b else (),
        ),
        "ramp": (lambda m: min(2, max(1 - m + t, 0)) / 2, min, lambda a, b: (-1 - t, 1 + t)),
        "sigmoid": (lambda m: 1 / (1 + mp.exp(m)), min, lambda a, b: ()),
        "logistic": (lambda m: mp.log1p(mp.exp(-m)), _entropy, lambda a, b: (_log_ratio(a, b),)),
        "exponential": (
            lambda m: mp.exp(-m),
            lambda a, b: 2 * mp.sqrt(a * b),
            lambda a, b: (_log_ratio(a, b) / 2,),
        ),
    }[name]


def _dot(weights, values):
    return mp.fsum(w * v for w, v in zip(weights, values, strict=True) if w)


def _without(values, y):
    return [*values[:y], *values[y + 1 :]]


def _margin(first, second):
    """The difference of two (allowed, score) pairs, of which the forbidden one is below."""
    if first == second:
        return mp.zero
    return first[1] - second[1] if first[0] == second[0] else (INF if first[0] else -INF)


def _pooled(p, allowed):
    pool = [q for q, ok in zip(p, allowed, strict=True) if not ok]
    rest = sorted(q for q, ok in zip(p, allowed, strict=True) if ok)
    while rest and rest[0] < sum(pool) / len(pool):
        pool.append(rest.pop(0))
    return [sum(pool) / len(pool)] * len(pool) + rest


class Definition:
    def __init__(self, loss):
        self.family, _, binary = loss.partition(":")
        self.binary, _, t = binary.rstrip(")").partition("(")
        self.is_separable = self.family in ("one_vs_rest", "one_hot")
        if binary:
            self.ell, self.least, self.minimisers = _binary_loss(self.binary, mp.mpf(t or 0))

    def row(self, scores, probs, allowed, label, fill):
        """For each result: its value, the size of the risks behind it, and if it may overflow."""
        h, p, fill = [mp.mpf(x) for x in scores], [mp.mpf(x) for x in probs], mp.mpf(fill)
        p = [1 - p[1], p[1]] if self.family == "binary" else [q / mp.fsum(p) for q in p]
        losses, best = self.losses(h, allowed, fill), self.best_risk(p, allowed, fill)
        sums = {
            "loss": ([1], [losses[label]], 0),
            "risk": (p, losses, 0),
            "best_risk": ([1], [best], 0),
            "unconstrained": self.excess(h, p, [True] * len(p), -INF),
            "constrained": self.excess(h, p, allowed, fill),
        }
        results = {}
        for name, (weights, terms, least) in sums.items():
            size = _dot(weights, terms)
            largest = max((x for w, x in zip(weights, terms, strict=True) if w), default=0)
            if name == "best_risk" and self.binary == "squared_hinge" and fill > -INF:
                largest = self.ell(fill)  # A tiny probability multiplies it only afterwards.
            if self.family.endswith("label_smoothing"):
                largest *= len(p) / self.x if self.x else 1  # So does ε / K.
            overflows = largest * len(p) > sys.float_info.max
            results[name] = (float(size - least), float(size), overflows)
        return results

    def losses(self, h, allowed, fill):
        if self.family == "binary":
            score = h[1] if all(allowed) else (fill if allowed[0] else -fill)
            return [self.ell(-score), self.ell(score)]
        h = [x if ok else fill for x, ok in zip(h, allowed, strict=True)]
        keys = [(bool(ok or fill > -INF), x) for x, ok in zip(h, allowed, strict=True)]
        return [self._loss(h, keys, y) for y in range(len(h))]

    def _loss(self, h, keys, y):
        if self.is_separable:
            return self.ell(h[y]) + mp.fsum(self.ell(-x) for x in _without(h, y)) / self._divisor(h)
        margins = [_margin(keys[y], other) for other in _without(keys, y)]
        if self.family == "cross_entropy":
            return mp.log1p(mp.fsum(mp.exp(-m) for m in margins))
        if self.family == "pairwise":
            return mp.fsum(self.ell(m) for m in margins)
        return self.ell(min(margins, default=INF))

    def excess(self, h, p, allowed, fill):
        """The weights and terms of a risk, and its infimum, less the constant terms."""
        kept = [y for y, ok in enumerate(allowed) if ok]
        fill = -INF if all(allowed) else fill
        if self.family == "binary" and not all(allowed):
            return [], [], 0
        if self.is_separable:
            pairs = [(p[y], sum(_without(p, y)) / self._divisor(p)) for y in kept]
            terms = [self.ell(sign * h[y]) for y in kept for sign in (1, -1)]
            least = mp.fsum(self._least_above(a, b, fill) for a, b in pairs)
            return [w for pair in pairs for w in pair], terms, least
        if fill == -INF:
            h, p, allowed = [h[y] for y in kept], [p[y] for y in kept], [True] * len(kept)
        return p, self.losses(h, allowed, fill), self.best_risk(p, allowed, fill)

    def best_risk(self, p, allowed, fill):
        zeros = [mp.zero] * len(p)
        if self.family == "binary":
            return self.least(*p) if all(allowed) else _dot(p, self.losses(zeros, allowed, fill))
        if self.is_separable:
            rests = [sum(_without(p, y)) / self._divisor(p) for y in range(len(p))]
            floor = -INF if all(allowed) else fill
            return mp.fsum(
                self._least_above(a, b, floor) if ok else self._expected(a, b, fill)
                for a, b, ok in zip(p, rests, allowed, strict=True)
            )
        kept = [q for q, ok in zip(p, allowed, strict=True) if ok]
        lost = [q for q, ok in zip(p, allowed, strict=True) if not ok]
        if not lost:
            return self._unconstrained(p)
        if fill == -INF:
            constant = self.losses(zeros, allowed, fill)[list(allowed).index(False)]
            return self._unconstrained(kept) + _dot([sum(lost)], [constant])
        kept.sort()
        if self.family == "margin":
            return self._least_above(kept[-1], sum(kept[:-1] + lost), 0)
        if self.binary in ("zero_one", "ramp", "sigmoid"):
            heights = [[0] * (len(lost) + n) + list(range(1, len(p))) for n in range(len(kept) + 1)]
            ladders = [[mp.mpf(1000 * x) for x in height[: len(p)]] for height in heights]
            return min(_dot(lost + kept, self.losses(h, [True] * len(p), fill)) for h in ladders)
        return self._unconstrained(_pooled(p, allowed))

    def _unconstrained(self, p):
        p = sorted(p, reverse=True)
        if self.family == "cross_entropy":
            return mp.fsum(q * mp.log(sum(p) / q) for q in p if q)
        if self.family == "margin":
            return self._least_above(p[0], sum(p[1:]), 0)
        if self.binary != "hinge":
            return mp.fsum(self.least(a, b) for a, b in combinations(p, 2))
        cost = {}
        for n in range(1, len(p) + 1):
            cost[n] = min([(n - 1) * sum(p)] + [cost[m] + n * sum(p[m:]) for m in range(1, n)])
        return cost[len(p)]

    def _divisor(self, row):
        return len(row) - 1 if self.family == "one_vs_rest" else 1

    def _expected(self, a, b, m):
        return _dot([a, b], [self.ell(mp.mpf(m)), self.ell(-mp.mpf(m))])

    def _least_above(self, a, b, floor):
        margins = [floor, INF, *(m for m in self.minimisers(a, b) if m > floor)]
        return min(self._expected(a, b, m) for m in margins)
