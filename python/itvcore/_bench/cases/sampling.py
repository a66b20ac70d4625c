"""Sampling."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import itvcore as itv
from itvcore._bench.case import Call, Case
from itvcore._bench.cases import data
from itvcore._bench.cases.contenders import ours_and_numpy, peer
from itvcore._bench.totals import SIGMAS
from itvcore._bench.tuned import masking as tuned


def cases(quick: bool) -> Iterator[Case]:
    for shape in ((1_000_000, 10), (64, data.VOCABULARY)):
        yield _sample(f"sample/{shape[0]}x{shape[1]}", data.fewer(shape[0], quick), shape[1], 3)
    # With top_p=0.9, a peaked row keeps about a hundred labels, and a flat one most of them.
    for rows, spread in (("peaked", 5), ("flat", 0.5)):
        name = f"top_p/64x{data.VOCABULARY}/{rows}"
        yield _sample(name, data.fewer(64, quick), data.VOCABULARY, spread, top_p=0.9)


def _sample(name: str, n_rows: int, n_classes: int, spread: float, **filters: Any) -> Case:
    few = max(n_rows // 8, 1)

    def batch(n_rows: int = n_rows) -> tuple[np.ndarray, np.ndarray]:
        return data.scores(n_rows, n_classes, spread), data.allowed(n_rows, n_classes)

    def setup(sample: Any, n_rows: int) -> Call:
        return partial(sample, *batch(n_rows), rng=0, **filters)

    def drawn_scores(labels: Any) -> np.ndarray:
        (scores, allowed), at = batch(len(labels)), (np.arange(len(labels)), np.asarray(labels))
        return np.where(allowed[at], scores[at], np.nan)

    def agree(expected: np.ndarray, got: np.ndarray) -> None:
        """Contenders have other random numbers, so only their mean scores can agree."""
        difference = (got - expected[: len(got)]).mean()
        assert not np.isnan(difference), "a forbidden label was drawn"
        assert abs(difference) < SIGMAS * spread / math.sqrt(len(got)), "the mean score differs"

    def for_torch() -> tuple[Any, ...]:
        return *batch(few), *filters.values()

    functions = itv.sample, tuned.sample, itv.reference.sample
    settings = "".join(f", {key}={value}" for key, value in filters.items())
    return Case(
        name,
        f"sample from {n_rows:,} × {n_classes:,} float32 scores with a standard deviation of "
        f"{spread}{settings}. A boolean mask allows half the labels at random.",
        [
            *ours_and_numpy(setup, functions, n_rows, answer=drawn_scores),
            peer(
                "torch eager",
                "with_torch.sample",
                for_torch,
                "torch",
                items=few,
                answer=drawn_scores,
            ),
        ],
        items=n_rows,
        unit="row",
        agree=agree,
    )
