"""A seed's bits change only together with the numerics version.

After raising NUMERICS_VERSION in rust/core/src/montecarlo/mod.rs and building, or after adding
a case, pin the digests again with `PYTHONPATH=tests python tests/sweep/test_pinned_digests.py`.
Learning curves have a version of their own, in rust/core/src/train/curve/mod.rs.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

import itvcore as itv
from itvcore._core import train
from itvcore._core.montecarlo import NUMERICS_VERSION, block_size
from itvcore._montecarlo.samplers import SAMPLERS
from support.digests import of_curves

PINNED = Path(__file__).parents[1] / "fixtures" / "digests.json"
SAMPLER_CASES = {
    "probs": ["Dirichlet(1)", "Dirichlet(0.001)", "Dirichlet(0.3)", "Dirichlet(7)", "Zipf(1.1)"],
    "scores": [
        "NoisyLogProbs(0)",
        "NoisyLogProbs(300, scale=2)",
        "NoisyOptimum(0.5)",
        "NoisyBelief(0.5)",
    ],
    "allowed": [
        "RandomMask(0.9)",
        "RandomMask(1e-9)",
        "RandomSubset(2)",
        "ForbidTop(2)",
        None,
        "KeepsLabel(0.2, 0.3)",
        "WorstMask()",
    ],
}


def cases():
    for loss in (*itv.LOSSES, "pairwise:ramp(0.5)"):
        # Few and many labels take different paths.
        for n_classes in [2] if loss.startswith("binary") else [5, 130]:
            settings = {"loss": loss, "n_classes": n_classes}
            yield f"{loss} K={n_classes}", settings
            optimum = {**settings, "scores": "NoisyOptimum(1)", "fill": -8}
            yield f"{loss} K={n_classes} optimum, finite fill", optimum
    for k in (3, 10, 300):
        settings = {"loss": "cross_entropy", "n_classes": k}
        for name, samplers in SAMPLER_CASES.items():
            for sampler in samplers:
                yield f"K={k} {name}={sampler}", {**settings, name: sampler}
        # Quotients of small integers, which are the same bits everywhere.
        weights = np.arange(7 * k).reshape(7, k) % 11 + 1
        model = {"probs": weights / weights.sum(1, keepdims=True), "scores": weights[::-1] / 3}
        yield f"K={k} alpha per label", {**settings, "probs": itv.Dirichlet(weights[0] / 4)}
        yield f"K={k} one mask", {**settings, "allowed": weights[0] % 2}
        yield f"K={k} model", {**settings, **model}
        yield f"K={k} model with masks", {**settings, **model, "allowed": weights % 2}
        logits = {"probs": itv.NoisySoftmax(0.5, 2), "scores": model["scores"]}
        yield f"K={k} logits with rows", {**settings, **logits, "allowed": itv.Rows(weights % 2)}
        chances = {"probs": model["probs"], "allowed": itv.RandomMask(weights[0] / 12)}
        yield f"K={k} given probs, chance per label", {**settings, **chances}
    yield "long seed", {"loss": "zero_one", "n_classes": 10, "rng": 2**70}


def digest(*values):
    data = b"".join(np.asarray(value, "<f8").tobytes() for value in values)
    return hashlib.sha256(data).hexdigest()[:16]


def digests():
    found = {"block sizes": digest([block_size(k) for k in (*range(2, 5000), 2**20)])}
    for name, settings in cases():
        settings = {"rng": 2024, **settings}
        d = itv.draw(**settings, start=10**12 + 5, n_samples=40)
        found[f"instances: {name}"] = digest(d.scores, d.probs, d.allowed)
        # Two blocks and a part of a third.
        e = itv.estimate(**settings, n_samples=2 * block_size(settings["n_classes"]) + 3)
        counts = (e.n_violations, e.n_infinite, e.max_gap, e.worst.index)
        means = (e.unconstrained, e.constrained, e.gap)
        found[f"summary: {name}"] = digest(counts, means, *e.gap_histogram)
    found[f"learning curves, version {train.NUMERICS_VERSION}"] = of_curves()
    return found


def test_a_seed_gives_the_pinned_bits():
    pinned = json.loads(PINNED.read_text())
    assert pinned["numerics_version"] == NUMERICS_VERSION, __doc__
    assert digests() == pinned["digests"], __doc__


def test_every_sampler_is_pinned():
    for name, kinds in SAMPLERS.items():
        pinned = {str(settings.get(name)).partition("(")[0] for _, settings in cases()}
        assert pinned >= {kind.__name__ for kind in kinds}


if __name__ == "__main__":
    new = {"numerics_version": NUMERICS_VERSION, "digests": digests()}
    old = json.loads(PINNED.read_text()) if PINNED.exists() else new
    changed = [name for name, was in old["digests"].items() if new["digests"].get(name, was) != was]
    if changed and old["numerics_version"] >= NUMERICS_VERSION:
        raise SystemExit(f"{len(changed)} digests changed: raise NUMERICS_VERSION first")
    PINNED.write_text(json.dumps(new, indent=1) + "\n")
