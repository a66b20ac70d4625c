"""The calls of `sweep` that wrote tests/fixtures/checkpoint-v2-corrected, a file for each.

Most have cells whose definition has been corrected since, beside cells that still hold.
"""

import numpy as np

import itvcore as itv


def squares(scores):
    return np.square(scores)


ROWS = np.array([[2.0, -1.0, 0.5], [0.0, 1.0, 3.0], [1.0, 0.5, -7.0], [0.3, 0.2, 0.1]])
PROBS = np.array([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75], [0.5, 0.5, 0.0], [0.25, 0.25, 0.5]])
SMALL = {"n_classes": 3, "n_samples": 500, "rng": 7}
CALLS = {
    "exact-mask": {
        **SMALL,
        "loss": ["brier", "label_smoothing(0.1)", "cross_entropy"],
        "fill": [-np.inf, -30],
    },
    "judge": {**SMALL, "loss": "cross_entropy", "judge": ["brier", "misclassification"]},
    "keeps-label": {
        **SMALL,
        "loss": "misclassification",
        "allowed": [itv.KeepsLabel(0.3), itv.RandomMask(0.3)],
    },
    "stopped": {
        "loss": "zero_one",
        "n_classes": 1000,
        "allowed": itv.RandomMask(0.99),
        "target_stderr": 1e-5,
        "n_samples": 2000,
        "rng": 0,
    },
    "heavy-tails": {**SMALL, "loss": "one_vs_rest:exponential", "scores": itv.NoisyOptimum(5)},
    "small-weights": {
        **SMALL,
        "loss": "focal(2)",
        "scores": itv.NoisyOptimum(0),
        "class_weights": [1e-8] * 3,
    },
    "small-formula": {**SMALL, "loss": ["softmax:1e-12*(1-q)**2", "softmax:(1-q)**2"]},
    "raised-scores": {**SMALL, "loss": "cross_entropy", "scores": itv.NoisyOptimum(0), "fill": -2},
    "custom": {**SMALL, "loss": itv.CustomLoss(squares, key="1"), "n_samples": 20},
    "rows": {**SMALL, "loss": "zero_one", "scores": ROWS, "probs": PROBS},
}
# Its two shards are part0.jsonl and part1.jsonl.
SHARDED = {"loss": ["brier", "zero_one"], "n_classes": 3, "n_samples": 30_000, "rng": 7}
