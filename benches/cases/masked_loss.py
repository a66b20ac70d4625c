"""Training in torch under a mask: cross-entropy, forward and backward."""

import math
from collections.abc import Iterator
from functools import partial

import itvcore as itv
from itvcore._bench.case import OURS, THREADS, Call, Case, Contender
from itvcore._bench.cases import data
from itvcore._bench.cases.contenders import as_numpy

SHAPES = ((1_000_000, 10), (4_096, 1_000), (64, data.VOCABULARY))


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, n_classes in SHAPES:
        yield _case(f"masked_loss/{n_rows}x{n_classes}", data.fewer(n_rows, quick), n_classes)


def _case(name: str, n_rows: int, n_classes: int) -> Case:
    def contender(name: str, loss, role: str = "peer", compiles: bool = False) -> Contender:
        setup = partial(_forward_and_backward, loss, compiles, n_rows, n_classes)
        options = {"role": role, "needs": ("torch",), "compiles": compiles}
        return Contender(name, setup, answer=partial(_answer, n_rows), **options)

    return Case(
        name,
        f"The mean cross-entropy of {n_rows:,} × {n_classes:,} float32 logits, and its gradient "
        "by autograd. A boolean mask allows half the labels at random. torch checks no row.",
        [
            contender(OURS, lambda *inputs: itv.torch.masked_loss(*inputs), "ours"),
            contender("torch eager, masked_fill", _masked_fill),
            contender("torch eager", _additive),
            contender("torch compiled, masked_fill", _masked_fill, compiles=True),
            contender("torch compiled", _by_hand, compiles=True),
        ],
        items=n_rows,
        unit="row",
        bytes_moved=n_rows * (n_classes * (4 + 1 + 4) + 8),
    )


def _answer(n_rows: int, result):
    """The gradient of the sum, as that of the mean would be within any tolerance."""
    value, grads = as_numpy(result)
    return value, grads * n_rows


def _forward_and_backward(loss, compiles: bool, n_rows: int, n_classes: int) -> Call:
    import torch

    from itvcore._bench.peers.with_torch import compiled_if

    torch.set_num_threads(THREADS)
    logits, labels, allowed = map(torch.from_numpy, data.labelled(n_rows, n_classes))
    # Compiled code vectorises a mask of bytes, and not one of booleans.
    mask = allowed.view(torch.uint8) if loss in (_additive, _by_hand) else allowed
    logits, loss = logits.requires_grad_(), compiled_if(compiles, loss)

    def call():
        value = loss(logits, labels, mask)
        return value.detach(), *torch.autograd.grad(value, logits)

    return call


def _masked_fill(logits, labels, allowed):
    """What people write."""
    from torch.nn.functional import cross_entropy

    return cross_entropy(logits.masked_fill(~allowed, -math.inf), labels)


def _additive(logits, labels, allowed):
    """Masks by arithmetic, as `masked_fill` branches on every label, forward and backward."""
    from torch.nn.functional import cross_entropy

    return cross_entropy(allowed.float().sub_(1).mul_(1e30).add_(logits), labels)


def _by_hand(logits, labels, allowed):
    """Picks the label by a comparison, whose backward pass fuses where a scatter would not."""
    import torch

    masked = logits + (allowed.float() - 1) * 1e30
    is_label = torch.arange(logits.shape[1], dtype=torch.int32) == labels.int()[:, None]
    return (masked.logsumexp(1) - logits.where(is_label, 0).sum(1)).mean()
