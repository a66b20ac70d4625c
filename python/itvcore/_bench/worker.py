"""What runs in a contender's process. Cases hold closures, so they are sent by name."""

import contextlib
import time
import timeit
from collections.abc import Iterator
from typing import Any

import itvcore as itv
from itvcore._bench.case import Call, Contender, load

_calls: dict[str, tuple[Contender, Call]] = {}
_clean_up = contextlib.ExitStack()


@contextlib.contextmanager
def prepared(contender: Contender) -> Iterator[Call]:
    """The call to time, for as long as what it needs is set up."""
    contender.require_packages()
    itv.set_num_threads(contender.threads)
    if isinstance(made := contender.setup(), Iterator):
        yield from made
    else:
        yield made


def first_call(module: str, quick: bool, case: str, name: str, checked: bool) -> tuple[float, Any]:
    """Sets a contender up and calls it. Returns the seconds, and its answer if that is checked."""
    (contender,) = (c for c in load(module, quick)[case].contenders if c.name == name)
    if contender.simd not in (None, itv.simd_level()):
        raise RuntimeError(f"asked for {contender.simd}, but got {itv.simd_level()}")
    call = _clean_up.enter_context(prepared(contender))
    _calls[name] = contender, call
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    _let_threads_rest(contender)
    return seconds, contender.answer(result) if checked else None


def seconds_per_call(name: str, loops: int = 1) -> float:
    contender, call = _calls[name]
    itv.set_num_threads(contender.threads)
    if loops > 1:  # The last contender had the caches, and this one's threads are asleep.
        call()
    seconds = timeit.timeit(call, number=loops)
    _let_threads_rest(contender)
    return seconds / loops


def end_case() -> None:
    _calls.clear()
    _clean_up.close()


def _let_threads_rest(contender: Contender) -> None:
    """Wait while a peer's idle threads still spin, which would slow the next contender."""
    for _ in range(50 if contender.needs else 0):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return
