"""Checking and timing each case's contenders in turn. The results are plain data, fit for JSON."""

import collections
import contextlib
import dataclasses
import datetime
import functools
import importlib
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import itvcore as itv
from itvcore._bench import machine, worker
from itvcore._bench.case import OTHER_RELEASE, Case, Contender, Failure, Record, Skip, load
from itvcore._bench.processes import Workers

FORMAT = 1
ROUNDS = 9
# A slow contender stops at this many rounds, once its timings have taken so many seconds.
FEWEST_ROUNDS, ALLOWANCE = 3, 0.5
# A quick call is repeated for this many seconds to make one timing.
SHORTEST_TIMING = 0.02
_CASE_FACTS = "name", "work", "items", "unit", "bytes_moved"


class WrongAnswer(Exception):
    """A contender's answer differs from the first one's."""


def run(
    modules: Iterable[str],
    quick: bool,
    only: str = "",
    contenders: str = "",
    against: str | None = None,
    compile_until: float = math.inf,
) -> Record:
    """Measure the cases and contenders whose names match the two regular expressions.

    `against` is the folder of another release. Peers that compile are skipped from `compile_until`
    seconds on. After Ctrl-C, this returns what it has.
    """
    start = time.monotonic()
    report: Record = {
        "format": FORMAT,
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "quick": quick,
        "machine": machine.describe(),
        "cases": [],
        "sizes": [],
        "problems": [],
    }
    with Workers() as workers:
        try:
            for module in modules:
                area = str(importlib.import_module(module).__doc__).splitlines()[0].rstrip(".")
                for name, case in load(module, quick).items():
                    if isinstance(case, Case) and re.search(only, name):
                        print(name, file=sys.stderr, flush=True)
                        chosen = _chosen(case, contenders, against)
                        late = start + compile_until
                        found = _measure(module, quick, case, chosen, workers, late)
                        workers.run_on_all(worker.end_case)
                        facts = {key: getattr(case, key) for key in _CASE_FACTS}
                        report["cases"].append({**facts, **found, "area": area})
        except KeyboardInterrupt:
            workers.run_on_all(worker.end_case)
            report["problems"].append("The run was interrupted, so cases are missing.")
    return {**report, "seconds": time.monotonic() - start}


def _chosen(case: Case, pattern: str, against: str | None) -> list[Contender]:
    levels = (None, *machine.LOWER_LEVELS.get(itv.simd_level(), ()))
    chosen = [c for c in case.contenders if c.simd in levels and re.search(pattern, c.name)]
    repeated = [c for c in chosen if against and c.role == "ours" and not c.simd]
    return chosen + [dataclasses.replace(c, release=against) for c in repeated]


def _measure(
    module: str, quick: bool, case: Case, contenders: list[Contender], workers: Workers, late: float
) -> Record:
    """The contenders' records, and how busy the machine was. From `late` on, nothing compiles."""
    records: list[Record] = []
    expected: tuple[str, object] | None = None
    for c in contenders:
        name = c.name + OTHER_RELEASE if c.release else c.name
        record: Record = {"name": name, "role": c.role, "items": c.items or case.items}
        records.append(record)
        with _noting(record, c):
            c.require_packages()
            if c.compiles and time.monotonic() > late:
                raise Skip("no time to compile it: choose fewer cases with --only, without --quick")
            checked = bool(case.agree) and c.role != "floor"
            arguments = module, quick, case.name, c.name, checked
            seconds, answer = workers.of(c).run(worker.first_call, *arguments)
            if checked:
                expected = expected or (c.name, answer)
                _compare(case, expected, answer)
            record["seconds"] = [seconds] if case.long_runs else []
    taken = [machine.share_taken()]
    entries = collections.deque(zip(contenders, records, strict=True))
    for _ in range(case.long_runs - 1 if case.long_runs else 1 if quick else ROUNDS):
        for c, record in entries:
            if record["status"] == "ok":
                with _noting(record, c):
                    timer = functools.partial(workers.of(c).run, worker.seconds_per_call, c.name)
                    record["seconds"] += [timer()] if case.long_runs else _time(timer, record)
        # Each round starts with another contender, so that drift favours none.
        entries.rotate(-1)
        taken += [] if quick else [machine.share_taken()]
    for record in records:
        if record["status"] == "ok":
            record["seconds_per_item"] = statistics.median(record["seconds"]) / record["items"]
    return {"contenders": records, "cpu_taken": statistics.mean(taken)}


def _compare(case: Case, expected: tuple[str, object], answer: object) -> None:
    assert case.agree
    try:
        case.agree(expected[1], answer)
    except Exception as error:
        raise WrongAnswer(f"its answer differs from {expected[0]}'s: {error}") from None


def _time(timer: Callable[..., float], record: Record) -> list[float]:
    """One more timing, or none if the contender has had its allowance."""
    timings = record["seconds"]
    if len(timings) >= FEWEST_ROUNDS and sum(timings) > ALLOWANCE:
        return []
    guess = min(timings) if timings else timer()
    if guess < SHORTEST_TIMING:
        return [timer(math.ceil(SHORTEST_TIMING / max(guess, 1e-7)))]
    return [timer() if timings else guess]


@contextlib.contextmanager
def _noting(record: Record, contender: Contender) -> Iterator[None]:
    """Write success, a skip or a failure into the record, and carry on."""
    try:
        yield
        record["status"] = "ok"
    except (Skip, Failure, WrongAnswer) as error:
        # Another release may well lack the feature.
        is_absent = isinstance(error, (Skip, Failure) if contender.release else Skip)
        record["status"] = "skipped" if is_absent else "failed"
        record["reason"] = " ".join(str(error).split())[:400]
