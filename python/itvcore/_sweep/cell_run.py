"""One cell under way: a run that resumes from snapshots, and leaves new ones."""

from collections.abc import Sequence

from itvcore._core.montecarlo import Summary
from itvcore._montecarlo.settings import Settings
from itvcore._montecarlo.stopping import Goal, Run
from itvcore._sweep.cell import Cell
from itvcore._sweep.snapshot import Snapshot, final_snapshot, resume_point

# A millisecond or two of work, which is cheaper to redo than to save apart from its last block.
_FEW_STEPS = 2**19
# A tenth of a second, which is worth redoing to give a first-format cell its quantiles.
_STEPS_TO_REDO = 2**24


class CellRun(Run):
    def __init__(
        self,
        cell: Cell,
        settings: Settings,
        goal: Goal,
        instances: range,
        history: Sequence[Snapshot] | None,
    ) -> None:
        """`history` is what the checkpoint has of this cell, or None if there is no checkpoint.

        The run counts from the first of its `instances`.
        """
        super().__init__(goal._replace(n_samples=len(instances)), settings.n_classes)
        self.cell, self.settings, self.start = cell, settings, instances.start
        self.steps_per_instance = settings.steps
        self.result: Snapshot | None = None
        self.starts_over = False
        is_large = len(instances) * self.steps_per_instance > _FEW_STEPS
        self._keeps_last_block_apart = is_large and history is not None
        if own := [snapshot for snapshot in history or () if snapshot.start == self.start]:
            self._resume(own)
        self.issued = self._saved = self.joined

    def _resume(self, history: Sequence[Snapshot]) -> None:
        self.result = final_snapshot(history, self.goal)
        if self.result is None:
            current = [s for s in history if s.numerics_version == self.settings.numerics_version]
            self.starts_over = not current
            if (last := resume_point(current, self.goal)) and (
                last.summary.has_quantiles
                or last.n_samples * self.steps_per_instance > _STEPS_TO_REDO
            ):
                self.total = last.summary

    @property
    def steps_left(self) -> int:
        return 0 if self.result else (self.goal.n_samples - self.joined) * self.steps_per_instance

    def horizon(self) -> int:
        """Only a total over whole blocks can be extended later, so one is kept."""
        stop = super().horizon()
        whole = stop - stop % self.block
        return whole if self._keeps_last_block_apart and self.issued < whole else stop

    def receive(self, start: int, summary: Summary) -> None:
        super().receive(start, summary)
        if self.final:
            self.result = self._snapshot(self.final)

    def unsaved(self) -> list[Snapshot]:
        """What a checkpoint lacks, once `receive` has been called since it last saved."""
        snapshots = []
        ends_inside_block = self.result is None or self.result.n_samples % self.block
        if self.total is not None and self.joined > self._saved and ends_inside_block:
            snapshots.append(self._snapshot(self.total))
        return [*snapshots, self.result] if self.result else snapshots

    def mark_saved(self) -> None:
        self._saved = self.joined

    def _snapshot(self, summary: Summary) -> Snapshot:
        has_enough = self.goal.has_enough_violations(summary)
        return Snapshot(
            summary,
            self.settings.numerics_version,
            self.block,
            self.goal.stop_after_violations if has_enough else None,
            self.goal.target_stderr,
            self.start,
        )
