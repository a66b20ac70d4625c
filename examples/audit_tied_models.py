"""Two models that tie before masking, and part after it.

Accuracy looks at the top label alone, so it can't tell a model that knows the runner-up from one
that doesn't. A mask that forbids the top label can. This is the warning of Nishino, Nakamura and
Yasuda (ICML 2024): a model that is the best under the zero-one loss need not stay so under a mask.
"""

import numpy as np

import itvcore as itv

N_ROWS = 20_000

rng = np.random.default_rng(0)
probs = rng.permuted(np.tile([0.5, 0.4, 0.1], (N_ROWS, 1)), axis=1)
labels = itv.sample(np.log(probs), rng=rng)
models = {
    "calibrated": np.log(probs),
    # The right top label, and the others in a random order.
    "top-only": 0.7 * (probs == 0.5) - 0.01 * rng.random(probs.shape),
}

# Side knowledge rules out one wrong label in each row.
ruled_out = (labels + rng.integers(1, 3, N_ROWS)) % 3
allowed = np.arange(3) != ruled_out[:, None]

print(itv.compare(models, labels, allowed), end="\n\n")
for name, scores in models.items():
    errors = itv.audit(scores, labels, allowed, probs=probs).relative_error["zero_one"]
    print(
        f"{name}: zero-one relative error {errors.unconstrained.value:.3f} before masking and "
        f"{errors.constrained.value:.3f} after it, with {errors.n_violations:,} violations"
    )
