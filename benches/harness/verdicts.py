"""What the timings mean: targets met and missed, cases lost, and slow paths."""

import re
import statistics

from benches.harness.case import OURS, PEERS, Case, Neighbours, Target
from benches.harness.measure import Record


def judge_case(case: Case, record: Record, machine: Record) -> Record:
    """The record of a case, with its verdicts."""
    timed = {c["name"]: c for c in record["contenders"] if c["status"] == "ok"}
    return {
        **record,
        "targets": [_judge(target, timed, machine) for target in case.targets],
        "lost_to": _lost_to(timed),
        "neighbours": _compare(case.neighbours, timed) if case.neighbours else None,
    }


def judge_size(record: Record) -> Record:
    if record["bound"] is None:
        return {**record, "verdict": None}
    if record["status"] != "ok":
        return {**record, "verdict": "not measured"}
    met = record["value"] - record.get("above", 0) <= record["bound"]
    return {**record, "verdict": "met" if met else "missed"}


def rivals(target: Target, roles: dict[str, str]) -> list[str]:
    """Those of the contenders, given with their roles, that a target compares with."""
    if target.against == PEERS:
        return [name for name, role in roles.items() if role == "peer"]
    names = [target.against] if isinstance(target.against, str) else target.against
    return [name for name in names if name in roles]


def _judge(target: Target, timed: dict[str, Record], machine: Record) -> Record:
    scale = 0.5 if target.halved and machine["simd"] != "avx512" else 1.0
    must, aim = target.must * scale, target.aim and target.aim * scale
    cost = {name: c["seconds_per_item"] for name, c in timed.items()}
    candidates = rivals(target, {name: c["role"] for name, c in timed.items()})
    named = target.against if isinstance(target.against, str) else target.against[0]
    against = min(candidates, key=cost.get, default=named)
    result = {
        "subject": target.subject,
        "against": against,
        "fastest_peer": target.against == PEERS,
        "within": target.within,
        "must": must,
        "aim": aim,
        "ratio": None,
        "verdict": "not measured",
        "note": "",
    }
    if not candidates or target.subject not in timed:
        return result
    speed_up = cost[against] / cost[target.subject]
    result["ratio"] = 1 / speed_up if target.within else speed_up
    if target.two_cores and machine["physical_cores"] == 1:
        return {**result, "note": "needs two physical cores"}
    floor = min((cost[name] for name, c in timed.items() if c["role"] == "floor"), default=0)
    if target.against == PEERS and aim and cost[against] < aim * floor:
        result["aim"], result["note"] = None, "no aim: memory is the limit"

    def reaches(goal: float | None) -> bool:
        return goal is not None and speed_up >= (1 / goal if target.within else goal)

    verdict = "aim met" if reaches(result["aim"]) else "met" if reaches(must) else "missed"
    return {**result, "verdict": verdict}


def _lost_to(timed: dict[str, Record]) -> list[Record]:
    if OURS not in timed:
        return []
    ours = timed[OURS]["seconds_per_item"]
    return [
        {"name": name, "ratio": ours / c["seconds_per_item"]}
        for name, c in timed.items()
        if c["role"] in ("peer", "baseline") and c["seconds_per_item"] < ours
    ]


def _compare(rule: Neighbours, timed: dict[str, Record]) -> list[Record]:
    costs = [c["seconds_per_item"] for c in timed.values()]
    compared = []
    for i, name in enumerate(timed if len(timed) > 1 else ()):
        before, after = costs[:i], costs[i + 1 :]
        usual = min(before[-1:] + after[:1]) if rule.adjacent else statistics.median(before + after)
        reasons = (why for pattern, why in rule.explained.items() if re.search(pattern, name))
        ratio = costs[i] / usual
        flagged = ratio > rule.factor
        why = next(reasons, None) if flagged else None
        compared.append({"name": name, "ratio": ratio, "flagged": flagged, "explanation": why})
    return compared
