"""Monte Carlo as a job of the engine."""

from collections.abc import Sequence

from itvcore._core.montecarlo import Summary, block_size
from itvcore._engine.cell import Cell
from itvcore._engine.job import Job, Span, Work
from itvcore._montecarlo.compute import summarise
from itvcore._montecarlo.goal import EstimateGoal
from itvcore._montecarlo.run_settings import Settings
from itvcore._stored.estimates import rules_out


def _compute(spans: Sequence[Span], n_threads: int) -> list[list[Summary]]:
    return summarise(spans, threads=n_threads)


JOB = Job("sweep", _compute, EstimateGoal.of, Summary.from_state, rules_out)


def work_of(cell: Cell, settings: Settings) -> Work:
    parts, n_classes = {name: cell.settings[name] for name in settings.sources}, settings.n_classes
    draws = [n_classes, settings.fill, settings.loss.is_binary, *(p.key for p in parts.values())]
    # A Python function takes far longer than the draws, and only one thread.
    if settings.draws_need_loss or settings.loss.custom:
        draws += [cell.settings["loss"], cell.settings.get("class_weights")]
    arrays = {name: part.key for name, part in parts.items() if "sha256" in part.parameters}
    block, steps = block_size(n_classes), settings.steps
    return Work(settings, block, steps, tuple(draws), arrays, settings.shifts_rows)
