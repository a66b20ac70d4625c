"""The claims of Nishino, Nakamura and Yasuda (2024) on plain classifiers."""

import math
from collections.abc import Iterator

from itvcore._loss_names import LOSSES
from itvcore._montecarlo.run import estimate
from itvcore._verify.claim import Claim, Evidence, Reading

ORDER = 10


def _binary_losses(n_samples: int, seed: int) -> Iterator[Evidence]:
    for loss in LOSSES:
        if loss.startswith("binary:"):
            e = estimate(loss, n_samples=n_samples, fill=-math.inf, rng=seed, progress=False)
            finding = f"{e.n_violations:,} violations in {e.n_samples:,} random instances"
            yield Evidence(loss, finding, not e.n_violations, {"max_gap": e.max_gap})


CLAIMS = [
    Claim(
        "Theorem 4.2",
        "With two labels, masking never raises the relative error, whatever the loss.",
        Reading("exact mask", _binary_losses),
    ),
]
