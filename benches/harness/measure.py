"""Checking and timing a case's contenders in turn. The results are plain data, fit for JSON."""

import contextlib
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import itvcore as itv
from benches.harness.case import Case, Contender, Size, Skip
from benches.harness.machine import LOWER_LEVELS
from benches.harness.processes import Failure, Worker, Workers

ROUNDS = 9
# Enough for a survey, and for a contender that has used up its allowance.
FEWEST_ROUNDS = 3
# Seconds of timings for a contender that a target names, for any other, and for all at the most.
ALLOWANCE_IF_NAMED, ALLOWANCE, LONGEST = 1.5, 0.4, 4.0
# A quick call is repeated for this many seconds to make one timing.
SHORTEST_TIMING = 0.02

Record = dict[str, Any]


def applicable(contenders: Sequence[Contender]) -> list[Contender]:
    """Leave out the SIMD levels that aren't below the one in use."""
    return [c for c in contenders if c.simd in (None, *LOWER_LEVELS.get(itv.simd_level(), ()))]


def measure_case(
    module: str, quick: bool, case: Case, contenders: Sequence[Contender], workers: Workers
) -> Record:
    records = {
        c.name: {"name": c.name, "role": c.role, "items": c.items or case.items, "status": "ok"}
        for c in contenders
    }
    try:
        first_seconds = _check(module, quick, case, contenders, workers, records)
        ready = [c for c in contenders if records[c.name]["status"] == "ok"]
        timings = _interleave(quick, case, ready, workers, records, first_seconds)
    finally:
        workers.release()
    for name, record in records.items():
        if record["status"] != "ok":
            continue
        record["seconds"] = timings[name]
        record["seconds_per_item"] = statistics.median(timings[name]) / record["items"]
        if case.grows:
            with contextlib.closing(Worker()) as worker, _noting(record):
                worker.ask("prepare", module, quick, case.name, name)
                with contextlib.suppress(Skip):
                    record["extra_mb"] = worker.ask("memory", name)
    described = {key: getattr(case, key) for key in ("name", "work", "items", "unit", "grows")}
    return {**described, "bytes_moved": case.bytes_moved, "contenders": list(records.values())}


def measure_size(module: str, quick: bool, size: Size) -> Record:
    record = {key: getattr(size, key) for key in ("name", "work", "unit", "bound")}
    record["status"] = "ok"
    with _noting(record):
        for key, attribute in (("value", "measure"), ("above", "above")):
            if getattr(size, attribute):
                with contextlib.closing(Worker()) as worker:
                    record[key] = worker.ask("size", module, quick, size.name, attribute)
    return record


def _check(
    module: str,
    quick: bool,
    case: Case,
    contenders: Sequence[Contender],
    workers: Workers,
    records: dict[str, Record],
) -> dict[str, float]:
    """Set each contender up, call it once, which compiles it, and compare its answer."""
    seconds, expected = {}, []
    for contender in contenders:
        with _noting(records[contender.name]):
            worker, checked = workers.of(contender), bool(case.agree) and contender.role != "floor"
            worker.ask("prepare", module, quick, case.name, contender.name)
            seconds[contender.name], answer = worker.ask("first_call", contender.name, checked)
            if checked and not expected:
                expected = [contender.name, answer]
            elif checked:
                try:
                    case.agree(expected[1], answer)
                except Exception as error:
                    raise Failure(f"its answer differs from {expected[0]}'s: {error}") from None
    return seconds


def _interleave(
    quick: bool,
    case: Case,
    contenders: list[Contender],
    workers: Workers,
    records: dict[str, Record],
    first_seconds: dict[str, float],
) -> dict[str, list[float]]:
    timings = {c.name: [first_seconds[c.name]] if case.long_runs else [] for c in contenders}
    if case.long_runs:
        rounds = case.long_runs - 1
    else:
        rounds = 1 if quick else FEWEST_ROUNDS if case.neighbours or case.grows else ROUNDS
    for turn in range(rounds):
        # Each round starts with another contender, so that drift favours none.
        start = turn % max(len(contenders), 1)
        for contender in contenders[start:] + contenders[:start]:
            name, so_far = contender.name, timings[contender.name]
            if records[name]["status"] != "ok" or _has_enough(case, name, so_far):
                continue
            with _noting(records[name]):
                worker = workers.of(contender)
                if case.long_runs:
                    so_far.append(worker.ask("time", name, 1, False))
                else:
                    so_far.append(_one_timing(worker, name, so_far))
    return timings


def _has_enough(case: Case, name: str, so_far: list[float]) -> bool:
    if case.long_runs:
        return False
    named = any(name in (target.subject, target.against) for target in case.targets)
    allowance = ALLOWANCE_IF_NAMED if named else ALLOWANCE
    return sum(so_far) > (allowance if len(so_far) >= FEWEST_ROUNDS else LONGEST)


def _one_timing(worker: Worker, name: str, so_far: list[float]) -> float:
    guess = min(so_far) if so_far else worker.ask("time", name, 1, False)
    if guess < SHORTEST_TIMING:
        return worker.ask("time", name, math.ceil(SHORTEST_TIMING / max(guess, 1e-7)), True)
    return worker.ask("time", name, 1, False) if so_far else guess


@contextlib.contextmanager
def _noting(record: Record) -> Iterator[None]:
    """Write a skip or a failure into the record, and carry on."""
    try:
        yield
    except (Skip, Failure) as error:
        record["status"] = "skipped" if isinstance(error, Skip) else "failed"
        record["reason"] = " ".join(str(error).split())[:400]
