"""Checkpoints of formats 1 and 2, read as format 3. They knew a cell only by its display text."""

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from itvcore._stored.estimates import is_same_in_next_version, upgrade_summary, why_stale

Record: TypeAlias = dict[str, Any]

_FIELDS = ("loss", "n_classes", "probs", "scores", "allowed", "fill", "class_weights", "judge")
# The parameters of each loss and sampler that had any, with the values that its text left out.
_PARAMETERS: dict[str, Record] = {
    **{
        f"{family}:ramp": {"t": 0.0}
        for family in ("one_vs_rest", "pairwise", "margin", "binary", "one_hot")
    },
    "focal": {"gamma": None},
    "label_smoothing": {"epsilon": None},
    "generalized_cross_entropy": {"r": None},
    "poly1": {"epsilon": None},
    "entmax": {"alpha": None},
    "Dirichlet": {"alpha": None},
    "Zipf": {"exponent": None, "concentration": 1.0},
    "NoisySoftmax": {"noise": None, "temperature": 1.0},
    "NoisyLogProbs": {"noise": None, "scale": 1.0},
    "NoisyOptimum": {"noise": None},
    "RandomMask": {"p_allow": None},
    "KeepsLabel": {"p_allow": None, "error_rate": 0.0},
    "RandomSubset": {"size": None},
    "ForbidTop": {"count": None},
    "CustomLoss": {"name": None, "takes_mask": False, "best_risk": False},
}


class OldCell(NamedTuple):
    # As format 3 has it.
    record: Record
    # As an estimate has its settings.
    described: Record
    # Those of "loss" and "judge" that are a CustomLoss.
    custom: list[str]


def upgrade_cell(values: Sequence[Any]) -> OldCell:
    """Format 1 had no class weights and no judge."""
    described = {name: x for name, x in zip(_FIELDS, values, strict=False) if x is not None}
    numbers = {"n_classes": described.pop("n_classes"), "fill": float(described.pop("fill"))}
    record: Record = {name: _setting(text) for name, text in described.items()}
    custom = [name for name, setting in record.items() if setting["name"] == "CustomLoss"]
    described = {name: setting["text"] for name, setting in record.items()} | numbers
    if "class_weights" in record:
        described["class_weights"] = record["class_weights"]["parameters"]["values"]
    return OldCell(record | numbers | {"fill": repr(numbers["fill"])}, described, custom)


@functools.lru_cache(maxsize=1024)
def _setting(text: str) -> Record:
    name, bracket, rest = text.partition("(")
    parameters = dict(_PARAMETERS.get(name, {}))
    if text.startswith("["):
        name, parameters = "row", {"values": ast.literal_eval(text)}
    elif name in ("array", "Rows"):
        text, _, digest = text.partition(" sha256:")
        shape = ast.literal_eval(text.rpartition("(")[2].rstrip(")"))
        parameters = {"shape": list(shape), "sha256": digest}
    elif name.startswith("softmax:"):
        name = text
    elif bracket:
        call: Any = ast.parse(f"f({rest}", mode="eval").body
        parameters |= zip(list(parameters), map(ast.literal_eval, call.args), strict=False)
        parameters |= {word.arg: ast.literal_eval(word.value) for word in call.keywords}
    if name == "CustomLoss":
        text, parameters["best_risk"] = parameters["name"], bool(parameters["best_risk"])
    return {"name": name, "parameters": parameters, "text": text}


def upgrade_result(old: Any, cell: OldCell, fields: Record, stopped_by: str | None) -> Record:
    """`old` has the figures, and `fields` the rest of a result."""
    summary = upgrade_summary(old, cell.described)
    target = fields.get("target_stderr")
    conditions = {
        "stop_after_violations": fields["stopped_after"],
        "target_stderr": target and float(target),
    }
    return {
        "summary": summary.to_state(),
        "numerics_version": fields["numerics_version"],
        "block_size": fields["block_size"],
        "start": fields.get("start", 0),
        "conditions": {name: value for name, value in conditions.items() if value},
        "stopped_by": stopped_by,
        "stale": why_stale(cell.described, summary, stopped_by, cell.custom),
        "same_in_version": (fields["numerics_version"] + 1)
        * is_same_in_next_version(cell.described),
    }


def was_precise(n_finite: int, sums: Sequence[Fraction], target: object) -> bool:
    """The stopping rule of these formats trusted the sample variance of the gap."""
    total, squares = sums[4:]
    if not isinstance(target, str | float) or n_finite < 2:
        return False
    return (squares - total**2 / n_finite) / (n_finite * (n_finite - 1)) <= float(target) ** 2


def upgrade_records(records: Iterable[Record]) -> Iterator[Record]:
    """A file's lines of an old format come before those of a newer one."""
    version = 0
    cells: list[OldCell] = []
    # For each cell: its last result, and the numbers of samples that were asked for.
    previous: dict[int, Record] = {}
    asked: dict[int, set[int]] = {}
    for record in records:
        version = record.get("format_version", version)
        if version >= 3:
            yield record
        elif "format_version" in record:
            yield record | {"job": "sweep"}
        elif record["type"] == "grid":
            new_cells = list(map(upgrade_cell, record["new_cells"]))
            cells += new_cells
            for number in record["cells"]:
                asked.setdefault(number, set()).add(record["n_samples"])
            yield _upgrade_grid(record) | {"new_cells": [cell.record for cell in new_cells]}
        else:
            number = record["cell"]
            previous[number] = _fill_in_worst(record, previous.get(number, {}))
            stopped_by = _stopped_by(record, asked[number])
            yield record | upgrade_result(record, cells[number], record, stopped_by)


def _upgrade_grid(record: Record) -> Record:
    target, given = record.get("target_stderr"), record.get("given", {})
    goal = {name: record[name] for name in ("n_samples", "stop_after_violations")}
    spellings, n_cells = {}, len(record["cells"])
    if losses := given.get("losses"):
        # The loss ran slowest, and the judge fastest.
        spellings["loss"] = [loss for loss in losses for _ in range(n_cells // len(losses))]
        spellings["judge"] = given["judges"] * (n_cells // len(given["judges"]))
    return {
        "shard": None,
        **record,
        "goal": goal | {"target_stderr": target and float(target)},
        "axes": given.get("axes", []),
        "spellings": spellings,
        "missing_shards": [],
    }


def _fill_in_worst(record: Record, previous: Record) -> Record:
    """A result left out the worst instance if the one before had it. Returns only that part."""
    if "worst" not in record:
        record["worst"] = previous["worst"]
    judged = record.get("judged") and _fill_in_worst(record["judged"], previous.get("judged", {}))
    return {"worst": record["worst"], "judged": judged or {}}


def _stopped_by(record: Record, asked: set[int]) -> str | None:
    if record["stopped_after"]:
        return "stop_after_violations"
    if not record.get("target_stderr") or record["n_samples"] in asked:
        return None
    powers = (text.split("p") for text in record["sums"])
    sums = [int(mantissa, 16) * Fraction(2) ** int(exponent) for mantissa, exponent in powers]
    n_finite = record["n_samples"] - record["n_infinite"]
    return "target_stderr" if was_precise(n_finite, sums, record["target_stderr"]) else None
