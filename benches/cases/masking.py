"""Masking."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import itvcore as itv
from benches.cases import _data
from benches.cases._contenders import AHEAD_OF_PEERS, as_numpy, copy_floor, on_two_threads, peers
from benches.harness import (
    NUMPY,
    OURS,
    REFERENCE,
    Case,
    Contender,
    Target,
    close,
    ours_at_every_level,
)
from benches.harness.case import Call
from benches.tuned import masking as tuned

VOCABULARY = 128_256
REWRITE_FLOORS = ("floor: rewrite with numpy", "floor: rewrite with numba")
FUNCTIONS = {
    "mask": itv.mask,
    "softmax": itv.softmax,
    "log_softmax": itv.log_softmax,
    "entropy": itv.entropy,
    "log_prob_allowed": itv.log_prob_allowed,
    "predict": itv.predict,
    "top_k": partial(itv.top_k, k=5),
    "sample": partial(itv.sample, rng=0),
}


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, n_classes, must, aim in (
        (1_000_000, 10, 8, 12),
        (4_096, 1_000, 8, 12),
        (64, VOCABULARY, 6, 10),
    ):
        target = Target(NUMPY, must, aim, halved=True)
        name = f"log_softmax/{n_rows}x{n_classes}"
        yield _log_softmax(name, max(n_rows // 100, 4) if quick else n_rows, n_classes, target)
    # A grammar mostly allows very few tokens, or nearly all, and some peers' time depends on it.
    for percent in (50, 1, 99):
        yield _bitmask(4 if quick else 64, percent)
    yield _one_row()


def _log_softmax(name: str, n_rows: int, n_classes: int, target: Target) -> Case:
    batch, few = partial(_data.batch, n_rows, n_classes), max(n_rows // 8, 1)
    return Case(
        name,
        f"Masked log_softmax of {n_rows:,} × {n_classes:,} float32 scores into an existing array. "
        "A boolean mask allows half the labels at random.",
        [
            *ours_at_every_level(partial(_data.writing_out, itv.log_softmax, n_classes), n_rows),
            Contender(
                NUMPY,
                partial(_data.writing_out, tuned.log_softmax, n_classes, n_rows),
                role="baseline",
            ),
            Contender(
                REFERENCE,
                lambda: partial(itv.reference.log_softmax, *_data.batch(few, n_classes)),
                role="baseline",
                items=few,
            ),
            *peers("log_softmax", batch),
            copy_floor(batch),
        ],
        [target, AHEAD_OF_PEERS],
        items=n_rows,
        unit="row",
        # A peer's float32 sum of K terms is off by about the root of K roundings.
        agree=partial(close, atol=max(1e-5, 2**-23 * n_classes**0.5)),
        bytes_moved=n_rows * n_classes * (4 + 1 + 4),
    )


def _bitmask(n_rows: int, percent: int) -> Case:
    def batch(n_rows: int = n_rows) -> tuple[np.ndarray, np.ndarray]:
        allowed = np.random.default_rng(1).random((n_rows, VOCABULARY), np.float32) < percent / 100
        words = np.packbits(allowed, axis=1, bitorder="little").view(np.int32)
        return _data.scores(n_rows, VOCABULARY), words

    def ours(n_rows: int) -> Call:
        scores, words = batch(n_rows)
        return partial(itv.mask, scores, itv.Bitmask(words, VOCABULARY), out=scores)

    def reference() -> Call:
        scores, words = batch(few)
        return partial(itv.reference.mask, scores, itv.Bitmask(words, VOCABULARY))

    def xgrammar() -> Call:
        from xgrammar import apply_token_bitmask_inplace

        from benches.peers import with_torch

        return with_torch.applying(apply_token_bitmask_inplace, *batch())

    def llguidance() -> Call:
        # Its torch version is compiled, and so faster than its numpy one.
        from llguidance.torch import apply_token_bitmask_inplace

        from benches.peers import with_torch

        with_torch.require_compiler()
        return with_torch.applying(apply_token_bitmask_inplace, *batch())

    def numpy_floor() -> Iterator[Call]:
        return on_two_threads(lambda scores: np.negative(scores, out=scores), batch()[0])

    def numba_floor() -> Call:
        from benches.peers import with_numba

        return with_numba.rewrite(batch()[0])

    few = max(n_rows // 8, 1)
    return Case(
        f"bitmask/64x{VOCABULARY}/{percent}% allowed",
        f"mask in place on {n_rows} × {VOCABULARY:,} float32 scores, with a Bitmask that allows "
        f"{percent}% of the labels at random.",
        [
            *ours_at_every_level(ours, n_rows, fused=False),
            Contender(NUMPY, lambda: partial(tuned.mask_in_place, *batch()), role="baseline"),
            Contender(REFERENCE, reference, role="baseline", items=few),
            *peers("mask_in_place", batch),
            *(
                Contender(name, setup, role="peer", needs=("torch", name), answer=as_numpy)
                for name, setup in (("xgrammar", xgrammar), ("llguidance", llguidance))
            ),
            Contender(REWRITE_FLOORS[0], numpy_floor, role="floor"),
            Contender(REWRITE_FLOORS[1], numba_floor, role="floor", needs=("numba",)),
        ],
        [Target(REWRITE_FLOORS, must=1.25, aim=1.1, within=True), AHEAD_OF_PEERS],
        items=n_rows,
        unit="row",
        agree=partial(close, rtol=0, atol=0),
        bytes_moved=n_rows * VOCABULARY * (4 + 4),
    )


def _one_row() -> Case:
    def ours() -> Call:
        (scores,), (allowed,) = _data.batch(1, 10)
        return lambda: itv.predict(scores, allowed)

    def plain() -> Call:
        (scores,), (allowed,) = _data.batch(1, 10)
        return lambda: np.where(allowed, scores, -np.inf).argmax()

    return Case(
        "predict/1x10",
        "predict on one row of 10 float32 scores: the cost of a call.",
        [Contender(OURS, ours), Contender("np.where and argmax", plain, role="baseline")],
        [Target("np.where and argmax", must=3, within=True)],
    )
