"""`load_sweep` and `merge`."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from itvcore._output.files import CHECKPOINT, same_file, write_atomically
from itvcore._sweep.cell import Cell
from itvcore._sweep.checkpoint import Checkpoint, Request
from itvcore._sweep.lines import LineFile
from itvcore._sweep.parts import Joined, join
from itvcore._sweep.result import Row, Sweep, rows_of
from itvcore._sweep.snapshot import Snapshot, final_snapshot, resume_point
from itvcore._sweep.wording import absent_in_words, missing_in_words

Path: TypeAlias = str | os.PathLike[str]


def load_sweep(path: Path | Iterable[Path]) -> Sweep:
    """Read the results in a checkpoint, even while its sweep is running.

    Nothing is computed or written.

    Parameters
    ----------
    path : str or path, or a list of them
        A checkpoint, or the checkpoints of a sweep's shards, which are combined as by `merge`.

    Returns
    -------
    Sweep
        Every cell that has results in the file, each with the most samples saved for it.

    Raises
    ------
    ValueError
        If the file is empty, damaged, in a newer format, or not a checkpoint.
    FileNotFoundError
        If the file doesn't exist, or none of a list does.

    Examples
    --------
    >>> import tempfile
    >>> import itvcore as itv
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     s = itv.sweep("zero_one", n_classes=[3, 4], n_samples=1000, checkpoint=f"{folder}/run")
    ...     itv.load_sweep(f"{folder}/run").to_records() == s.to_records()
    True
    """
    if isinstance(path, Iterable) and not isinstance(path, str | bytes):
        return _as_sweep(join(path))
    saved = Checkpoint.read(path)
    if saved.seed is None:
        raise ValueError(f"the checkpoint {saved.path} is empty: run its sweep first")
    if not saved.requests:
        return Sweep([], saved.seed)
    if saved.requests[-1].shard:
        return _one_shard(saved, saved.seed)
    return _whole(saved.seed, saved.requests, saved.histories)


def _whole(
    seed: int,
    requests: Sequence[Request],
    histories: Mapping[Cell, Sequence[Snapshot]],
    missing_shards: Sequence[int] = (),
) -> Sweep:
    goals = {cell: request.goal for request in requests for cell in request.cells}
    longest = _longest(histories)
    # The widest grid, and of those the latest, sets the order. Cells outside it follow.
    widest = max(reversed(requests), key=lambda request: len(request.cells))
    rows, seen = rows_of(widest, longest), set(widest.cells)
    n_cells = len(widest.cells) + len(goals.keys() - seen)
    for request in requests:
        for row in rows_of(request, longest):
            if row.cell not in seen:
                seen.add(row.cell)
                rows.append(row)
    return Sweep(
        [row._replace(goal=goals[row.cell]) for row in rows],
        seed,
        n_unstarted=n_cells - len(rows),
        axes=widest.given.axes,
        missing_shards=missing_shards,
    )


def _longest(histories: Mapping[Cell, Sequence[Snapshot]]) -> dict[Cell, Snapshot]:
    return {
        cell: max(reversed(history), key=lambda snapshot: snapshot.n_samples)
        for cell, history in histories.items()
        if history
    }


def _one_shard(saved: Checkpoint, seed: int) -> Sweep:
    """Each cell has the range of the latest call that asked for it, as other ranges may overlap."""
    rows: list[Row] = []
    seen: set[Cell] = set()
    for request in reversed(saved.requests):
        snapshots = {}
        for cell, instances in request.instances().items():
            history = [s for s in saved.histories[cell] if s.start == instances.start]
            goal = request.goal._replace(n_samples=len(instances))
            snapshot = final_snapshot(history, goal) or resume_point(history, goal)
            if snapshot and cell not in seen:
                snapshots[cell] = snapshot
        rows += rows_of(request, snapshots)
        seen.update(request.instances())
    last = saved.requests[-1]
    n_unstarted = len(seen) - len({row.cell for row in rows})
    return Sweep(rows, seed, n_unstarted=n_unstarted, axes=last.given.axes, shard=last.shard)


def merge(parts: Iterable[Path], out: Path) -> Sweep:
    """Merge the checkpoints of a sweep's shards into one.

    The result is bit-identical to that of the same sweep run without shards. If the parts hold
    earlier grids too, their results are kept.

    Parameters
    ----------
    parts : list of str or path
        The shards' checkpoints, in any order. Repeats count once. The files are only read. One that
        doesn't exist is taken for a shard that never started.
    out : str or path
        The checkpoint to write, atomically. `sweep` can resume and extend it.

    Returns
    -------
    Sweep
        The merged results.

    Raises
    ------
    ValueError
        If the parts differ in their seed, latest grid or number of shards, or if `out` is one of
        them, isn't a checkpoint, or holds results that would be lost.
    FileNotFoundError
        If none of the parts exists.

    Warns
    -----
    UserWarning
        If shards are missing or unfinished. `Sweep.missing_shards` lists them.

    Examples
    --------
    >>> import tempfile
    >>> import itvcore as itv
    >>> study = {"loss": "zero_one", "n_samples": 10_000, "rng": 0}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     parts = [f"{folder}/part{i}.jsonl" for i in range(3)]
    ...     for i, part in enumerate(parts):
    ...         _ = itv.sweep(**study, shard=(i, 3), checkpoint=part)
    ...     itv.merge(parts, f"{folder}/run.jsonl").to_dict() == itv.sweep(**study).to_dict()
    True
    """
    if isinstance(parts, str | bytes) or not isinstance(parts, Iterable):
        raise TypeError(f"parts must be a list of paths, not {parts!r:.60}")
    if not isinstance(out, str | os.PathLike):
        raise TypeError(f"out must be a path, not {out!r:.60}")
    paths = list(parts)
    if any(same_file(out, path) for path in paths):
        raise ValueError(f"{os.fspath(out)} is one of the parts: merge into another file")
    CHECKPOINT.check(out)
    if os.path.isfile(out):
        # This refuses a running sweep's file, and any that isn't a checkpoint.
        with contextlib.closing(LineFile(out, write=True)) as file:
            old, joined = Checkpoint(file), join(paths)
        _check_replaceable(old, joined)
    else:
        joined = join(paths)
    write_atomically(out, joined.as_checkpoint())
    return _as_sweep(joined)


def _check_replaceable(old: Checkpoint, joined: Joined) -> None:
    longest = _longest(joined.histories)
    has_more = any(
        cell not in longest or snapshot.n_samples > longest[cell].n_samples
        for cell, snapshot in _longest(old.histories).items()
    )
    if has_more or old.seed not in (None, joined.seed) or any(r.shard for r in old.requests):
        raise ValueError(
            f"{old.path} is a checkpoint with results that the merged one would lack: merge into "
            "another file, or remove it"
        )


def _as_sweep(joined: Joined) -> Sweep:
    notes = [missing_in_words(joined.missing_shards)] if joined.missing_shards else []
    if joined.absent_paths:
        notes.append(absent_in_words(joined.absent_paths))
    if notes:
        warnings.warn(" ".join(notes), stacklevel=3)
    return _whole(joined.seed, joined.requests, joined.histories, joined.missing_shards)
