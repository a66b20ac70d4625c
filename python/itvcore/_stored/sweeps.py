"""Pickled sweeps without a format number. Their rows were named tuples that grew at the end."""

from typing import Any

from itvcore._stored.checkpoints import upgrade_cell, upgrade_result, was_precise

_SNAPSHOT = ("summary", "numerics_version", "block_size", "stopped_after", "target_stderr", "start")


def _sweep(state: dict[str, Any]) -> dict[str, Any]:
    shard = state.get("_shard")
    results = {
        "seed": state["_seed"],
        "cells": [_cell_result(*row.args) for row in state["_rows"]],
        "n_unstarted": state["_n_unstarted"],
        "axes": state.get("_axes", ()),
        "shard": shard and shard.args,
        "missing_shards": state.get("_missing_shards", ()),
    }
    sources = (row.args[3] for row in state["_rows"])
    parts = [s and {n: getattr(s, n) for n in ("probs", "scores", "allowed")} for s in sources]
    return {"results": results, "parts": parts}


def _cell_result(cell: Any, snapshot: Any, goal: Any, _: Any, *typed: str | None) -> dict[str, Any]:
    old_cell, fields = upgrade_cell(cell.args), dict(zip(_SNAPSHOT, snapshot.args, strict=False))
    summary, (n_samples, limit, *target) = fields["summary"], goal.args
    n_finite, is_short = summary.n_samples - summary.n_infinite, summary.n_samples < n_samples
    stopped_by = None
    if is_short and limit and summary.n_violations >= limit:
        stopped_by = "stop_after_violations"
    elif is_short and target and was_precise(n_finite, summary.sums, *target):
        stopped_by = "target_stderr"
    finished = not is_short or stopped_by is not None
    if not (fields["stopped_after"] or fields.get("target_stderr")):
        stopped_by = None
    return {
        "cell": old_cell.record,
        "snapshot": upgrade_result(summary, old_cell, fields, stopped_by),
        "finished": finished,
        "stopped_by": stopped_by,
        "spellings": dict(zip(("loss", "judge"), typed, strict=False)),
    }


UPGRADES = {("Sweep", 0): _sweep}
