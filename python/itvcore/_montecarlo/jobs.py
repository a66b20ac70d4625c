"""Runs ranges of instances in the core, which draws them once for all the losses that read them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from itvcore._core import montecarlo
from itvcore._losses.parsing import Loss
from itvcore._montecarlo.plan import Judging, Plan
from itvcore._montecarlo.settings import Settings
from itvcore._montecarlo.summary import Summary, as_fraction
from itvcore._montecarlo.transfer import TransferBin

if TYPE_CHECKING:
    from itvcore._core.montecarlo import Outcome


class Job(NamedTuple):
    """Instances `start` to `stop`, where `start` is a multiple of the core's block size."""

    # They all have the same instances.
    cells: Sequence[Settings]
    seed: int
    start: int
    stop: int


def summarise(
    jobs: Sequence[Job],
    *,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> list[list[Summary]]:
    """For each job and each of its cells. `progress` gets the instances done so far."""
    plans = list(map(_plan, jobs))
    outcomes = montecarlo.summarise(plans, threads, progress)
    return list(map(_summaries, jobs, plans, outcomes))


def _identity(loss: Loss) -> tuple[object, ...]:
    return loss.custom or loss.name, loss.class_weights


def _plan(job: Job) -> Plan:
    """A loss is computed once, however many cells it is the loss or the judge of."""
    losses = {
        _identity(loss): loss for cell in job.cells for loss in (cell.loss, cell.judge) if loss
    }
    order = list(losses)
    judgings = [
        Judging(order.index(_identity(cell.loss)), order.index(_identity(cell.judge)))
        for cell in job.cells
        if cell.judge
    ]
    plan = job.cells[0].plan(job.seed, job.start, job.stop)
    return plan._replace(losses=list(losses.values()), judgings=judgings)


def _summaries(job: Job, plan: Plan, outcome: "Outcome") -> list[Summary]:
    by_loss = {}
    for loss, figures, worst in zip(plan.losses, outcome["figures"], outcome["worst"], strict=True):
        scores: Any = worst["scores"]
        probs: Any = worst["probs"]
        if loss.is_binary:
            scores, probs = scores[0], probs[0]
        elif plan.is_binary:
            scores, probs = np.append(0.0, scores), np.append(1 - probs, probs)
        by_loss[_identity(loss)] = Summary.from_core(
            figures, scores, probs, worst["allowed"], loss.core.tolerance(plan.fill)
        )
    summaries, transfers = [], iter(outcome["transfers"])
    for cell in job.cells:
        summary = by_loss[_identity(cell.loss)]
        if cell.judge:
            bins = [
                TransferBin(used["index"], used["count"], as_fraction(**used["sum"]), used["max"])
                for used in next(transfers)
            ]
            summary = replace(summary, judged=by_loss[_identity(cell.judge)], transfer=bins)
        summaries.append(summary)
    return summaries
