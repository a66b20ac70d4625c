"""The claims of Zombori (2025) on learning from constraints, and where they meet masking."""

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._learn.descent import descend
from itvcore._learn.losses import loss_and_grad
from itvcore._masking.functions import log_prob_allowed, softmax
from itvcore._verify.claim import Claim, each, evidence
from itvcore._verify.result import Evidence

_MAX_STARTS = 200
_N_LABELS, _WIDTH = 6, 8
_ROUNDING = 1e-9


def _starts(n_samples: int, seed: int) -> tuple[Array, Array]:
    """Scores from -1 to 1, and masks that allow from two labels to all but one."""
    rng, n = np.random.default_rng(seed), min(n_samples, _MAX_STARTS)
    first_labels = np.arange(_N_LABELS) < rng.integers(2, _N_LABELS, size=(n, 1))
    return rng.uniform(-1, 1, (n, _N_LABELS)), first_labels


def _ratio_change(loss: str, hidden: bool, allowed: Array, seed: int) -> float:
    """The most that a log-ratio of allowed probabilities moves, each row training its own model."""
    rng, n, rate = np.random.default_rng([seed, 1]), len(allowed), 0.02
    x = rng.standard_normal((n, _WIDTH))
    inner, outer = (rng.normal(0, _WIDTH**-0.5, (n, size, _WIDTH)) for size in (_WIDTH, _N_LABELS))
    path = []
    for _ in range(50):
        features = np.tanh(np.einsum("nij,nj->ni", inner, x)) if hidden else x
        path.append(np.einsum("nki,ni->nk", outer, features))
        grads = loss_and_grad(path[-1], allowed, loss=loss)[1]
        if hidden:
            of_inner = np.einsum("nk,nki->ni", grads, outer) * (1 - features**2)
            inner -= rate * of_inner[:, :, None] * x[:, None]
        outer -= rate * grads[:, :, None] * features[:, None]
    moved = path[-1] - path[0]
    highest = moved.max(axis=1, where=allowed, initial=-np.inf)
    return float((highest - moved.min(axis=1, where=allowed, initial=np.inf)).max())


def ratios(n_samples: int, seed: int, loss: str, *, kept: bool, hidden: bool = False) -> Evidence:
    _, allowed = _starts(n_samples, seed)
    change = _ratio_change(loss, hidden, allowed, seed)
    finding = f"training {len(allowed):,} random models moves a log-ratio by up to {change:.2g}"
    as_claimed = change <= _ROUNDING if kept else change > _ROUNDING
    return evidence(loss, as_claimed, finding, max_log_ratio_change=change)


def winner(n_samples: int, seed: int, loss: str) -> Evidence:
    scores, allowed = _starts(n_samples, seed)
    leaders = np.where(allowed, scores, -np.inf).argmax(axis=1)
    for _ in range(400):
        lost = np.exp(log_prob_allowed(scores, ~allowed))
        scores -= 0.5 / lost[:, None] * loss_and_grad(scores, allowed, loss=loss)[1]
    least = softmax(scores)[np.arange(len(scores)), leaders].min()
    finding = f"from {len(scores):,} random starts, the first leader ends with at least {least:.6f}"
    return evidence(loss, least > 0.999, finding, min_leader_probability=least)


def _distance(loss: str, ends: Array, goal: Array, tolerance: float) -> Evidence:
    distance = np.abs(ends - goal).max()
    finding = f"from {len(ends):,} random starts, every probability ends within {distance:.2g}"
    return evidence(loss, distance <= tolerance, finding, max_distance=distance)


def uniform_limit(n_samples: int, seed: int, loss: str) -> Evidence:
    scores, allowed = _starts(n_samples, seed)
    ends = descend(scores, allowed, loss=loss, learning_rate=1.0, steps=2000)[-1]
    return _distance(loss, ends, allowed / allowed.sum(axis=1, keepdims=True), 1e-3)


def masked_limit(n_samples: int, seed: int, loss: str) -> Evidence:
    scores, allowed = _starts(n_samples, seed)
    ends = descend(scores, allowed, loss=loss, learning_rate=0.5, steps=200)[-1]
    return _distance(loss, ends, softmax(scores, allowed), _ROUNDING)


_LIBRAS = ["libra", "libra_damped"]
_ON_SCORES = "descent on the scores of one row"

CLAIMS = [
    Claim(
        "Libra preserves ratios",
        "Training one linear layer on a row with Libra keeps the ratios of its allowed labels' "
        "probabilities.",
        {
            "one linear layer": each(ratios, _LIBRAS, kept=True),
            "with a hidden layer": each(ratios, _LIBRAS, kept=True, hidden=True),
        },
        "For deeper networks the source claims this only approximately.",
    ),
    Claim(
        "NLL changes ratios",
        "Training one linear layer on a row with NLL changes the ratios of its allowed labels' "
        "probabilities.",
        {"one linear layer": each(ratios, ["nll"], kept=False)},
    ),
    Claim(
        "NLL's winner takes all",
        "Descent on NLL gives all the probability to the allowed label that starts ahead.",
        {_ON_SCORES: each(winner, ["nll"])},
        "NLL's gradient shrinks with the forbidden labels' probability, so the steps are "
        "divided by it to reach the end of the path. A fixed rate gets there very slowly.",
    ),
    Claim(
        "Entropy evens out",
        "Descent on NLL with an entropy term tends to the uniform distribution on the allowed "
        "labels.",
        {
            "2,000 steps with λ = 1": each(uniform_limit, ["nll_entropy(1)"]),
            "2,000 steps with λ = 0.1": each(uniform_limit, ["nll_entropy(0.1)"]),
        },
        "The limit is the same for every λ above 0. With a small one, NLL first makes some "
        "rows confident, and there the entropy's gradient is so flat that they stay for long.",
    ),
    Claim(
        "Libra ends at the mask",
        "Descent on Libra ends at the masked softmax of its start.",
        {_ON_SCORES: each(masked_limit, ["libra"])},
    ),
]
