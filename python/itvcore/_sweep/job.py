"""Monte Carlo as a job of the engine."""

from collections.abc import Mapping, Sequence
from typing import Any

from itvcore._core.montecarlo import Summary, block_size, summarise
from itvcore._engine.cell import Cell
from itvcore._engine.job import Job, Span, Work
from itvcore._montecarlo.goal import EstimateGoal
from itvcore._montecarlo.run_settings import Settings
from itvcore._sweep.cells import ARRAY_FIELDS


class _MonteCarlo:
    name = "sweep"

    def compute(self, spans: Sequence[Span], n_threads: int) -> list[list[Summary]]:
        return summarise(spans, threads=n_threads)

    def numerics_version(self, settings: Settings) -> int:
        return settings.numerics_version

    def read_goal(self, fields: Mapping[str, Any]) -> EstimateGoal:
        return EstimateGoal.of(**fields)

    def read_summary(self, state: dict[str, Any]) -> Summary:
        return Summary.from_state(state)


JOB: Job = _MonteCarlo()


def work_of(cell: Cell, settings: Settings) -> Work:
    parts = {name: cell.settings[name] for name in ARRAY_FIELDS}
    draws: list[object] = [
        settings.n_classes,
        settings.fill,
        settings.shifts_rows,
        settings.loss.is_binary,
    ]
    draws += [part.key for part in parts.values()]
    # A Python function takes far longer than the draws, and only one thread.
    if settings.draws_need_loss or settings.loss.custom:
        draws += [cell.settings["loss"], cell.settings.get("class_weights")]
    arrays = {name: part.key for name, part in parts.items() if "sha256" in part.parameters}
    return Work(settings, block_size(settings.n_classes), settings.steps, tuple(draws), arrays)
