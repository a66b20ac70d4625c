"""Learning from constraints."""

from collections.abc import Iterator
from functools import partial

import itvcore as itv
from benches.cases import _data
from benches.cases._contenders import AHEAD_OF_PEERS, as_numpy, copy_floor, peers
from benches.harness import NUMPY, REFERENCE, Case, Contender, Target, ours_at_every_level
from benches.harness.case import Call
from benches.tuned import learning as tuned

WRAPPER, AUTOGRAD = "itvcore.torch, autograd", "torch eager, autograd"


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, n_classes in ((1_000_000, 10), (4_096, 1_000)):
        yield _libra(f"libra/{n_rows}x{n_classes}", n_rows // 100 if quick else n_rows, n_classes)


def _libra(name: str, n_rows: int, n_classes: int) -> Case:
    batch, few = partial(_data.batch, n_rows, n_classes), n_rows // 8

    def ours(n_rows: int) -> Call:
        return _data.writing_out(partial(itv.learn.loss_and_grad, loss="libra"), n_classes, n_rows)

    def reference() -> Call:
        return partial(itv.reference.loss_and_grad, *_data.batch(few, n_classes), loss="libra")

    def wrapper() -> Call:
        from benches.peers import with_torch

        loss = partial(itv.torch.partial_label_loss, loss="libra", reduction="none")
        return with_torch.forward_and_backward(loss, *batch())

    def autograd() -> Call:
        from benches.peers import with_torch

        return with_torch.forward_and_backward(with_torch.plain_libra, *batch())

    return Case(
        name,
        f"Libra's value and gradient for {n_rows:,} × {n_classes:,} float32 scores, the gradient "
        "into an existing array. A boolean mask allows half the labels at random.",
        [
            *ours_at_every_level(ours, n_rows),
            Contender(WRAPPER, wrapper, needs=("torch",), answer=as_numpy),
            Contender(
                NUMPY, partial(_data.writing_out, tuned.libra, n_classes, n_rows), role="baseline"
            ),
            Contender(REFERENCE, reference, role="baseline", items=few),
            *peers("libra", batch),
            Contender(AUTOGRAD, autograd, role="peer", needs=("torch",), answer=as_numpy),
            copy_floor(batch),
        ],
        [
            Target(NUMPY, must=7, aim=10, halved=True),
            AHEAD_OF_PEERS,
            Target(AUTOGRAD, must=1, subject=WRAPPER),
        ],
        items=n_rows,
        unit="row",
        bytes_moved=n_rows * (n_classes * (4 + 1 + 4) + 4),
    )
