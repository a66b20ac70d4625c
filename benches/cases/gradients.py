"""The time of each kind of loss with its gradient, beside cross-entropy's."""

from collections.abc import Iterator
from functools import partial

import itvcore as itv
from itvcore._bench.case import Case, Contender
from itvcore._bench.cases import data
from itvcore._bench.cases.learning import on_labelled

LOSSES = (
    *("cross_entropy", "focal", "focal(0.5)", "label_smoothing", "masked_label_smoothing"),
    *("poly1", "generalized_cross_entropy", "brier", "sparsemax", "one_vs_rest:logistic"),
    *("margin:hinge", "softmax:-(1 - q)**2 * log(q)"),
)


def cases(quick: bool) -> Iterator[Case]:
    for full, k in ((1_000_000, 10), (4_096, 1_000), (64, data.VOCABULARY)):
        n = data.fewer(full, quick)
        yield Case(
            f"gradients/{full}x{k}",
            f"loss_and_grad for each loss on {n:,} × {k:,} float32 scores, half of them allowed.",
            [
                Contender(loss, partial(on_labelled, k, partial(itv.loss_and_grad, loss=loss), n))
                for loss in LOSSES
            ],
            items=n,
            unit="row",
            agree=None,
        )
