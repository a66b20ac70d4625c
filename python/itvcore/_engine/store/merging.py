"""Joins the checkpoints of a grid's shards."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal
from itvcore._engine.job import Job
from itvcore._engine.request import Request
from itvcore._engine.shards import describe_missing
from itvcore._engine.snapshot import (
    Snapshot,
    final_snapshot,
    newest_version,
    not_superseded,
    resume_point,
)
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


class _Part(NamedTuple):
    """What is kept of a part's checkpoint, which is far less than its whole grid."""

    path: str
    # Its last one, without the cells.
    request: Request
    histories: Mapping[Cell, Sequence[Snapshot]]


def join_parts(job: Job, paths: Iterable[AnyPath]) -> MergedParts:
    first = None
    parts, absent = [], []
    pieces: dict[Cell, list[Snapshot]] = {}
    requests: list[Request] = []
    for path in paths:
        try:
            part = Checkpoint.read(job, path)
        except FileNotFoundError:
            # A shard that never started wrote no file.
            absent.append(os.fspath(path))
            continue
        if not part.requests:
            continue
        first = first or part
        _check_alike(first, part)
        for request in part.requests:
            whole = request._replace(shard=None, share=None, missing_shards=())
            requests = [*(other for other in requests if other != whole), whole]
        for cell, history in part.histories.items():
            pieces.setdefault(cell, []).extend(history)
        begun = {cell: history for cell, history in part.histories.items() if history}
        parts.append(_Part(part.path, part.requests[-1]._replace(cells=[], spellings={}), begun))
    notes = [f"Parts that don't exist: {comma_list(absent, 5)}."] if absent else []
    if first is None or first.seed is None:
        if absent:
            raise FileNotFoundError(f"there is nothing to merge. {notes[0]}")
        raise ValueError("there is nothing to merge: give at least one checkpoint that isn't empty")
    histories: dict[Cell, list[Snapshot]] = {}
    for cell, goal in dict.fromkeys((cell, r.goal) for r in requests for cell in r.cells):
        histories.setdefault(cell, []).extend(_chain(pieces[cell], goal))
    if missing := _missing_shards(parts, requests[-1], histories):
        requests[-1] = requests[-1]._replace(missing_shards=missing)
        notes.insert(0, describe_missing(missing))
    return MergedParts(first.seed, requests, histories, " ".join(notes))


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
                "of one run: merge only shards that ran with the same settings and seed"
            )


def _chain(pieces: Sequence[Snapshot], goal: Goal) -> Iterable[Snapshot]:
    """Joins each version's ranges end to start from sample 0 on, so no sample can count twice."""
    for version in sorted({piece.numerics_version for piece in pieces}):
        own = [piece for piece in pieces if piece.adds_to(version)]
        totals = [piece for piece in own if piece.start == 0]
        reached = {total.n_samples: total for total in totals}
        for piece in sorted(own, key=lambda snapshot: (snapshot.start, snapshot.stale)):
            stop = piece.start + piece.n_samples
            if (before := reached.get(piece.start)) and stop not in reached:
                reached[stop] = _joined(before, piece)
                totals.append(reached[stop])
        last = final_snapshot(totals, goal, range(goal.n_samples))
        is_extendable = last and last.n_samples % last.block_size == 0
        before = None if is_extendable else resume_point(totals, goal, range(goal.n_samples))
        yield from filter(None, (before, last))


def _joined(before: Snapshot, piece: Snapshot) -> Snapshot:
    return Snapshot(
        before.summary + piece.summary,
        max(before.numerics_version, piece.numerics_version),
        piece.block_size,
        stale=before.stale or piece.stale,
        same_in_version=piece.same_in_version,
    )


def _missing_shards(
    parts: Sequence[_Part], whole: Request, joined: Mapping[Cell, Sequence[Snapshot]]
) -> tuple[int, ...]:
    """A shard with stale pieces counts as unfinished once another has computed its own again."""
    newest: dict[Cell, int] = {}
    for cell, history in (pair for part in parts for pair in part.histories.items()):
        newest[cell] = max(newest.get(cell, 0), newest_version(history))

    def unfinished(request: Request, histories: Mapping[Cell, Sequence[Snapshot]]) -> set[Cell]:
        standing = {
            cell: not_superseded(own, newest[cell]) for cell, own in histories.items() if own
        }
        return set(request.unfinished(standing))

    shards = [(shard, part) for part in parts if (shard := part.request.shard)]
    counts = {shard.n_shards: part.path for shard, part in shards}
    if len(counts) > 1:
        listed = " and ".join(f"{path} is one of {count}" for count, path in counts.items())
        raise ValueError(
            f"the parts differ in their number of shards: {listed}. Merge the shards of one split"
        )
    if not (cells := unfinished(whole, joined)):
        return ()
    if not shards:
        return parts[-1].request.missing_shards
    done = {s.number for s, part in shards if not unfinished(part.request, part.histories)}
    if missing := tuple(number for number in range(max(counts)) if number not in done):
        return missing
    older = [
        path
        for path, _, histories in parts
        if any(newest_version(histories[c]) < newest[c] for c in cells.intersection(histories))
    ]
    raise ValueError(
        f"all shards are finished, but their pieces of {len(cells):,} cells don't join, as "
        f"different versions of itvcore computed them: run the shards of {comma_list(older, 5)} "
        "again with the newest, which keeps their other cells"
    )
