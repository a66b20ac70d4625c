"""Masking."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import itvcore as itv
from itvcore._bench.case import NUMPY, OURS, Call, Case, Contender, close
from itvcore._bench.cases import data
from itvcore._bench.cases.contenders import copy_floor, on_two_threads, ours_and_numpy, peer, peers
from itvcore._bench.cases.data import VOCABULARY
from itvcore._bench.tuned import masking as tuned


def cases(quick: bool) -> Iterator[Case]:
    shapes = (1_000_000, 10), (4_096, 1_000), (64, VOCABULARY)
    for n_rows, n_classes in shapes:
        yield _log_softmax(
            f"log_softmax/{n_rows}x{n_classes}", data.fewer(n_rows, quick), n_classes
        )
    for n_rows, n_classes in shapes[::2]:
        yield _predict(f"predict/{n_rows}x{n_classes}", data.fewer(n_rows, quick), n_classes)
    yield _one_row()
    yield bitmask(50, quick)


def _predict(name: str, n_rows: int, n_classes: int) -> Case:
    functions = itv.predict, tuned.predict, itv.reference.predict
    return Case(
        name,
        f"predict on {n_rows:,} × {n_classes:,} float32 scores. A boolean mask allows half the "
        "labels at random.",
        [
            *ours_and_numpy(partial(data.on_batch, n_classes), functions, n_rows, fused=False),
            *peers("predict", partial(data.batch, n_rows, n_classes), only=["JAX", "torch eager"]),
        ],
        items=n_rows,
        unit="row",
        agree=partial(close, rtol=0, atol=0),
    )


def _log_softmax(name: str, n_rows: int, n_classes: int) -> Case:
    batch = partial(data.batch, n_rows, n_classes)
    functions = itv.log_softmax, tuned.log_softmax, itv.reference.log_softmax
    return Case(
        name,
        f"Masked log_softmax of {n_rows:,} × {n_classes:,} float32 scores into an existing array. "
        "A boolean mask allows half the labels at random.",
        [
            *ours_and_numpy(partial(data.on_batch, n_classes), functions, n_rows),
            *peers("log_softmax", batch),
            copy_floor(batch),
        ],
        items=n_rows,
        unit="row",
        # A peer's float32 sum of K terms is off by about the root of K roundings.
        agree=partial(close, atol=max(1e-5, 2**-23 * n_classes**0.5)),
        bytes_moved=n_rows * n_classes * (4 + 1 + 4),
    )


def bitmask(percent: int, quick: bool) -> Case:
    n_rows = data.fewer(64, quick)

    def batch(n_rows: int = n_rows) -> tuple[np.ndarray, np.ndarray]:
        allowed = np.random.default_rng(1).random((n_rows, VOCABULARY), np.float32) < percent / 100
        words = np.packbits(allowed, axis=1, bitorder="little").view(np.int32)
        return data.scores(n_rows, VOCABULARY), words

    def ours(scores: np.ndarray, words: np.ndarray) -> object:
        return itv.mask(scores, itv.Bitmask(words, VOCABULARY), out=scores)

    def reference(scores: np.ndarray, words: np.ndarray) -> object:
        return itv.reference.mask(scores, itv.Bitmask(words, VOCABULARY))

    def numpy_floor() -> Iterator[Call]:
        return on_two_threads(lambda scores: np.negative(scores, out=scores), batch()[0])

    functions = ours, tuned.mask_in_place, reference
    compiled = partial(peer, compiles=True)
    return Case(
        f"bitmask/64x{VOCABULARY}/{percent}% allowed",
        f"mask in place on {n_rows} × {VOCABULARY:,} float32 scores, with a Bitmask that allows "
        f"{percent}% of the labels at random.",
        [
            *ours_and_numpy(lambda f, n: partial(f, *batch(n)), functions, n_rows, fused=False),
            *peers("mask_in_place", batch),
            peer("xgrammar", "with_torch.xgrammar_mask", batch, "torch", "xgrammar"),
            compiled("llguidance", "with_torch.llguidance_mask", batch, "torch", "llguidance"),
            Contender("floor: rewrite with numpy", numpy_floor, role="floor"),
            compiled(
                "floor: rewrite with numba", "with_numba.rewrite", batch, "numba", role="floor"
            ),
        ],
        items=n_rows,
        unit="row",
        agree=partial(close, rtol=0, atol=0),
        bytes_moved=n_rows * VOCABULARY * (4 + 4),
    )


def _one_row() -> Case:
    (scores,), (allowed,) = data.batch(1, 10)

    def plain() -> object:
        return np.where(allowed, scores, -np.inf).argmax()

    return Case(
        "predict/1x10",
        "predict on one row of 10 float32 scores: the cost of a call. numpy is where and argmax.",
        [
            Contender(OURS, lambda: lambda: itv.predict(scores, allowed)),
            Contender(NUMPY, lambda: plain, role="baseline"),
        ],
    )
