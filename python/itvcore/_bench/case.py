"""How a benchmark is described: its work and its contenders."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np

THREADS = 2

OURS = "itvcore"
OURS_ALONE = "itvcore, 1 thread"
NUMPY = "tuned numpy"
REFERENCE = "itvcore.reference"
OTHER_RELEASE = " (other release)"

Call = Callable[[], Any]
Record = dict[str, Any]
Role = Literal["ours", "baseline", "peer", "floor"]


class Skip(Exception):
    """Raise this, with the reason, where a contender lacks something that it needs."""


class Failure(Exception):
    """A contender raised, crashed or hung."""


@dataclass(frozen=True)
class Contender:
    """One way of doing a case's work."""

    name: str
    setup: Callable[[], Call | Iterator[Call]]
    """Makes the data and returns the call to time; or yields it, and cleans up afterwards."""
    _: KW_ONLY
    role: Role = "ours"
    """A baseline is numpy. A floor only moves the bytes, so its answer isn't checked."""
    needs: tuple[str, ...] = ()
    """Packages without which it is skipped. Each set of them gets a process of its own."""
    compiles: bool = False
    """Whether its first call takes seconds."""
    items: float | None = None
    """The items that one call handles, if not the case's number. Times compare per item."""
    answer: Callable[[Any], Any] = lambda result: result
    """Turns the call's result into what `Case.agree` takes, which must pickle. Not timed."""
    threads: int = THREADS
    """What `itvcore.set_num_threads` is given."""
    simd: str | None = None
    """A lower SIMD level, for which it runs in a process of its own."""
    release: str | None = None
    """The folder of another itvcore, which then runs it."""

    def require_packages(self) -> None:
        for package in self.needs:
            if importlib.util.find_spec(package) is None:
                raise Skip(f"{package} is not installed")


def close(expected: Any, got: Any, *, rtol: float = 1e-5, atol: float = 1e-5) -> None:
    """Compare arrays, or tuples of them. A slow contender runs on the first rows only."""
    if isinstance(expected, tuple):
        for pair in zip(expected, got, strict=True):
            close(*pair, rtol=rtol, atol=atol)
        return
    expected, got = np.atleast_1d(expected), np.atleast_1d(got)
    assert len(got), "the answer is empty"
    np.testing.assert_allclose(got, expected[: len(got)], rtol=rtol, atol=atol, equal_nan=False)


@dataclass(frozen=True)
class Case:
    """Work that several contenders are timed on. The first one's answer is the expected one."""

    name: str
    """Short and unique, such as "estimate/zero_one/K=10". `--only` searches it."""
    work: str
    contenders: Sequence[Contender]
    _: KW_ONLY
    items: float = 1
    unit: str = "call"
    agree: Callable[[Any, Any], None] | None = close
    """Raises unless (expected, got) agree. None where the contenders do different work."""
    long_runs: int | None = None
    """For long calls: run each just so often, with no warm-up. The first run is also checked."""
    bytes_moved: float | None = None
    """The bytes that a call must read and write, for the bandwidth."""


@cache
def load(module: str, quick: bool) -> dict[str, Any]:
    """What a module of cases yields, by name."""
    return {case.name: case for case in importlib.import_module(module).cases(quick)}


def ours_at_every_level(
    setup: Callable[[int], Call],
    items: int,
    *,
    per_row: int = 1,
    fused: bool = True,
    **options: Any,
) -> list[Contender]:
    """itvcore on two threads, on one, and at the lower SIMD levels.

    `setup` takes a number of rows, of which there are `items`, each worth `per_row` of the case's
    items. The baseline level emulates the fused multiply-add, so it gets fewer rows
    unless the work isn't `fused`.
    """
    whole, few = partial(setup, items), min(items, max(items // 16, 4)) if fused else items
    ours: Callable[..., Contender] = partial(Contender, **options)
    return [
        ours(OURS, whole),
        ours(OURS_ALONE, whole, threads=1),
        ours("itvcore, avx2", whole, simd="avx2"),
        ours("itvcore, baseline", partial(setup, few), simd="baseline", items=few * per_row),
    ]
