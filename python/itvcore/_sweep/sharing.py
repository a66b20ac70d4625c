"""Which cells read the same instances, so that these are drawn once."""

from collections.abc import Mapping

from itvcore._montecarlo.settings import Settings
from itvcore._sweep.cell import Cell

# By then the draws are a small part of the work, and each loss has buffers of its own.
_MAX_CELLS = 32


def sharing_draws(grid: Mapping[Cell, Settings]) -> list[list[Cell]]:
    groups: list[list[Cell]] = []
    filling: dict[tuple[object, ...], list[Cell]] = {}
    for cell, settings in grid.items():
        # A Python function takes far longer than the draws, and only one thread.
        is_apart = settings.draws_need_loss or settings.loss.custom
        key = (
            *(cell.n_classes, cell.probs, cell.scores, cell.allowed, cell.fill),
            settings.shifts_rows,
            (cell.loss, cell.class_weights) if is_apart else settings.loss.is_binary,
        )
        if key not in filling or len(filling[key]) == _MAX_CELLS:
            filling[key] = []
            groups.append(filling[key])
        filling[key].append(cell)
    return groups
