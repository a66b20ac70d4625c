"""One cell under way: a run that resumes from snapshots, and leaves new ones."""

from collections.abc import Sequence

from itvcore._engine.cell import Cell
from itvcore._engine.goal import Goal, Run
from itvcore._engine.job import Summary, Work
from itvcore._engine.snapshot import Snapshot, final_snapshot, resume_point, within

# A millisecond or two of work, which is cheaper to redo than to save apart from its last block.
_FEW_STEPS = 2**19


class CellRun(Run):
    def __init__(
        self,
        cell: Cell,
        work: Work,
        goal: Goal,
        samples: range,
        history: Sequence[Snapshot] | None,
    ) -> None:
        """`history` is what the checkpoint has of this cell, or None if there is no checkpoint.

        The run counts from the first of its `samples`.
        """
        super().__init__(within(goal, samples), work.block_size)
        self.cell, self.work, self.start = cell, work, samples.start
        self.numerics_version: int = work.settings.numerics_version
        self.result: Snapshot | None = None
        self._keeps_last_block_apart = (
            history is not None and len(samples) * work.steps > _FEW_STEPS
        )
        if history:
            valid = [snapshot for snapshot in history if not snapshot.stale]
            current = [s for s in valid if s.adds_to(self.numerics_version)]
            # A shard's piece is of use only if it joins those of the other shards.
            is_whole = len(samples) == goal.n_samples
            self.result = final_snapshot(valid if is_whole else current, goal, samples)
            # What led up to a stale result is in doubt too.
            if not (self.result or history[-1].stale) and (
                last := resume_point(current, goal, samples)
            ):
                self.total = last.summary
        # `_saved` is how many samples the checkpoint has a total of.
        self.issued = self._saved = self.joined

    @property
    def steps_left(self) -> int:
        return 0 if self.result else (self.goal.n_samples - self.joined) * self.work.steps

    def horizon(self) -> int:
        """Only a total over whole blocks can be extended later, so one is kept."""
        stop = super().horizon()
        whole = stop - stop % self.block_size
        return whole if self._keeps_last_block_apart and self.issued < whole else stop

    def receive(self, start: int, summary: Summary) -> None:
        super().receive(start, summary)
        if self.final is not None:
            self.result = self._snapshot(self.final)

    def unsaved(self) -> list[Snapshot]:
        """What a checkpoint lacks, once `receive` has been called since it last saved."""
        needs_total = self.result is None or self.result.n_samples % self.block_size
        is_new = self.joined > self._saved
        snapshots = [self._snapshot(self.total)] if needs_total and is_new else []
        return [*snapshots, self.result] if self.result else snapshots

    def mark_saved(self) -> None:
        self._saved = self.joined
        if self.result:
            self.total = None

    def _snapshot(self, summary: Summary) -> Snapshot:
        place = self.numerics_version, self.block_size, self.start
        return Snapshot(summary, *place, self.goal.conditions, self.goal.stopped_by(summary))
