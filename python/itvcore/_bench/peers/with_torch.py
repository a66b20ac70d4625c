"""torch, eager and compiled.

Masks are uint8, which compiled code vectorises. Eager code works in chunks that stay in the cache,
and masks by arithmetic, as `where` and `masked_fill_` branch on every label.
"""

import math
import os
import shutil
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from numpy import ndarray
from torch import Tensor

import itvcore as itv
from itvcore._bench.case import THREADS, Call, Skip
from itvcore._bench.peers import formulas
from itvcore._bench.totals import N_BINS, Totals
from itvcore._bench.tuned.masking import LIMITS_OF_BYTE

torch.set_num_threads(THREADS)

VALUES_PER_CHUNK = 200_000


def _require_compiler() -> None:
    if not any(map(shutil.which, (os.environ.get("CXX", "g++"), "clang++", "cl"))):
        raise Skip("torch.compile needs a C++ compiler")


def compiled_if(compiled: bool, function: Callable[..., Any]) -> Callable[..., Any]:
    if not compiled:
        return function
    _require_compiler()
    torch.compiler.reset()  # Or a few shapes would use up the limit on recompiling.
    return torch.compile(function, dynamic=False, fullgraph=True, options={"compile_threads": 1})


def estimate(loss: str, n_classes: int, n_samples: int, compiled: bool = False) -> Call:
    n = formulas.chunk_size(n_classes, n_samples, VALUES_PER_CHUNK)
    errors, shape = formulas.LOSSES[loss], (n_classes, n)
    if compiled and loss == "pairwise:sigmoid" and n_classes > formulas.MOST_UNROLLED:
        errors = _pairwise_sigmoid
    uniform, normal, first = (torch.empty(s, dtype=torch.float64) for s in (shape, shape, n))
    coins = torch.empty(shape, dtype=torch.uint8)

    def reduce(uniform: Tensor, normal: Tensor, coins: Tensor, first: Tensor) -> tuple[Tensor, ...]:
        drawn = formulas.instances(torch, -torch.log(1 - uniform), normal, coins, first)
        return formulas.totals(torch, *errors(torch, *drawn))

    step = compiled_if(compiled, reduce)

    def run() -> Totals:
        totals, rng = Totals(), torch.Generator().manual_seed(0)
        for _ in range(n_samples // n):
            # Drawn outside the graph, as a compiled `rand` has only single precision.
            gap, *sums = step(
                uniform.uniform_(generator=rng),
                normal.normal_(generator=rng),
                coins.random_(2, generator=rng),
                first.uniform_(generator=rng),
            )
            bins = (gap.view(torch.int64) >> 52) & (N_BINS - 1)
            sums += [torch.bincount(bins, minlength=N_BINS), *gap.max(0)]
            totals.add(n, *sums)
        return totals

    return run


def _pairwise_sigmoid(xp: Any, h: Any, p: Any, log_p: Any, allowed: Any) -> tuple[Any, Any]:
    """Each pair twice, in one expression that compiles to a loop."""
    e = xp.exp(h - h.amax(0))
    terms = xp.clip(p[:, None] - p, min=0) * e / (e[:, None] + e)
    return terms.sum(1).sum(0), ((terms * allowed).sum(1) * allowed).sum(0)


def _by_chunks(work: Callable[[Tensor, Tensor], object], z: Tensor, a: Tensor, out: Tensor) -> Call:
    """`work` gets the masked scores of each chunk of rows, and its part of `out`."""
    step = max(VALUES_PER_CHUNK // z.shape[1], THREADS)
    chunks = list(zip(z.split(step), a.view(torch.uint8).split(step), out.split(step), strict=True))

    def call() -> Tensor:
        for z, a, part in chunks:
            limits = a.float().sub_(0.5).mul_(math.inf)
            work(torch.minimum(z, limits, out=limits), part)
        return out

    return call


def predict(scores: ndarray, allowed: ndarray) -> Call:
    z, a, labels = torch.from_numpy(scores), torch.from_numpy(allowed), torch.empty(len(scores))
    return _by_chunks(lambda masked, part: torch.argmax(masked, 1, out=part), z, a, labels.long())


def loss_values(scores: ndarray, labels: ndarray, allowed: ndarray) -> Call:
    def evaluate(masked: Tensor, part: Tensor) -> None:
        own = y.narrow(0, int(part.storage_offset()), len(part))
        torch.neg(masked.log_softmax(1).gather(1, own)[:, 0], out=part)

    z, y, a = map(torch.from_numpy, (scores, labels[:, None], allowed))
    return _by_chunks(evaluate, z, a, torch.empty(len(z)))


def sample(scores: ndarray, allowed: ndarray, top_p: float = 1) -> Call:
    """`top_p` sorts each row, as transformers does. `multinomial` is slower than a search."""
    rng = torch.Generator().manual_seed(0)

    def draw(masked: Tensor, labels: Tensor) -> None:
        if top_p < 1:
            masked, order = masked.sort(1, descending=True)
        sums = masked.softmax(1).cumsum_(1)
        totals = sums[:, -1:]
        if top_p < 1:
            totals = sums.gather(1, torch.searchsorted(sums, top_p * totals))
        drawn = torch.searchsorted(sums, totals * (1 - torch.rand(totals.shape, generator=rng)))
        labels.copy_((order.gather(1, drawn) if top_p < 1 else drawn)[:, 0])

    z, a = torch.from_numpy(scores), torch.from_numpy(allowed)
    return _by_chunks(draw, z, a, torch.empty(len(z), dtype=torch.long))


def log_softmax(scores: ndarray, allowed: ndarray, compiled: bool = False) -> Call:
    z, a = torch.from_numpy(scores), torch.from_numpy(allowed).view(torch.uint8)
    out = torch.empty_like(z)
    if not compiled:
        return _by_chunks(lambda masked, part: torch.log_softmax(masked, 1, out=part), z, a, out)

    def fused(z: Tensor, a: Tensor, out: Tensor) -> Tensor:
        # Comparing the bytes themselves compiles to code several times slower.
        return out.copy_(torch.where(a.float() > 0, z, -math.inf).log_softmax(1))

    return partial(compiled_if(True, fused), z, a, out)


def libra(scores: ndarray, allowed: ndarray, compiled: bool = False) -> Call:
    """The gradient in closed form."""
    z, a = torch.from_numpy(scores), torch.from_numpy(allowed).view(torch.uint8)
    values, out = torch.empty(len(z)), torch.empty_like(z)

    def write(z: Tensor, a: Tensor, values: Tensor, out: Tensor) -> None:
        for target, result in zip((values, out), formulas.libra(torch, z, a.float()), strict=True):
            target.copy_(result)

    step = compiled_if(compiled, write)
    rows = len(z) if compiled else max(2 * VALUES_PER_CHUNK // z.shape[1], 1)
    chunks = list(zip(*(tensor.split(rows) for tensor in (z, a, values, out)), strict=True))

    def call() -> tuple[Tensor, Tensor]:
        for chunk in chunks:
            step(*chunk)
        return values, out

    return call


def our_libra(scores: ndarray, allowed: ndarray) -> Call:
    loss = partial(itv.torch.partial_label_loss, loss="libra", reduction="none")
    return _forward_and_backward(loss, scores, allowed)


def autograd_libra(scores: ndarray, allowed: ndarray) -> Call:
    return _forward_and_backward(_plain_libra, scores, allowed)


def _plain_libra(z: Tensor, allowed: Tensor) -> Tensor:
    a = allowed.view(torch.uint8).float()
    count = a.sum(1)
    values = torch.add(z, a, alpha=-1e30).logsumexp(1) - (z * a).sum(1) / count
    return values * (count < z.shape[1])


def _forward_and_backward(loss: Callable[..., Tensor], scores: ndarray, allowed: ndarray) -> Call:
    z, a = torch.from_numpy(scores).requires_grad_(), torch.from_numpy(allowed)

    def call() -> tuple[Tensor, ...]:
        values = loss(z, a)
        return values.detach(), *torch.autograd.grad(values.sum(), z)

    return call


def mask_in_place(scores: ndarray, words: ndarray, compiled: bool = False) -> Call:
    def apply(z: Tensor, w: Tensor) -> None:
        bits = w[:, :, None] & (1 << torch.arange(32, dtype=w.dtype))
        z.view(bits.shape).masked_fill_(bits == 0, -math.inf)

    limits_of_byte = torch.from_numpy(LIMITS_OF_BYTE)

    def look_up(z: Tensor, w: Tensor) -> None:
        for part, mask_bytes in zip(
            z.split(THREADS), w.view(torch.uint8).split(THREADS), strict=True
        ):
            part.clamp_(max=torch.embedding(limits_of_byte, mask_bytes.int()).view(part.shape))

    return _applying(compiled_if(True, apply) if compiled else look_up, scores, words)


def xgrammar_mask(scores: ndarray, words: ndarray) -> Call:
    from xgrammar import apply_token_bitmask_inplace

    return _applying(apply_token_bitmask_inplace, scores, words)


def llguidance_mask(scores: ndarray, words: ndarray) -> Call:
    """Its torch version is compiled, and so faster than its numpy one."""
    from llguidance.torch import apply_token_bitmask_inplace

    _require_compiler()
    return _applying(apply_token_bitmask_inplace, scores, words)


def _applying(apply: Callable[[Tensor, Tensor], None], scores: ndarray, words: ndarray) -> Call:
    z, w = torch.from_numpy(scores), torch.from_numpy(words)

    def call() -> Tensor:
        apply(z, w)
        return z

    return call
