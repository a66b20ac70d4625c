"""When a run ends, which depends on its samples and not on how they are divided."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Goal:
    """A run ends at `n_samples`. A subclass adds fields for conditions that may end it sooner.

    The run then ends with the first block that meets one. A total is a summary from sample 0 on.
    """

    n_samples: int

    @property
    def conditions(self) -> dict[str, Any]:
        return {k: value for k, value in vars(self).items() if k != "n_samples" and value}

    def stopped_by(self, total: Any) -> str | None:
        """The condition that ends a run here, short of `n_samples`, if there is one."""
        return None

    def is_met(self, total: Any) -> bool:
        return total.n_samples >= self.n_samples or self.stopped_by(total) is not None

    def lookahead(self, total: Any | None) -> float:
        """How many samples may be added to the total as one range."""
        return math.inf

    def may_have_passed(self, total: Any) -> bool:
        """Whether a range within the lookahead, ending here, may hide a block that ends the run."""
        return False

    def gets_to(self, total: Any, conditions: Mapping[str, Any]) -> bool:
        """Whether no earlier block ends the run, given that none met those other conditions."""
        return True


class Run:
    """Hands out ranges of samples in order, and adds their summaries in that order too."""

    def __init__(self, goal: Goal, block_size: int) -> None:
        self.goal, self.block_size = goal, block_size
        # The end of the ranges handed out so far.
        self.issued = 0
        # Over whole blocks, short of the goal.
        self.total: Any = None
        self.final: Any = None
        self._early: dict[int, Any] = {}
        # The end of a range that is known to hold the last block.
        self._end_bound = math.inf

    @property
    def joined(self) -> int:
        return 0 if self.total is None else int(self.total.n_samples)

    def horizon(self) -> int:
        """The sample up to which ranges may be handed out before more summaries arrive."""
        ahead = min(self.goal.lookahead(self.total), (self._end_bound - self.joined) / 2)
        if ahead >= self.goal.n_samples - self.joined:
            return self.goal.n_samples
        n_blocks = max(1, int(ahead) // self.block_size)
        return min(self.joined + n_blocks * self.block_size, self.goal.n_samples)

    def receive(self, start: int, summary: Any) -> None:
        self._early[start] = summary
        while self.final is None and (part := self._early.pop(self.joined, None)) is not None:
            total = part if self.total is None else self.total + part
            if part.n_samples > self.block_size and self.goal.may_have_passed(total):
                # Bisect this range. The pending ones come after it, so they are never added.
                self._end_bound, self.issued = total.n_samples, self.joined
            elif self.goal.is_met(total):
                self.final = total
            else:
                self.total = total
