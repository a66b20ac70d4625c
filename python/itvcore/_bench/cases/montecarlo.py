"""Monte Carlo."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import itvcore as itv
from itvcore._bench import totals
from itvcore._bench.case import NUMPY, REFERENCE, Call, Case, Contender, ours_at_every_level
from itvcore._bench.cases.contenders import peers
from itvcore._bench.tuned import montecarlo as tuned

LOSSES = ("cross_entropy", "zero_one", "pairwise:sigmoid")


def cases(quick: bool) -> Iterator[Case]:
    for loss in LOSSES:
        yield estimate(loss, 10, quick)
    for n_classes in (3, 100):
        yield estimate(LOSSES[0], n_classes, quick)


def ours(loss: str, n_classes: int, n_samples: int, **settings: Any) -> Call:
    settings.update(n_classes=n_classes, n_samples=n_samples, rng=0, progress=False)
    return partial(itv.estimate, loss, **settings)


def estimate(loss: str, n_classes: int, quick: bool) -> Case:
    # The slower contenders get fewer instances, though enough to make their set-up negligible.
    n = 2_000 if quick else {3: 600_000, 10: 240_000, 100: 24_000}[n_classes]
    if loss.startswith("pairwise") and n_classes == 100:
        n //= 2

    def reference() -> Call:
        return partial(itv.reference.estimate, loss, n_classes=n_classes, n_samples=n // 4, rng=0)

    def numpy() -> Call:
        return partial(tuned.estimate, tuned.LOSSES[loss], n_classes, n)

    def job() -> tuple[str, int, int]:
        return loss, n_classes, n

    options: dict[str, Any] = {"answer": totals.figures}
    return Case(
        f"estimate/{loss}/K={n_classes}",
        f"estimate for {loss} at K = {n_classes} with the default samplers, in float64: sampling, "
        "both relative errors, their moments, violations, the histogram and the worst instance.",
        [
            *ours_at_every_level(partial(ours, loss, n_classes), 4 * n, **options),
            Contender(NUMPY, numpy, role="baseline", items=n, **options),
            Contender(REFERENCE, reference, role="baseline", items=n // 4, **options),
            *peers("estimate", job, numba_module="with_numba_montecarlo", items=n, **options),
        ],
        items=4 * n,
        unit="instance",
        agree=totals.agree,
    )
