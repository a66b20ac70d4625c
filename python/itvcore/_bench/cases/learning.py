"""Training under a mask, and learning from constraints."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import itvcore as itv
from itvcore._bench.case import NUMPY, Call, Case, Contender, ours_at_every_level
from itvcore._bench.cases import data
from itvcore._bench.cases.contenders import copy_floor, ours_and_numpy, peer, peers
from itvcore._bench.tuned import learning as tuned


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, n_classes in ((1_000_000, 10), (4_096, 1_000)):
        yield _libra(f"libra/{n_rows}x{n_classes}", data.fewer(n_rows, quick), n_classes)
    for n_rows, n_classes in ((1_000_000, 10), (4_096, 1_000), (64, data.VOCABULARY)):
        yield _cross_entropy(f"{n_rows}x{n_classes}", data.fewer(n_rows, quick), n_classes)


def on_labelled(n_classes: int, function: Callable[..., Any], n_rows: int) -> Call:
    scores, labels, allowed = data.labelled(n_rows, n_classes)
    return partial(function, scores, labels, allowed, out=scores.copy())


def _cross_entropy(size: str, n_rows: int, n_classes: int) -> Case:
    setup = partial(on_labelled, n_classes)
    return Case(
        f"loss_and_grad/{size}",
        f"Cross-entropy's value and gradient for {n_rows:,} × {n_classes:,} float32 scores, the "
        "gradient into an existing array. A boolean mask allows half the labels at random.",
        [
            *ours_at_every_level(partial(setup, itv.loss_and_grad), n_rows),
            Contender(NUMPY, partial(setup, tuned.cross_entropy, n_rows), role="baseline"),
            copy_floor(partial(data.batch, n_rows, n_classes)),
        ],
        items=n_rows,
        unit="row",
        bytes_moved=n_rows * (n_classes * (4 + 1 + 4) + 8 + 4),
    )


def _libra(name: str, n_rows: int, n_classes: int) -> Case:
    batch = partial(data.batch, n_rows, n_classes)
    ours, reference = (partial(m.loss_and_grad, loss="libra") for m in (itv.learn, itv.reference))
    return Case(
        name,
        f"Libra's value and gradient for {n_rows:,} × {n_classes:,} float32 scores, the gradient "
        "into an existing array. A boolean mask allows half the labels at random.",
        [
            *ours_and_numpy(
                partial(data.on_batch, n_classes), (ours, tuned.libra, reference), n_rows
            ),
            peer("itvcore.torch, autograd", "with_torch.our_libra", batch, "torch", role="ours"),
            *peers("libra", batch),
            peer("torch eager, autograd", "with_torch.autograd_libra", batch, "torch"),
            copy_floor(batch),
        ],
        items=n_rows,
        unit="row",
        bytes_moved=n_rows * (n_classes * (4 + 1 + 4) + 4),
    )
