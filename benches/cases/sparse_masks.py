"""Sparse masks: candidates against numpy's gather, seen items against no mask, and memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import itvcore as itv
from benches.memory import Size, extra_memory
from itvcore._bench.case import NUMPY, OURS, Case, Contender
from itvcore._bench.cases import data

N_LISTED = 100
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "predict": itv.predict,
    "top_k": partial(itv.top_k, k=10),
    "sample": partial(itv.sample, rng=0),
    "entropy": itv.entropy,
    "loss_values": lambda scores, allowed: itv.loss_values(scores, 0, allowed),
}

ours = partial(Contender, needs=("scipy",), threads=1)


def cases(quick: bool) -> Iterator[Case | Size]:
    shape = n_rows, n_items = (4, 10**4) if quick else (128, 10**6)
    yield Case(
        "sparse/top 10 of 100",
        f"The top 10 of {N_LISTED} candidates among {n_items:,} items, for {n_rows} rows of "
        "float32, on one thread. itvcore checks a CSR matrix at each call, unless `allow` has.",
        [
            ours(OURS, partial(_call, "top_k", shape, _matrix)),
            ours("itvcore, unsorted indices", partial(_call, "top_k", shape, _unsorted_matrix)),
            ours("itvcore, after allow", partial(_call, "top_k", shape, _allow)),
            Contender(NUMPY, partial(_numpy_top_10, shape), role="baseline"),
        ],
        items=n_rows,
        unit="row",
    )
    few_rows = (min(n_rows, 16), n_items)
    for name in FUNCTIONS:
        yield Case(
            f"sparse/forbid/{name}",
            f"{name} with {N_LISTED} of {n_items:,} items forbidden, which should cost at most 10% "
            f"more than no mask. {few_rows[0]} rows of float32, on one thread.",
            [
                ours(OURS, partial(_call, name, few_rows, _forbid)),
                ours("itvcore, no mask", partial(_call, name, few_rows, lambda _: None)),
            ],
            items=few_rows[0],
            unit="row",
            agree=None,
        )
    # As bits, the mask would take 256 MB, and one row of scores 64 MB.
    wide = (n_rows, 10**4 if quick else 2**24)
    yield Size(
        "memory/sparse/allow",
        f"{', '.join(FUNCTIONS)} of {N_LISTED} candidates among {wide[1]:,}, for {n_rows} rows",
        partial(_memory, wide, _matrix),
        bound=5,
    )
    tall = (8 * n_rows, n_items)
    yield Size(
        "memory/sparse/forbid",
        f"the same with {N_LISTED} of {n_items:,} forbidden, for {tall[0]:,} rows",
        partial(_memory, tall, _forbid),
        bound=50,
    )


def _listed(shape: tuple[int, int]) -> np.ndarray:
    rng = np.random.default_rng(1)
    return np.array([rng.choice(shape[1], N_LISTED, replace=False) for _ in range(shape[0])])


def _unsorted_matrix(shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    labels = _listed(shape).ravel()
    return csr_array((np.ones(labels.size), labels, N_LISTED * np.arange(shape[0] + 1)), shape)


def _matrix(shape: tuple[int, int]) -> Any:
    return _unsorted_matrix(shape).sorted_indices()


def _allow(shape: tuple[int, int]) -> Any:
    return itv.allow(_matrix(shape), shape[1])


def _forbid(shape: tuple[int, int]) -> Any:
    return itv.forbid(_matrix(shape), shape[1])


def _call(name: str, shape: tuple[int, int], make_mask: Callable[..., Any]) -> Callable[[], Any]:
    return partial(FUNCTIONS[name], data.scores(*shape), make_mask(shape))


def _numpy_top_10(shape: tuple[int, int]) -> Callable[[], np.ndarray]:
    scores, candidates = data.scores(*shape), np.sort(_listed(shape))

    def top_10() -> np.ndarray:
        costs = -np.take_along_axis(scores, candidates, axis=1)
        best = np.argpartition(costs, 9, axis=1)[:, :10]
        order = np.argsort(np.take_along_axis(costs, best, axis=1), axis=1)
        return np.take_along_axis(candidates, np.take_along_axis(best, order, axis=1), axis=1)

    return top_10


def _memory(shape: tuple[int, int], make_mask: Callable[..., Any]) -> float:
    scores, allowed = np.broadcast_to(np.zeros(shape[1], np.float32), shape), make_mask(shape)
    return extra_memory(lambda: [function(scores, allowed) for function in FUNCTIONS.values()])
