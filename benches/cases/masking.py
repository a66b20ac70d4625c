"""Masking."""

from collections.abc import Iterator

import numpy as np

import itvcore as itv
from benches.cases import _data
from benches.harness import OURS, Case, Contender, Size, Target, extra_memory


def cases(quick: bool) -> Iterator[Case | Size]:
    yield _one_row()
    n_rows = 1_000 if quick else 1_000_000

    def memory() -> float:
        scores, allowed = _data.scores(n_rows, 10), _data.allowed(n_rows, 10)
        return extra_memory(lambda: itv.log_softmax(scores, allowed, out=scores))

    yield Size("memory/log_softmax", "log_softmax in place, beyond its inputs", memory, bound=50)


def _one_row() -> Case:
    def ours():
        scores, allowed = _data.scores(1, 10)[0], _data.allowed(1, 10)[0]
        return lambda: itv.predict(scores, allowed)

    def plain():
        scores, allowed = _data.scores(1, 10)[0], _data.allowed(1, 10)[0]
        return lambda: np.where(allowed, scores, -np.inf).argmax()

    return Case(
        "predict/1x10",
        "predict on one row of 10 float32 scores: the cost of a call.",
        [Contender(OURS, ours), Contender("np.where and argmax", plain, role="baseline")],
        [Target("np.where and argmax", must=3, within=True)],
    )
