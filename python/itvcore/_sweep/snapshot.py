"""What a sweep asks of each cell, and what a cell has to show for it."""

from typing import NamedTuple

from itvcore._core import montecarlo
from itvcore._montecarlo.summary import Summary


class Goal(NamedTuple):
    n_samples: int
    stop_after_violations: int | None

    def has_enough_violations(self, summary: Summary) -> bool:
        limit = self.stop_after_violations
        return limit is not None and summary.n_violations >= limit


class Snapshot(NamedTuple):
    """A cell's figures over its first instances."""

    summary: Summary
    numerics_version: int
    block_size: int
    # The `stop_after_violations` that the last block, and no earlier one, is known to reach.
    stopped_after: int | None = None

    @property
    def n_samples(self) -> int:
        return self.summary.n_samples

    def answers(self, goal: Goal) -> bool:
        """Whether a run towards the goal would end exactly here."""
        if not goal.has_enough_violations(self.summary):
            return self.n_samples == goal.n_samples
        return self.stopped_after == goal.stop_after_violations and (
            self.n_samples == goal.n_samples or self._is_block_before(goal)
        )

    def is_on_the_way(self, goal: Goal) -> bool:
        """Whether a run towards the goal would pass through here."""
        return self._is_block_before(goal) and not goal.has_enough_violations(self.summary)

    def stopped_early(self, goal: Goal) -> bool:
        return self.stopped_after is not None and self.n_samples < goal.n_samples

    @property
    def is_current(self) -> bool:
        return self.numerics_version == montecarlo.NUMERICS_VERSION

    def _is_block_before(self, goal: Goal) -> bool:
        return self.n_samples < goal.n_samples and self.n_samples % self.block_size == 0
