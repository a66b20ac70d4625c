"""Rows for the partial-label losses, and their definitions in exact arithmetic and in torch."""

import mpmath
import numpy as np

import itvcore as itv

LOSSES = [*itv.learn.LOSSES, "nll_entropy(2)", "merit(2)"]


def random_rows(n_rows, n_labels, *, spread=3.0, seed=0):
    """Scores and feasible masks of every density. Row 0 allows one label, 1 all, 2 all but one."""
    rng = np.random.default_rng([seed, n_rows, n_labels])
    scores = spread * rng.standard_normal((n_rows, n_labels))
    allowed = rng.random(scores.shape) < rng.random((n_rows, 1))
    allowed[np.arange(n_rows), rng.integers(n_labels, size=n_rows)] = True
    last = np.arange(n_labels) == n_labels - 1
    allowed[:3] = np.array([last, np.ones(n_labels, bool), ~last])[:n_rows]
    return scores, allowed


def _parse(loss):
    name, _, number = loss.rstrip(")").partition("(")
    return name, float(number or {"nll_entropy": 0.1, "merit": 0.5}.get(name, 0))


def plain_torch(scores, allowed, loss):
    """The definitions to the letter, for autograd. Rows must allow some labels but not all."""
    name, parameter = _parse(loss)
    q = scores.softmax(-1)
    kept, lost = (q * allowed).sum(-1), (q * ~allowed).sum(-1)
    uniform = -(q.log() * allowed).sum(-1) / allowed.sum(-1)
    given = q / kept[..., None]
    merits = (q**parameter * allowed).detach()
    return {
        "nll": -kept.log(),
        "nll_entropy": -kept.log() + parameter * (given * given.log() * allowed).sum(-1),
        "libra": lost.log() + uniform,
        "libra_damped": lost.detach() * (lost.log() + uniform),
        "sag": (scores * ~allowed).sum(-1) / (~allowed).sum(-1)
        - (scores * allowed).sum(-1) / allowed.sum(-1),
        "uniform": uniform,
        "merit": -(merits * q.log()).sum(-1) / merits.sum(-1),
    }[name]


def exact(scores, allowed, loss, digits=60):
    """One row's value and gradient by mpmath, whose exponents neither overflow nor underflow."""
    name, parameter = _parse(loss)
    with mpmath.workdps(digits):
        z = np.array([mpmath.mpf(float(score)) for score in scores])
        exp, log = np.frompyfunc(mpmath.exp, 1, 1), np.frompyfunc(mpmath.log, 1, 1)
        q = exp(z - z.max())
        q /= q.sum()
        kept, lost = q[allowed].sum(), q[~allowed].sum()
        given, even = q * allowed / kept, allowed * (mpmath.mpf(1) / int(allowed.sum()))
        if name.startswith("nll"):
            entropy = -(given * log(q / kept)).sum()
            value = (-mpmath.log1p(-lost) if lost < 0.5 else -log(kept)) - parameter * entropy
            grad = np.where(allowed, given * -lost, q)
            grad += given * (log(q / kept) + entropy) * parameter
        elif name.startswith("libra"):
            damping = lost if name == "libra_damped" else 1
            value = damping * (log(lost) - (even * log(q)).sum())
            grad = (q * ~allowed / lost - even) * damping
        elif name == "sag":
            grad = ~allowed * (mpmath.mpf(1) / int((~allowed).sum())) - even
            value = (grad * z).sum()
        else:
            merits = q**parameter * allowed
            value, grad = -(merits * log(q)).sum() / merits.sum(), q - merits / merits.sum()
        return float(value), grad.astype(float)
