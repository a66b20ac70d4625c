"""The losses on a softmax or an entmax, and the errors of ranking, in mpmath at 50 digits."""

import itvcore as itv
from support.losses_definition import INF, Definition, _dot, _margin, _pooled, _without, mp

FORMULAS = {
    "-(1 - q)**2 * log(q)": lambda q, c, log: -(c**2) * log,
    "(1 - q)**2": lambda q, c, log: c**2,
    "1 - q": lambda q, c, log: c,
    "exp(-3 * q)": lambda q, c, log: mp.exp(-3 * q),
    "1 / q": lambda q, c, log: mp.exp(-log),
    "-sqrt(q)": lambda q, c, log: -mp.sqrt(q),
    "-log(q + 1e-7)": lambda q, c, log: -mp.log(q + mp.mpf(1e-7)),
    "log(q)**2": lambda q, c, log: log**2,
    "q * log(q) - log(q)": lambda q, c, log: -c * log,
    "2**-q / q**0.1": lambda q, c, log: 2**-q * mp.exp(-log * 0.1),
}


def definition_of(loss):
    is_member = ":" in loss and not loss.startswith("softmax:")
    return Definition(loss) if is_member or loss == "cross_entropy" else SoftmaxDefinition(loss)


def softmax(keys):
    """q, 1 − q and ln q for each (allowed, score) pair."""
    points = []
    for y, key in enumerate(keys):
        odds = mp.fsum(mp.exp(-_margin(key, other)) for other in _without(keys, y))
        points.append((1 / (1 + odds), 1 / (1 + 1 / odds) if odds else odds, -mp.log1p(odds)))
    return points


def _entropy(weights):
    return mp.fsum(w * mp.log(mp.fsum(weights) / w) for w in weights if w)


