"""A whole run, from the modules of cases to the report's data."""

import contextlib
import datetime
import re
import time
from collections.abc import Callable, Iterable

from benches.harness import machine
from benches.harness.case import Size
from benches.harness.discovery import heading, load
from benches.harness.measure import Record, applicable, measure_case, measure_size
from benches.harness.processes import Workers
from benches.harness.verdicts import judge_case, judge_size

FORMAT = 1


def run(
    modules: Iterable[str],
    *,
    quick: bool = False,
    only: str = "",
    contenders: str = "",
    announce: Callable[[str], None] = lambda name: None,
) -> Record:
    """Measure the cases and contenders whose names match the two regular expressions.

    After Ctrl-C, it returns what it has.
    """
    start = time.monotonic()
    report = {
        "format": FORMAT,
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "quick": quick,
        "machine": machine.describe(),
        "cases": [],
        "sizes": [],
        "problems": [],
    }
    with contextlib.closing(Workers()) as workers:
        try:
            for module in modules:
                _run_module(module, only, contenders, announce, workers, report)
        except KeyboardInterrupt:
            report["problems"].append("The run was interrupted, so cases are missing.")
    return {**report, "seconds": time.monotonic() - start}


def _run_module(
    module: str,
    only: str,
    contenders: str,
    announce: Callable[[str], None],
    workers: Workers,
    report: Record,
) -> None:
    quick = report["quick"]
    try:
        cases = [case for name, case in load(module, quick).items() if re.search(only, name)]
    except Exception as error:
        report["problems"].append(f"{module} could not be loaded: {type(error).__name__}: {error}")
        return
    for case in cases:
        announce(case.name)
        start = time.monotonic()
        if isinstance(case, Size):
            kind, record = "sizes", judge_size(measure_size(module, quick, case))
        else:
            chosen = [c for c in applicable(case.contenders) if re.search(contenders, c.name)]
            measured = measure_case(module, quick, case, chosen, workers)
            kind, record = "cases", judge_case(case, measured, report["machine"])
        report[kind].append({**record, "area": heading(module), "took": time.monotonic() - start})
