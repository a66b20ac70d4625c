"""Draws violations.png, beside this file."""

from pathlib import Path

import itvcore as itv

s = itv.sweep(
    ["cross_entropy", "zero_one", "margin:sigmoid"],
    n_classes=[3, 5, 10, 20, 50, 100],
    scores=[itv.NoisyLogProbs(noise) for noise in (0.1, 0.3, 1.0, 3.0)],
    n_samples=1e5,
    rng=0,
)
s.plot("n_classes").savefig(Path(__file__).with_suffix(".png"), dpi=90)
