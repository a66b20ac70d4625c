"""Time as rows and K grow tenfold."""

from collections.abc import Callable, Iterator
from functools import partial

import itvcore as itv
from itvcore._bench.case import Call, Case, Contender
from itvcore._bench.cases import data, montecarlo


def cases(quick: bool) -> Iterator[Case]:
    steps = 2 if quick else 5
    rows, classes = [100 * 10**i for i in range(steps)], [10 * 10**i for i in range(steps)]
    works: dict[str, tuple[str, Callable[[int, int], Call]]] = {
        "estimate": ("estimate for cross_entropy", partial(montecarlo.ours, "cross_entropy")),
        "log_softmax": (
            "float32 log_softmax with out=",
            lambda k, n: data.on_batch(k, itv.log_softmax, n),
        ),
        "libra": (
            "float32 Libra with out=",
            lambda k, n: data.on_batch(k, itv.learn.loss_and_grad, n),
        ),
    }
    for name, (work, setup) in works.items():
        yield Case(
            f"scaling/{name}/rows",
            f"{work}, at K = 10.",
            [Contender(f"{n:,}", partial(setup, 10, n), items=n * 10) for n in rows],
            unit="score",
            agree=None,
        )
        yield Case(
            f"scaling/{name}/K",
            f"{work}, on 64 rows.",
            [Contender(f"{k:,}", partial(setup, k, 64), items=64 * k) for k in classes],
            unit="score",
            agree=None,
        )
