"""The losses that people train with, against cross-entropy and against tuned numpy."""

from collections.abc import Iterator
from functools import partial

from benches import tuned_losses
from itvcore._bench import totals
from itvcore._bench.case import NUMPY, OURS, OURS_ALONE, Case, Contender
from itvcore._bench.cases.montecarlo import ours
from itvcore._bench.tuned import montecarlo as tuned

LOSSES = (
    *("cross_entropy", "label_smoothing", "brier", "generalized_cross_entropy"),
    *("one_hot:logistic", "one_hot:squared_hinge", "sparsemax", "entmax", "entmax(1.25)"),
    *("focal", "focal(0.5)", "poly1", "softmax:-(1 - q)**2 * log(q)", "misclassification"),
)


def cases(quick: bool) -> Iterator[Case]:
    n_scores = 20_000 if quick else 600_000
    for k in (10, 1000):
        n = n_scores // k
        yield Case(
            f"losses/K={k}",
            f"estimate for each loss at K = {k} with the default samplers, on one thread.",
            [Contender(loss, partial(ours, loss, k, n), threads=1) for loss in LOSSES],
            items=n,
            unit="instance",
            agree=None,
        )
    for loss in tuned_losses.LOSSES:
        yield _against_numpy(loss, n_scores // 10)


def _against_numpy(loss: str, n: int) -> Case:
    setup, options = partial(ours, loss, 10, 4 * n), {"answer": totals.figures}
    numpy = partial(partial, tuned.estimate, tuned_losses.LOSSES[loss], 10, n)
    return Case(
        f"estimate/{loss}/K=10",
        f"estimate for {loss} at K = 10 with the default samplers. numpy uses the same method.",
        [
            Contender(OURS, setup, **options),
            Contender(OURS_ALONE, setup, threads=1, **options),
            Contender(NUMPY, numpy, role="baseline", items=n, **options),
        ],
        items=4 * n,
        unit="instance",
        agree=totals.agree,
    )
