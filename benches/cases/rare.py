"""Rare violation rates, by splitting."""

from collections.abc import Iterator
from functools import partial

import itvcore as itv
from itvcore._bench.case import OURS, OURS_ALONE, Call, Case, Contender


def ours(loss: str, n_classes: int) -> Call:
    def measure() -> float:
        result = itv.estimate_rare(loss, n_classes=n_classes, rng=0, progress=False)
        assert result.reached_target, "the error is above 10%"
        return result.violation_rate

    return measure


def _identical(expected: float, got: float) -> None:
    assert got == expected, "the rates differ"


def cases(quick: bool) -> Iterator[Case]:
    n_classes = 5 if quick else 20
    for loss in ("pairwise:hinge", "sparsemax"):
        setup = partial(ours, loss, n_classes)
        yield Case(
            f"estimate_rare/{loss}",
            f"The violation rate of {loss} at K = {n_classes}, to a standard error of 10%.",
            [Contender(OURS, setup), Contender(OURS_ALONE, setup, threads=1)],
            agree=_identical,
            long_runs=3,
        )
