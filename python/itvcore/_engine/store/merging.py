"""Joins the checkpoints of a grid's shards."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal
from itvcore._engine.job import Job
from itvcore._engine.request import Request
from itvcore._engine.shards import describe_missing
from itvcore._engine.snapshot import Snapshot, final_snapshot, not_superseded, resume_point
from itvcore._engine.store.checkpoint import Checkpoint
from itvcore._output.files import AnyPath
from itvcore._output.tables import comma_list


class MergedParts(NamedTuple):
    seed: int
    # The calls that made the parts, without their shards, and with the latest last.
    requests: Sequence[Request]
    # For each cell, what each call would have left: a total over whole blocks, a final one or both.
    histories: Mapping[Cell, Sequence[Snapshot]]
    # What is missing.
    warning: str


def join_parts(job: Job, paths: Iterable[AnyPath]) -> MergedParts:
    parts, absent = [], []
    for path in paths:
        try:
            parts.append(Checkpoint.read(job, path))
        except FileNotFoundError:
            absent.append(os.fspath(path))
    # A shard that never started wrote no file, and one that was killed at once an empty one.
    parts = [part for part in parts if part.requests]
    notes = [f"Parts that don't exist: {comma_list(absent, 5)}."] if absent else []
    if absent and not parts:
        raise FileNotFoundError(f"there is nothing to merge. {notes[0]}")
    if not parts or parts[0].seed is None:
        raise ValueError("there is nothing to merge: give at least one checkpoint that isn't empty")

    pieces: dict[Cell, list[Snapshot]] = {}
    requests: list[Request] = []
    for part in parts:
        _check_alike(parts[0], part)
        for request in part.requests:
            whole = request._replace(shard=None, share=None, missing_shards=())
            requests = [*(other for other in requests if other != whole), whole]
        for cell, history in part.histories.items():
            pieces.setdefault(cell, []).extend(history)
    histories: dict[Cell, list[Snapshot]] = {}
    for cell, goal in dict.fromkeys((cell, r.goal) for r in requests for cell in r.cells):
        histories.setdefault(cell, []).extend(_chain(pieces[cell], goal))
    if missing := _missing_shards(parts, pieces, requests[-1], histories):
        requests[-1] = requests[-1]._replace(missing_shards=missing)
        notes.insert(0, describe_missing(missing))
    return MergedParts(parts[0].seed, requests, histories, " ".join(notes))


def _check_alike(first: Checkpoint, part: Checkpoint) -> None:
    own, other = first.requests[-1], part.requests[-1]
    differences = {
        f"seeds, {first.seed} and {part.seed}": first.seed != part.seed,
        "grids": [cell.key for cell in own.cells] != [cell.key for cell in other.cells],
        "functions under one key": own.cells != other.cells,
    }
    for name, value in vars(own.goal).items():
        other_value = getattr(other.goal, name)
        differences[f"grids, with {name} {value} and {other_value}"] = value != other_value
    for difference, applies in differences.items():
        if applies:
            raise ValueError(
                f"{first.path} and {part.path} have different {difference}, so they aren't parts "
                "of one sweep: merge only shards that ran with the same settings and seed"
            )


def _chain(pieces: Sequence[Snapshot], goal: Goal) -> Iterable[Snapshot]:
    """Joins each version's ranges end to start from sample 0 on, so no sample can count twice."""
    for version in sorted({piece.numerics_version for piece in pieces}):
        own = [piece for piece in pieces if piece.numerics_version == version]
        totals = [piece for piece in own if piece.start == 0]
        reached = {total.n_samples: total for total in totals}
        for piece in sorted(own, key=lambda snapshot: snapshot.start):
            stop = piece.start + piece.n_samples
            if (before := reached.get(piece.start)) and stop not in reached:
                summary, stale = before.summary + piece.summary, before.stale or piece.stale
                reached[stop] = Snapshot(summary, version, piece.block_size, stale=stale)
                totals.append(reached[stop])
        last = final_snapshot(totals, goal, range(goal.n_samples))
        is_extendable = last and last.n_samples % last.block_size == 0
        before = None if is_extendable else resume_point(totals, goal, range(goal.n_samples))
        yield from filter(None, (before, last))


def _missing_shards(
    parts: Sequence[Checkpoint],
    pieces: Mapping[Cell, Sequence[Snapshot]],
    whole: Request,
    joined: Mapping[Cell, Sequence[Snapshot]],
) -> tuple[int, ...]:
    """A shard with stale pieces counts as unfinished once another has computed its own again."""

    def unfinished(request: Request, histories: Mapping[Cell, Sequence[Snapshot]]) -> list[Cell]:
        return request.unfinished({c: not_superseded(histories[c], pieces[c]) for c in histories})

    shards = [(shard, part) for part in parts if (shard := part.requests[-1].shard)]
    counts = {shard.n_shards: part.path for shard, part in shards}
    if len(counts) > 1:
        listed = " and ".join(f"{path} is one of {count}" for count, path in counts.items())
        raise ValueError(
            f"the parts differ in their number of shards: {listed}. Merge the shards of one split"
        )
    if not (cells := unfinished(whole, joined)):
        return ()
    if not shards:
        return parts[-1].requests[-1].missing_shards
    done = {s.number for s, part in shards if not unfinished(part.requests[-1], part.histories)}
    if missing := tuple(number for number in range(max(counts)) if number not in done):
        return missing

    def newest(history: Sequence[Snapshot]) -> int:
        return max(snapshot.numerics_version for snapshot in history)

    older = [
        part.path
        for part in parts
        if any(part.histories[c] and newest(part.histories[c]) < newest(pieces[c]) for c in cells)
    ]
    raise ValueError(
        f"all shards are finished, but their pieces of {len(cells):,} cells don't join, as "
        f"different versions of itvcore computed them: move {comma_list(older, 5)} elsewhere, and "
        "run those shards again"
    )
