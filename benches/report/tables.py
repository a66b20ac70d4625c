"""The report's tables, as rows of text, for the terminal, Markdown and HTML alike."""

import statistics
from collections import Counter
from typing import NamedTuple

from benches.harness.case import OURS
from benches.harness.measure import Record


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    n_left: int = 1
    """How many columns hold words, not numbers."""


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def timed(case: Record) -> dict[str, Record]:
    return {c["name"]: c for c in case["contenders"] if c["status"] == "ok"}


def summary(report: Record) -> str:
    verdicts = Counter(t["verdict"] for case in report["cases"] for t in case["targets"])
    verdicts.update(size["verdict"] for size in report["sizes"])
    met = verdicts["met"] + verdicts["aim met"]
    text = (
        f"Targets: {met} met ({verdicts['aim met']} at their aim), "
        f"{verdicts['missed']} missed, {verdicts['not measured']} not measured. "
        f"Lost: {sum(bool(case['lost_to']) for case in report['cases'])}. "
        f"Failed: {len(failures(report))}."
    )
    warning = " This was a smoke test on little work: its figures mean nothing."
    return text + warning if report["quick"] else text


def failures(report: Record) -> list[list[str]]:
    return [row for row in absences(report).rows if row[0] == "failed"]


def overview(report: Record) -> list[Table]:
    """The tables that judge the run. Those without rows are kept, to say so."""
    parts = (targets, losses, floors, sizes, slow_paths, absences, machine)
    return [part(report) for part in parts]


def targets(report: Record) -> Table:
    rows = []
    for case in report["cases"]:
        for t in case["targets"]:
            rival = t["against"]
            if t["fastest_peer"] and t["ratio"]:
                rival += " (fastest peer)"
            comparison = f"{'time over' if t['within'] else 'speed over'} {rival}"
            if t["subject"] != OURS:
                comparison = f"{t['subject']}: {comparison}"
            sign = "≤" if t["within"] else "≥"
            goals = [f"{sign} {figure(goal)}" if goal else "" for goal in (t["must"], t["aim"])]
            verdict = t["verdict"] + (f" ({t['note']})" if t["note"] else "")
            ratio = f"{figure(t['ratio'])}×" if t["ratio"] else ""
            rows.append([case["name"], comparison, verdict, ratio, *goals])
    return Table("Targets", ["case", "ratio", "verdict", "measured", "must", "aim"], rows, 3)


def losses(report: Record) -> Table:
    rows = [
        [case["name"], winner["name"], f"{figure(winner['ratio'])}×"]
        for case in report["cases"]
        for winner in case["lost_to"]
    ]
    return Table("Cases that itvcore loses", ["case", "to", "by"], rows, 2)


def floors(report: Record) -> Table:
    rows = []
    for case in report["cases"]:
        contenders = timed(case)
        floor = [c["seconds_per_item"] for c in contenders.values() if c["role"] == "floor"]
        if floor and OURS in contenders and case["bytes_moved"]:
            costs = contenders[OURS]["seconds_per_item"], min(floor)
            rates = [figure(case["bytes_moved"] / case["items"] / cost / 1e9) for cost in costs]
            rows.append([case["name"], *rates, f"{figure(costs[0] / costs[1])}×"])
    header = ["case", "itvcore, GB/s", "floor, GB/s", "time over the floor"]
    return Table("Distance from the memory floor", header, rows)


def sizes(report: Record) -> Table:
    rows = []
    for size in report["sizes"]:
        if size["status"] == "ok":
            value, unit = f"{figure(size['value'])} {size['unit']}", size["unit"]
            bound = "" if size["bound"] is None else f"≤ {figure(size['bound'])} {unit}"
            if "above" in size:
                bound += f" above {figure(size['above'])} {unit}"
            rows.append([size["name"], size["work"], size["verdict"] or "", value, bound])
    return Table("Memory and sizes", ["case", "what", "verdict", "measured", "bound"], rows, 3)


def slow_paths(report: Record) -> Table:
    rows = [
        [case["name"], n["name"], n["explanation"] or "unexplained", f"{figure(n['ratio'])}×"]
        for case in report["cases"]
        for n in case["neighbours"] or ()
        if n["flagged"]
    ]
    return Table("Slow beside their neighbours", ["survey", "entry", "why", "cost"], rows, 3)


def absences(report: Record) -> Table:
    entries = [(c, case["name"]) for case in report["cases"] for c in case["contenders"]]
    entries += [({**size, "name": OURS}, size["name"]) for size in report["sizes"]]
    places: dict[tuple[str, str, str], list[str]] = {}
    for entry, place in entries:
        if entry["status"] != "ok":
            places.setdefault((entry["status"], entry["name"], entry["reason"]), []).append(place)
    rows = [["failed", "the run", "", problem] for problem in report["problems"]]
    for (status, name, reason), where in sorted(places.items()):
        others = f" and {len(where) - 1} more" if len(where) > 1 else ""
        rows.append([status, name, where[0] + others, reason])
    return Table("Failed and skipped", ["status", "who", "where", "reason"], rows, 4)


def machine(report: Record) -> Table:
    m = report["machine"]
    cores = f", on {m['physical_cores']} physical core(s)" if m["pinned_to"] else ", not pinned"
    rows = [
        ["CPU", m["cpu"]],
        ["SIMD level", m["simd"]],
        ["threads", f"{m['threads']}{cores}"],
        ["system", m["system"]],
        [
            "load at the start",
            "unknown" if m["load_at_start"] is None else figure(m["load_at_start"]),
        ],
        ["versions", ", ".join(f"{name} {version}" for name, version in m["versions"].items())],
        ["run", f"{report['date']}, for {duration(report['seconds'])}"],
    ]
    return Table("Machine", ["what", "value"], rows, 2)


def details(case: Record) -> Table:
    """Every contender of one case, with the spread of its timings."""
    contenders = timed(case)
    ratios = {n["name"]: n["ratio"] for n in case["neighbours"] or ()}
    ours = contenders.get(OURS)
    rows = []
    for name, c in contenders.items():
        seconds = c["seconds"]
        columns = {
            "contender" if ours else case["grows"] or "entry": name,
            f"per {case['unit']}": duration(c["seconds_per_item"]),
            "fastest": duration(min(seconds) / c["items"]),
            "slowest": duration(max(seconds) / c["items"]),
            "timings": str(len(seconds)),
        }
        if case["unit"] != "call":
            columns["one call"] = duration(statistics.median(seconds))
        if ours:
            columns["over itvcore"] = f"{figure(c['seconds_per_item'] / ours['seconds_per_item'])}×"
        if ratios:
            columns["over neighbours"] = f"{figure(ratios[name])}×"
        if case["grows"]:
            columns["extra memory"] = f"{c['extra_mb']:.1f} MB" if "extra_mb" in c else ""
        rows.append(columns)
    return Table(case["name"], list(rows[0]) if rows else [], [list(row.values()) for row in rows])
