"""Hashes of what the kernels compute, to compare between threads and SIMD levels."""

import hashlib
import json

import numpy as np

import itvcore as itv

LEARNING_LOSSES = ("nll", "nll_entropy", "libra", "libra_damped", "sag", "uniform", "merit")


def digest(*arrays):
    return hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest()[:16]


def digests(n_values):
    """One hash for each area, from inputs of about `n_values` values."""
    found = {}
    for n_classes in (3, 10, 45, 300):
        n = n_values // n_classes + 3
        for probs, allowed in [
            ("Dirichlet(1)", "RandomMask(0.5)"),
            ("Dirichlet(0.01)", "ForbidTop(2)"),
        ]:
            d = itv.draw(
                "zero_one", n_classes=n_classes, n_samples=n, probs=probs, allowed=allowed, rng=0
            )
            found[f"draw {n_classes} {probs}"] = digest(d.scores, d.probs, d.allowed)
        for dtype in (np.float32, np.float64):
            scores = (d.scores / 20).astype(dtype)
            functions = (
                itv.mask,
                itv.softmax,
                itv.log_softmax,
                itv.entropy,
                itv.log_prob_allowed,
                itv.predict,
            )
            found[f"masking {n_classes} {scores.dtype}"] = digest(
                *(function(scores, d.allowed) for function in functions),
                itv.top_k(scores, d.allowed, k=3),
                itv.sample(scores, d.allowed, rng=0),
            )
            for loss in LEARNING_LOSSES:
                results = itv.learn.loss_and_grad(scores, d.allowed, loss=loss)
                found[f"{loss} {n_classes} {scores.dtype}"] = digest(*results)
    for loss in itv.LOSSES:
        sizes = {"binary": [2], "pairwise": [5]}.get(loss.partition(":")[0], [5, 130])
        for n_classes in sizes:
            for fill in (-np.inf, -8.0):
                e = itv.estimate(
                    loss, n_classes=n_classes, n_samples=n_values // n_classes, fill=fill, rng=0
                )
                found[f"{loss} {n_classes} {fill}"] = digest(json.dumps(e.to_dict()).encode())
    return found


if __name__ == "__main__":
    print(json.dumps([itv.simd_level(), digests(20_000)]))
