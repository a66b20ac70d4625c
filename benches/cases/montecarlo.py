"""Monte Carlo."""

from collections.abc import Iterator
from functools import partial

import itvcore as itv
from benches import summary
from benches.cases._contenders import AHEAD_OF_PEERS, SECOND_THREAD_PAYS, peers
from benches.harness import (
    NUMPY,
    OURS,
    REFERENCE,
    Case,
    Contender,
    Size,
    Target,
    extra_memory,
    ours_at_every_level,
)
from benches.harness.case import Call
from benches.tuned import montecarlo as tuned

LOSSES = ("cross_entropy", "zero_one", "pairwise:sigmoid")


def cases(quick: bool) -> Iterator[Case | Size]:
    for n_classes in (10, 3, 100):
        for loss in LOSSES:
            yield _estimate(loss, n_classes, quick)
    n = 10**4 if quick else 10**8
    yield Case(
        "estimate/main job",
        f"estimate for zero_one at K = 10, from {n:,} instances.",
        [Contender(OURS, partial(ours, "zero_one", 10, n))],
        items=n,
        unit="instance",
        agree=None,
        long_runs=1,
    )
    few, many = (10**4, 10**6) if quick else (10**6, 10**9)
    yield Size(
        "memory/estimate",
        f"peak at {many:,} samples, against that at {few:,}",
        lambda: extra_memory(ours("zero_one", 10, many)),
        bound=10,
        above=lambda: extra_memory(ours("zero_one", 10, few)),
    )


def ours(loss: str, n_classes: int, n_samples: int, **settings: object) -> Call:
    settings.update(n_classes=n_classes, n_samples=n_samples, rng=0, progress=False)
    return partial(itv.estimate, loss, **settings)


def _estimate(loss: str, n_classes: int, quick: bool) -> Case:
    # The slower contenders get fewer instances, though enough to make their set-up negligible.
    n = 2_000 if quick else {3: 600_000, 10: 240_000, 100: 24_000}[n_classes]
    if loss.startswith("pairwise") and n_classes == 100:
        n //= 2

    def reference() -> Call:
        return partial(itv.reference.estimate, loss, n_classes=n_classes, n_samples=n // 4, rng=0)

    def numpy() -> Call:
        return partial(tuned.estimate, loss, n_classes, n)

    options = {"answer": summary.figures}
    return Case(
        f"estimate/{loss}/K={n_classes}",
        f"estimate for {loss} at K = {n_classes} with the default samplers, in float64: sampling, "
        "both relative errors, their moments, violations, the histogram and the worst instance.",
        [
            *ours_at_every_level(partial(ours, loss, n_classes), 4 * n, **options),
            Contender(NUMPY, numpy, role="baseline", items=n, **options),
            Contender(REFERENCE, reference, role="baseline", items=n // 4, **options),
            *peers(
                "estimate",
                lambda: (loss, n_classes, n),
                numba_module="with_numba_montecarlo",
                items=n,
                **options,
            ),
        ],
        [
            Target(NUMPY, must=12 if n_classes == 10 else 10, aim=20, halved=True),
            AHEAD_OF_PEERS,
            *([SECOND_THREAD_PAYS] if n_classes == 10 else []),
        ],
        items=4 * n,
        unit="instance",
        agree=summary.agree,
    )
