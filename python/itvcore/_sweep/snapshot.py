"""A cell's saved results, and which of them a run can reuse."""

from collections.abc import Sequence
from typing import NamedTuple

from itvcore._core.montecarlo import Summary

# Pickles from the first release look for `Goal` in this module.
from itvcore._montecarlo.stopping import Goal


class Snapshot(NamedTuple):
    """A cell's summary of a range of instances, which starts at 0 except in a shard."""

    summary: Summary
    numerics_version: int
    block_size: int
    # The `stop_after_violations` that the last block, and no earlier one, is known to reach.
    stopped_after: int | None = None
    # A `target_stderr` that no block before the last is known to reach.
    target_stderr: float | None = None
    start: int = 0

    @property
    def n_samples(self) -> int:
        return self.summary.n_samples

    def is_usable_for(self, goal: Goal) -> bool:
        """Whether a run towards the goal would pass through here or end here."""
        is_reachable = self.n_samples == goal.n_samples or (
            self.n_samples < goal.n_samples and self.n_samples % self.block_size == 0
        )
        was_precise = goal.target_stderr is not None and not (
            self.target_stderr is not None and goal.target_stderr <= self.target_stderr
        )
        had_enough = (
            goal.has_enough_violations(self.summary)
            and self.stopped_after != goal.stop_after_violations
        )
        return is_reachable and not was_precise and not had_enough


def final_snapshot(history: Sequence[Snapshot], goal: Goal) -> Snapshot | None:
    """The latest snapshot at which a run towards the goal ends."""
    ends = (s for s in reversed(history) if s.is_usable_for(goal) and goal.is_met(s.summary))
    return next(ends, None)


def resume_point(history: Sequence[Snapshot], goal: Goal) -> Snapshot | None:
    """The last snapshot that a run towards the goal passes through."""
    passed = (s for s in history if s.is_usable_for(goal) and not goal.is_met(s.summary))
    return max(passed, key=lambda snapshot: snapshot.n_samples, default=None)
