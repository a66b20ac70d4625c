"""Evaluating losses."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import itvcore as itv
from itvcore._bench.case import Call, Case
from itvcore._bench.cases import data
from itvcore._bench.cases.contenders import ours_and_numpy, peers
from itvcore._bench.tuned import losses as tuned

SHAPES = (1_000_000, 10), (64, data.VOCABULARY)


def cases(quick: bool) -> Iterator[Case]:
    for case in (_loss_values, _relative_error):
        for n_rows, n_classes in SHAPES:
            yield case(f"{n_rows}x{n_classes}", data.fewer(n_rows, quick), n_classes)


def on(arrays: Callable[..., Any], n_classes: int, function: Call, n_rows: int) -> Call:
    return partial(function, *arrays(n_rows, n_classes))


def _loss_values(size: str, n_rows: int, n_classes: int) -> Case:
    functions = itv.loss_values, tuned.loss_values, itv.reference.loss_values
    arrays = partial(data.labelled, n_rows, n_classes)
    return Case(
        f"loss_values/{size}",
        f"Cross-entropy at the true labels of {n_rows:,} × {n_classes:,} float32 scores, half of "
        "them allowed. Tuned numpy and the peers compute in float32.",
        [
            *ours_and_numpy(partial(on, data.labelled, n_classes), functions, n_rows),
            *peers("loss_values", arrays, only=["JAX", "torch eager"]),
        ],
        items=n_rows,
        unit="row",
    )


def _relative_error(size: str, n_rows: int, n_classes: int) -> Case:
    functions = itv.relative_error, tuned.relative_error, itv.reference.relative_error
    setup = partial(on, data.with_probs, n_classes)
    return Case(
        f"relative_error/{size}",
        f"Both relative errors of cross-entropy for {n_rows:,} × {n_classes:,} float32 scores and "
        "probabilities, half of them allowed, in float64.",
        ours_and_numpy(setup, functions, n_rows, answer=lambda r: (r.unconstrained, r.constrained)),
        items=n_rows,
        unit="row",
    )
