"""The core's `summarise` and `draw`, fed block by block where a `CustomSampler` draws."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from itvcore._core import montecarlo
from itvcore._core.montecarlo import Summary, block_size
from itvcore._engine.job import Span
from itvcore._inputs.arrays import Array
from itvcore._inputs.errors import MismatchError
from itvcore._inputs.masks import Bitmask
from itvcore._inputs.scalars import core_seed
from itvcore._montecarlo.run_settings import Settings

Progress: TypeAlias = Callable[[int], object] | None
# About 18 MB, and enough blocks for the threads to share.
_VALUES_AT_ONCE = 2**20
# Two blocks can be equal by chance, if one instance is far likelier than the others.
_N_COMPARED = 8
_ARRAYS = "scores", "probs", "allowed"


def summarise(
    spans: Sequence[Span], threads: int | None = None, progress: Progress = None
) -> list[list[Summary]]:
    """A summary for each span and each of its cells."""
    built_in = [span for span in spans if not span.cells[0].instances]
    found = iter(montecarlo.summarise(built_in, threads=threads, progress=progress))
    return [
        _summarise_blocks(span, threads, progress) if span.cells[0].instances else next(found)
        for span in spans
    ]


def _summarise_blocks(span: Span, threads: int | None, progress: Progress) -> list[Summary]:
    size = block_size(n_classes := span.cells[0].n_classes)
    step = size * max(1, _VALUES_AT_ONCE // (size * n_classes))
    totals: list[Summary] = []
    for first in range(span.start, span.stop, step):
        blocks = []
        for start in range(first, min(first + step, span.stop), size):
            cells = with_block(span.cells, span.seed, start // size)
            blocks.append(Span(cells, span.seed, start, min(start + size, span.stop)))
        for parts in montecarlo.summarise(blocks, threads=threads):
            totals = [a + b for a, b in zip(totals, parts, strict=True)] if totals else parts
        if progress:
            progress(totals[0].n_samples)
    return totals


def refuse_copies(settings: Settings, seed: int) -> None:
    """Copies of one block would count as new instances, and shrink every standard error."""
    blocks = (vars(with_block([settings], seed, number)[0]) for number in range(_N_COMPARED))
    first = next(blocks)
    # One mask, or an array whose rows are all alike, may well be the same in every block.
    copied = [x for x in _ARRAYS if first[x].ndim == 2 and (first[x] != first[x][0]).any()]
    for block in blocks:
        if not (copied := [x for x in copied if np.array_equal(first[x], block[x])]):
            return
    raise ValueError(
        f"{settings.instances!r:.80} returns the same {' and '.join(copied)} for every block, so "
        "its instances aren't independent: draw them with the function's first argument, and no "
        "other seed. To study fixed rows, pass them as the arrays scores, probs and allowed"
    )


def draw(
    settings: Settings, seed: int, start: int, count: int, progress: Progress = None
) -> tuple[Array, Array, Array]:
    own = settings.instances
    # For a CustomSampler this checks the limits and allocates, and each block overwrites its rows.
    drawn = montecarlo.draw(settings, core_seed(seed), start, count, None if own else progress)
    size, done = block_size(settings.n_classes), 0
    while own and done < count:
        number, offset = divmod(start + done, size)
        (block,), n = with_block([settings], seed, number), min(size - offset, count - done)
        for rows, part in zip(drawn, montecarlo.draw(block, 0, offset, n, None), strict=True):
            rows[done : done + n] = part
        done += n
        if progress:
            progress(done)
    return drawn


def with_block(cells: Sequence[Any], seed: int, number: int) -> list[Settings]:
    """The settings of cells that share a `CustomSampler`, with one block of it as their arrays."""
    sampler, shape = cells[0].instances, (block_size(cells[0].n_classes), cells[0].n_classes)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))
    returned = sampler.function(rng, *shape)
    try:
        arrays = _as_arrays(returned, cells[0], shape)
        blocks = [replace(cell, **arrays, is_block=True) for cell in cells]
        for block in blocks:
            block.check_losses()
    except (TypeError, ValueError) as error:
        error.args = (f"block {number} of {sampler!r}, for the seed {seed}: {error}",)
        raise ValueError(*error.args) if isinstance(error, MismatchError) else error from None
    return blocks


def _as_arrays(returned: Any, cell: Settings, shape: tuple[int, int]) -> dict[str, Array]:
    if not isinstance(returned, tuple | list) or len(returned) != 3:
        raise TypeError(f"the function must return (scores, probs, allowed), not {returned!r:.60}")
    parts = dict(zip(_ARRAYS, returned, strict=True))
    if isinstance(parts["allowed"], Bitmask):
        parts["allowed"] = parts["allowed"].to_bool()
    for name, part in parts.items():
        is_one_mask = name == "allowed" and (part is None or np.shape(part) == shape[1:])
        if not is_one_mask and np.shape(part) != shape:
            raise ValueError(f"{name} must have the shape (n, K) = {shape}, not {np.shape(part)}")
    checked = Settings.of(cell.loss, cell.n_classes, fill=cell.fill, **parts)
    # The function may write the next block into the same arrays.
    return {name: getattr(checked, name).copy() for name in parts}
