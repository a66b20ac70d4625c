"""The contenders that several areas share. Peers are imported only when they are set up."""

import pkgutil
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from itvcore._bench.case import NUMPY, REFERENCE, THREADS, Call, Contender, ours_at_every_level


def as_numpy(result: Any) -> Any:
    """A peer's arrays, copied: some are overwritten by the next call."""
    if isinstance(result, tuple):
        return tuple(map(as_numpy, result))
    return np.asarray(result).copy()


def ours_and_numpy(
    setup: Callable[[Any, int], Call], functions: tuple[Any, Any, Any], n_rows: int, **options: Any
) -> list[Contender]:
    """itvcore, tuned numpy and the reference, each from `setup(function, n_rows)`."""
    (ours, tuned, reference), few = functions, max(n_rows // 8, 1)
    fused = options.pop("fused", True)
    baseline: Callable[..., Contender] = partial(Contender, role="baseline", **options)
    return [
        *ours_at_every_level(partial(setup, ours), n_rows, fused=fused, **options),
        baseline(NUMPY, partial(setup, tuned, n_rows)),
        baseline(REFERENCE, partial(setup, reference, few), items=few),
    ]


def peer(
    name: str, maker: str, arguments: Callable[[], tuple[Any, ...]], *needs: str, **options: Any
) -> Contender:
    """`maker` names a function in `peers`, such as "with_jax.libra", which returns the call."""

    def setup() -> Call:
        call: Call = pkgutil.resolve_name(f"itvcore._bench.peers.{maker}")(*arguments())
        return call

    return Contender(name, setup, needs=needs, **{"role": "peer", "answer": as_numpy, **options})


def peers(
    function: str,
    arguments: Callable[[], tuple[Any, ...]],
    *,
    only: Container[str] | None = None,
    numba_module: str = "with_numba",
    **options: Any,
) -> list[Contender]:
    """numba, JAX and torch, each through its function of this name."""
    compiled: Callable[..., Contender] = partial(peer, compiles=True, **options)
    torch = f"with_torch.{function}"
    every = [
        compiled("numba", f"{numba_module}.{function}", arguments, "numba"),
        compiled("JAX", f"with_jax.{function}", arguments, "jax"),
        peer("torch eager", torch, arguments, "torch", **options),
        compiled("torch compiled", torch, lambda: (*arguments(), True), "torch"),
    ]
    return [contender for contender in every if only is None or contender.name in only]


def on_two_threads(work: Callable[..., Any], *arrays: np.ndarray) -> Iterator[Call]:
    """Give each thread its share of the arrays' rows. numpy's loops release the GIL."""
    own, *others = zip(*(np.array_split(array, THREADS) for array in arrays), strict=True)

    def call() -> None:
        running = [pool.submit(work, *share) for share in others]
        work(*own)
        for task in running:
            task.result()

    with ThreadPoolExecutor(THREADS - 1) as pool:
        yield call


def copy_floor(arguments: Callable[[], tuple[np.ndarray, np.ndarray]]) -> Contender:
    """Read the scores and the mask and write an output, with no arithmetic."""

    def move(scores: np.ndarray, allowed: np.ndarray, out: np.ndarray) -> None:
        np.copyto(out, scores)
        allowed.view(np.uint8).max(initial=0)

    def setup() -> Iterator[Call]:
        scores, allowed = arguments()
        return on_two_threads(move, scores, allowed, np.empty_like(scores))

    return Contender("floor: read and copy", setup, role="floor")
