"""The report's tables."""

import statistics

from itvcore._bench.case import NUMPY, OTHER_RELEASE, OURS, OURS_ALONE, REFERENCE, Record
from itvcore._bench.machine import BUSY
from itvcore._output.outline import Table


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


def best_peer(contenders: dict[str, Record]) -> Record | None:
    """Of those that ran. `who_ran` says whether that was all of them."""
    peers = (c for c in contenders.values() if c["role"] == "peer")
    return min(peers, key=lambda c: c["seconds_per_item"], default=None)


def who_ran(case: Record) -> str:
    ran = [c["status"] == "ok" for c in case["contenders"] if c["role"] == "peer"]
    return f"{sum(ran)} of {len(ran)}" if ran else ""


def _ratio(slower: Record | None, faster: Record) -> str:
    return f"{figure(slower['seconds_per_item'] / faster['seconds_per_item'])}×" if slower else ""


def _time(contender: Record | None) -> str:
    return duration(contender["seconds_per_item"]) if contender else ""


def busy_notice(report: Record) -> str:
    """Empty unless other work took the CPUs during a case."""
    busy = [case for case in report["cases"] if case.get("cpu_taken", 0) > BUSY]
    if not busy:
        return ""
    names = ", ".join(case["name"] for case in busy[:3]) + (", …" if busy[3:] else "")
    return (
        f"The machine was busy during {len(busy)} of {len(report['cases'])} cases ({names}): other "
        f"work took up to {max(case['cpu_taken'] for case in busy):.0%} of the CPUs. Their ratios "
        "can be wrong many times over, so run them again on an idle machine before you quote them."
    )


def summary(report: Record) -> str:
    lost = {row[0] for row in losses(report).rows}
    text = f"Cases: {len(report['cases'])}. Lost: {len(lost)}. Failed: {len(failures(report))}."
    if any(row[0] == "skipped" for row in absences(report).rows):
        text += " Some contenders were skipped, and may be faster than those that ran."
    warning = " This was a quick run on little work, so its figures are rough."
    return text + warning if report["quick"] else text


def failures(report: Record) -> list[object]:
    return [row for row in absences(report).rows if row[0] == "failed"]


def overview(report: Record) -> dict[str, Table]:
    """The tables that have rows, by their titles."""
    parts = {
        "Our time, and the others' as multiples of it": speeds,
        "Machine": machine,
        "Other times": other_times,
        "Against the other release": releases,
        "Cases that itvcore loses": losses,
        "Distance from the memory floor": floors,
        "Memory and sizes": sizes,
        "Failed and skipped": absences,
    }
    return {title: table for title, part in parts.items() if (table := part(report)).rows}


def speeds(report: Record) -> Table:
    rows = []
    for case in report["cases"]:
        found = timed(case)
        if ours := found.get(OURS):
            peer = best_peer(found)
            times = _time(ours), _time(found.get(OURS_ALONE))
            ratios = (_ratio(c, ours) for c in (found.get(NUMPY), found.get(REFERENCE), peer))
            who = peer["name"] if peer else "", who_ran(case)
            rows.append([case["name"], case["unit"], *times, *ratios, *who])
    peers = "best peer that ran", "which is", "peers that ran"
    return Table(["case", "per", OURS, "on 1 thread", NUMPY, "reference", *peers], rows, 2)


def other_times(report: Record) -> Table:
    """What `speeds` has no column for, but for the surveys and the lower SIMD levels."""
    shown = (OURS, OURS_ALONE, NUMPY, REFERENCE, f"{OURS}, avx2", f"{OURS}, baseline")
    rows = [
        [case["name"], name, case["unit"], _time(c)]
        for case in report["cases"]
        if not case["name"].startswith(("survey/", "scaling/"))
        for name, c in timed(case).items()
        if c["role"] in ("ours", "baseline") and name not in shown and OTHER_RELEASE not in name
    ]
    return Table(["case", "what", "per", "time"], rows, 3)


def releases(report: Record) -> Table:
    rows = [
        [case["name"], name, _time(c), _time(other), _ratio(other, c)]
        for case in report["cases"]
        for name, c in timed(case).items()
        if (other := timed(case).get(name + OTHER_RELEASE))
    ]
    return Table(["case", "what", "this", "other", "gain"], rows, 2)


def losses(report: Record) -> Table:
    rows = [
        [case["name"], name, _ratio(ours, c)]
        for case in report["cases"]
        if (ours := timed(case).get(OURS))
        for name, c in timed(case).items()
        if c["role"] in ("peer", "baseline") and c["seconds_per_item"] < ours["seconds_per_item"]
    ]
    return Table(["case", "to", "by"], rows, 2)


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
    return Table(header, rows)


def sizes(report: Record) -> Table:
    rows = [
        [size["name"], size["work"], f"{figure(size['value'])} {size['unit']}"]
        for size in report["sizes"]
        if size["status"] == "ok"
    ]
    return Table(["case", "what", "measured"], rows, 2)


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
    return Table(["status", "who", "where", "reason"], rows, 4)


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
    return Table(["what", "value"], rows, 2)


def details(case: Record) -> Table:
    """Every contender of one case, with the spread of its timings."""
    contenders = timed(case)
    ours = contenders.get(OURS)
    rows = []
    for name, c in contenders.items():
        seconds = c["seconds"]
        columns = {
            "contender": name,
            f"per {case['unit']}": duration(c["seconds_per_item"]),
            "fastest": duration(min(seconds) / c["items"]),
            "slowest": duration(max(seconds) / c["items"]),
            "timings": str(len(seconds)),
        }
        if case["unit"] != "call":
            columns["one call"] = duration(statistics.median(seconds))
        if ours:
            columns["over itvcore"] = _ratio(c, ours)
        rows.append(columns)
    return Table(list(rows[0]) if rows else [], [list(row.values()) for row in rows])
