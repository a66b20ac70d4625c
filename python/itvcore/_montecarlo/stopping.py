"""When a run stops, which depends on its instances and not on how they are split up."""

import math
from typing import NamedTuple, Self

from itvcore._core import montecarlo
from itvcore._core.montecarlo import Summary
from itvcore._inputs.scalars import as_count, as_float


class Goal(NamedTuple):
    """A run ends at `n_samples`, or with the first block that meets either of the other two."""

    n_samples: int
    stop_after_violations: int | None = None
    target_stderr: float | None = None

    @classmethod
    def of(cls, n_samples: object, stop_after_violations: object, target_stderr: object) -> Self:
        count = as_count(n_samples, "n_samples", 1, montecarlo.MAX_SAMPLES)
        limit = target = None
        if stop_after_violations is not None:
            name = "stop_after_violations"
            limit = as_count(stop_after_violations, name, 1, montecarlo.MAX_SAMPLES)
        if target_stderr is not None:
            target = as_float(target_stderr, "target_stderr")
            if not 0 < target < math.inf:
                raise ValueError(f"target_stderr must be positive and finite, not {target!r}")
        return cls(count, limit, target)

    @property
    def may_stop_early(self) -> bool:
        return self.stop_after_violations is not None or self.target_stderr is not None

    def has_enough_violations(self, summary: Summary) -> bool:
        limit = self.stop_after_violations
        return limit is not None and summary.n_violations >= limit

    def is_precise(self, summary: Summary) -> bool:
        target = self.target_stderr
        return bool(target and summary.cautious_stderr <= target and summary.mean(2)[1] <= target)

    def is_met(self, summary: Summary) -> bool:
        return (
            summary.n_samples >= self.n_samples
            or self.has_enough_violations(summary)
            or self.is_precise(summary)
        )

    def stopped_by(self, summary: Summary) -> str | None:
        """The argument that ended a run short of `n_samples`, if one did."""
        if summary.n_samples >= self.n_samples or not self.is_met(summary):
            return None
        return "stop_after_violations" if self.has_enough_violations(summary) else "target_stderr"

    def lookahead(self, total: Summary | None) -> float:
        """The number of instances past `total` that may be computed in one range."""
        if total is None or not self.may_stop_early:
            return 0 if self.may_stop_early else math.inf
        ahead, n = math.inf, total.n_samples - total.n_infinite
        if (limit := self.stop_after_violations) is not None:
            # Half of the way to where the stop is expected, as work past it is wasted.
            found = total.n_violations
            ahead = total.n_samples * min(3, (limit - found) / (2 * found + 1))
        if self.target_stderr is not None:
            # The cautious error times n never falls, so no block before this can meet the target.
            excess = total.cautious_stderr / self.target_stderr if n > 1 else 0
            ahead = min(ahead, max(0, (1 - 1e-9) * excess * (n - 1) - n))
        return ahead


class Run:
    """Hands out ranges of instances in order, and adds their results in that order too."""

    def __init__(self, goal: Goal, n_classes: int) -> None:
        self.goal = goal
        self.block = montecarlo.block_size(n_classes)
        # The end of the ranges handed out so far.
        self.issued = 0
        # Over whole blocks, short of the goal.
        self.total: Summary | None = None
        self.final: Summary | None = None
        self._early: dict[int, Summary] = {}
        # The end of a range that is known to hold the last violation that is needed.
        self._stop_bound: int | None = None

    @property
    def joined(self) -> int:
        return 0 if self.total is None else self.total.n_samples

    def horizon(self) -> int:
        """The instance up to which ranges may be handed out before more results arrive."""
        ahead = min(self.goal.lookahead(self.total), self.goal.n_samples)
        if self._stop_bound is not None:
            ahead = min(ahead, (self._stop_bound - self.joined) / 2)
        n_blocks = max(1, int(ahead) // self.block)
        stop = self.joined + n_blocks * self.block if self.goal.may_stop_early else math.inf
        return int(min(stop, self.goal.n_samples))

    def receive(self, start: int, summary: Summary) -> None:
        self._early[start] = summary
        while not self.final and (part := self._early.pop(self.joined, None)):
            total = part if self.total is None else self.total + part
            if self.goal.has_enough_violations(total) and part.n_samples > self.block:
                # Bisect this range. The pending ones come after it, so they are never added.
                self._stop_bound, self.issued = total.n_samples, self.joined
            elif self.goal.is_met(total):
                self.final = total
            else:
                self.total = total
