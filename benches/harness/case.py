"""How a benchmark is described: its work, its contenders and its targets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

THREADS = 2

OURS = "itvcore"
OURS_ALONE = "itvcore, 1 thread"
NUMPY = "tuned numpy"
REFERENCE = "itvcore.reference"
PEERS = "the fastest peer"

Call = Callable[[], Any]
Role = Literal["ours", "baseline", "peer", "floor"]


class Skip(Exception):
    """Raise this, with the reason, where a contender or a size lacks something that it needs."""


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
    items: float | None = None
    """The items that one call handles, if not the case's number. Times compare per item."""
    answer: Callable[[Any], Any] = lambda result: result
    """Turns the call's result into what `Case.agree` takes, which must pickle. Not timed."""
    threads: int = THREADS
    """What `itvcore.set_num_threads` is given."""
    simd: str | None = None
    """A lower SIMD level, for which it runs in a process of its own."""


@dataclass(frozen=True)
class Target:
    """`subject` is `must` times as fast as `against`; or, if `within`, at most so much slower."""

    against: str | tuple[str, ...]
    """A contender; or the fastest of several; or `PEERS`."""
    must: float
    aim: float | None = None
    _: KW_ONLY
    subject: str = OURS
    within: bool = False
    halved: bool = False
    """Whether `must` and `aim` are for AVX-512, and halved on narrower vectors."""
    two_cores: bool = False
    """Whether it applies only on two physical cores."""


@dataclass(frozen=True)
class Neighbours:
    """Flags the contenders that cost, per item, over `factor` times the median of the others."""

    factor: float = 3.0
    adjacent: bool = False
    """Compare each with the cheaper of the one before and the one after, instead."""
    explained: Mapping[str, str] = field(default_factory=dict)
    """Reasons, by a regular expression for the names of the contenders that they excuse."""


def close(expected: Any, got: Any, *, rtol: float = 1e-5, atol: float = 1e-5) -> None:
    """Compare arrays, or tuples of them. Who is given less work answers for the first rows."""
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
    targets: Sequence[Target] = ()
    _: KW_ONLY
    items: float = 1
    unit: str = "call"
    agree: Callable[[Any, Any], None] | None = close
    """Raises unless (expected, got) agree. None where the contenders do different work."""
    long_runs: int | None = None
    """For long calls: run each just so often, with no warm-up. The first run is also checked."""
    bytes_moved: float | None = None
    """The bytes that a call must read and write, for the bandwidth."""
    neighbours: Neighbours | None = None
    grows: str | None = None
    """What grows from one contender to the next. Their peak memory is then measured too."""


@dataclass(frozen=True)
class Size:
    """A quantity other than time, such as peak memory, measured in a fresh process."""

    name: str
    work: str
    measure: Callable[[], float]
    bound: float | None = None
    _: KW_ONLY
    unit: str = "MB"
    above: Callable[[], float] | None = None
    """Measured in another fresh process. The bound is then on the excess over it."""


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
    return [
        Contender(OURS, whole, **options),
        Contender(OURS_ALONE, whole, threads=1, **options),
        Contender("itvcore, avx2", whole, simd="avx2", **options),
        Contender(
            "itvcore, baseline",
            partial(setup, few),
            simd="baseline",
            items=few * per_row,
            **options,
        ),
    ]