class SoftmaxDefinition(Definition):
    def __init__(self, loss):
        info = itv.loss_info(loss)
        self.loss, self.binary, self.is_separable = loss, "", False
        self.family, _, formula = info.name.partition(":")
        self.family = self.family.partition("(")[0].replace("sparsemax", "entmax")
        self.x = x = mp.mpf(next(iter(info.parameters.values()), 2))
        self.f = (
            FORMULAS[formula]
            if formula
            else {
                "focal": lambda q, c, log: -(c**x) * log,
                "poly1": lambda q, c, log: x * c - log,
                "generalized_cross_entropy": lambda q, c, log: -mp.expm1(x * log) / x,
            }.get(self.family)
        )

    def losses(self, h, allowed, fill):
        keys = [
            (bool(ok or fill > -INF), x if ok else fill) for x, ok in zip(h, allowed, strict=True)
        ]
        if self.family == "misclassification":
            return [int(y != keys.index(max(keys))) for y in range(len(keys))]
        if self.family == "top_k_error":
            ahead = [sum(x > key for x in keys) + keys[:y].count(key) for y, key in enumerate(keys)]
            is_listed = [
                ok and x > -INF and n < self.x for (ok, x), n in zip(keys, ahead, strict=True)
            ]
            return [int(not listed) for listed in is_listed]
        if self.family == "entmax":
            return self._entmax_losses([_margin(key, max(keys)) for key in keys])
        points = softmax(keys)
        if self.family == "brier":
            squares = [q**2 for q, _, _ in points]
            return [c**2 + mp.fsum(_without(squares, y)) for y, (_, c, _) in enumerate(points)]
        if self.family.endswith("label_smoothing"):
            logs = [log for (_, _, log), (ok, _) in zip(points, keys, strict=True) if ok]
            n_sharing = len(h if self.family == "label_smoothing" else logs)
            uniform = self.x * mp.fsum(logs) / n_sharing if self.x else 0
            return [-(1 - self.x) * log - uniform for _, _, log in points]
        return [self.f(*point) for point in points]

    def excess(self, h, p, allowed, fill):
        """Brier and label smoothing charge a forbidden true label a finite term, which stays."""
        if self.family == "brier":
            return p, self.losses(h, allowed, fill), self.best_risk(p, allowed, fill)
        if self.family == "label_smoothing" and fill == -INF:
            points = softmax([(True, x) for x, ok in zip(h, allowed, strict=True) if ok])
            targets = self._targets(p, allowed)
            return targets, [-log for _, _, log in points], _entropy(targets)
        return super().excess(h, p, allowed, fill)

    def _targets(self, p, allowed):
        share = self.x * mp.fsum(p) / len(p)
        return [(1 - self.x) * q + share for q, ok in zip(p, allowed, strict=True) if ok]

    def _entmax_losses(self, h):
        beta = self.x - 1

        def entmax(tau):
            return [max(beta * x + 1 - beta * tau, 0) ** (1 / beta) for x in h]

        low, high = mp.zero, mp.log(len(h))
        for _ in range(30):
            middle = (low + high) / 2
            low, high = (middle, high) if mp.fsum(entmax(middle)) > 1 else (low, middle)
        # ⟨e, h⟩ + T(e) is stationary here, so 9 digits of e give 18 of the loss.
        e = entmax(low)
        e = [x / mp.fsum(e) for x in e]
        return [_dot(e, h) + self._unconstrained(e) - x for x in h]

    def best_risk(self, p, allowed, fill):
        kept = [q for q, ok in zip(p, allowed, strict=True) if ok]
        lost = mp.fsum(q for q, ok in zip(p, allowed, strict=True) if not ok)
        if self.family == "misclassification":
            return lost + mp.fsum(sorted(kept)[:-1])
        if self.family == "top_k_error":
            # Under a finite fill, the first forbidden labels take the places that are left.
            rest = [q for q, ok in zip(p, allowed, strict=True) if not ok]
            unlisted = (sorted(kept, reverse=True) + rest * (fill > -INF))[int(self.x) :]
            return mp.fsum(unlisted) + lost * (fill == -INF)
        if all(allowed) or fill > -INF:
            return self._unconstrained(p if all(allowed) else _pooled(p, allowed))
        if self.family == "brier":
            return _dot(p, self.losses([mp.log(q + lost / len(kept)) for q in p], allowed, fill))
        if self.family == "label_smoothing":
            return _entropy(self._targets(p, allowed)) + _dot([lost], [INF])
        worst = self.losses([mp.zero] * len(p), allowed, fill)[list(allowed).index(False)]
        return self._unconstrained(kept) + _dot([lost], [worst])

    def _unconstrained(self, p):
        mass, x = mp.fsum(p), self.x
        if not mass:
            return mp.zero
        p = [q / mass for q in p]
        if self.family == "brier":
            return mass * (1 - _dot(p, p))
        if self.family == "entmax":
            return mass * (1 - mp.fsum(q**x for q in p)) / (x * (x - 1))
        if self.family.endswith("label_smoothing"):
            return mass * _entropy(self._targets(p, [True] * len(p)))
        if self.family == "generalized_cross_entropy":
            norm = max(p) if x == 1 else mp.fsum(q ** (1 / (1 - x)) for q in p) ** (1 - x)
            return mass * (1 - norm) / x
        return mass * self._certified([q for q in p if q])

    def _certified(self, p):
        """The core proposes a q. By convexity, no risk lies below its tangent plane."""
        if len(p) == 1:
            return self.f(mp.one, mp.zero, mp.zero)
        scores = itv.best_scores([float(q) for q in p], loss=self.loss)
        points = softmax([(True, mp.mpf(x)) for x in scores])
        risk = _dot(p, [self.f(*point) for point in points])
        pulls = [weight * self._fall(*point) for weight, point in zip(p, points, strict=True)]
        assert max(pulls) - _dot([q for q, _, _ in points], pulls) < 2e-11 * max(1, risk), p
        return risk

    def _fall(self, q, c, log):
        """−f′(q), by a complex step."""
        step = mp.mpc(0, 1e-30) * min(q, c)
        return -self.f(q + step, c - step, log + step / q).imag / step.imag
