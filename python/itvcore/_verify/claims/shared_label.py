"""The last experiment of Zombori (2025): two rows whose candidate sets share one label."""

import numpy as np

from itvcore._learn.losses import loss_and_grad
from itvcore._verify.claim import Claim, each, evidence
from itvcore._verify.result import Evidence

_MIN_STARTS, _MAX_STARTS = 25, 500
# The labels, and the width of the inputs and of each layer.
_WIDTH = 10
_CANDIDATES = np.array([np.isin(np.arange(_WIDTH), labels) for labels in ([0, 1], [0, 2])])
_N_STEPS = 100


def share_on_label(loss: str, n_layers: int, cosine: float, n_starts: int, seed: int) -> float:
    """The share of random models that, once trained, predict label 0 for both rows."""
    rng, rate = np.random.default_rng(seed), 0.5 / n_layers
    inputs = np.zeros((2, _WIDTH))
    inputs[:, :2] = [1, 0], [cosine, np.sqrt(1 - cosine**2)]
    layers = rng.normal(0, _WIDTH**-0.5, (n_layers, n_starts, _WIDTH, _WIDTH))
    for _ in range(_N_STEPS):
        features = [inputs]
        for weights in layers[:-1]:
            features.append(np.tanh(features[-1] @ weights))
        scores = features[-1] @ layers[-1]
        grads = rate * loss_and_grad(scores, _CANDIDATES, loss=loss)[1]
        for weights, below in zip(layers[::-1], features[::-1], strict=True):
            step = below.swapaxes(-1, -2) @ grads
            grads = grads @ weights.swapaxes(-1, -2) * (1 - below**2)
            weights -= step
    return float((scores.argmax(axis=-1) == 0).all(axis=1).mean())


def more_often(n_samples: int, seed: int, *, n_layers: int, cosine: float = 0.2) -> Evidence:
    n = min(max(n_samples // 100, _MIN_STARTS), _MAX_STARTS)
    share, of_nll = (share_on_label(loss, n_layers, cosine, n, seed) for loss in ("libra", "nll"))
    subject = f"{n_layers} layer{'s' * (n_layers > 1)}, inputs with a cosine of {cosine}"
    finding = (
        f"of {n:,} random starts, {share:.1%} end on the shared label in both rows under libra, "
        f"and {of_nll:.1%} under nll"
    )
    return evidence(
        subject, share > of_nll, finding, n_starts=n, share=share, share_under_nll=of_nll
    )


CLAIMS = [
    Claim(
        "Libra finds the shared label",
        "If one model trains on two related rows whose candidate sets share one label, it ends on "
        "that label more often under Libra than under NLL.",
        {
            "one linear layer": each(more_often, n_layers=1),
            "ten layers with tanh": each(more_often, n_layers=10),
            "one layer, nearly equal inputs": each(more_often, n_layers=1, cosine=0.9),
        },
        f"The source gives no settings. Ours are {_WIDTH} labels, two candidates a row and "
        f"{_N_STEPS} steps of gradient descent. The more alike the inputs, the more often NLL "
        "finds the label too. With orthogonal ones, the rows don't interact in one layer.",
    )
]
