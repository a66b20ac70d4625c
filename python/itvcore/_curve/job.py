"""Trials as a job of the engine, whose samples they are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from itvcore._core import train
from itvcore._curve.tasks import Dataset, Teacher
from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal
from itvcore._engine.job import Job, Span, Work
from itvcore._engine.settings import loss_setting
from itvcore._losses.parsing import ParsedLoss


@dataclass(frozen=True)
class Experiment:
    """One cell's settings."""

    loss: ParsedLoss
    task: Teacher | Dataset
    n_train: int
    l2: float
    n_test: int
    judge: ParsedLoss | None

    @property
    def numerics_version(self) -> int:
        losses = filter(None, (self.loss, self.judge))
        return train.NUMERICS_VERSION + sum(loss.core.revision(-math.inf) for loss in losses)

    def for_engine(self) -> tuple[Cell, Work]:
        """Drawing costs little beside fitting, so each cell draws its trials for itself."""
        task, k = self.task._setting, self.task.n_classes
        loss, judge = (x and loss_setting(x, k) for x in (self.loss, self.judge))
        cell = Cell(vars(self) | {"loss": loss, "task": task, "judge": judge})
        # It errs on the slow side, as a loss with kinks takes 100 times as long as a smooth one.
        steps = (16 * self.n_train + self.n_test + 500) * (self.task.n_features + 8) * k
        arrays = {"task": task.key} if isinstance(self.task, Dataset) else {}
        return cell, Work(self, 1, steps, cell, arrays)


def _compute(spans: Sequence[Span], n_threads: int) -> list[list[train.Summary]]:
    return [
        [train.run_trials(x, span.core_seed, span.start, span.stop, n_threads) for x in span.cells]
        for span in spans
    ]


JOB = Job("learning_curve", _compute, Goal, train.Summary)
