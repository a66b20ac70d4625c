"""The conditions that end an estimate early."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from itvcore._core import montecarlo
from itvcore._core.montecarlo import Summary
from itvcore._engine.goal import Goal
from itvcore._inputs.scalars import as_count, as_float


@dataclass(frozen=True)
class EstimateGoal(Goal):
    """A run ends at `n_samples`, or with the first block that meets either of the other two."""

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

    def stopped_by(self, total: Summary) -> str | None:
        if total.n_samples >= self.n_samples:
            return None
        if self.may_have_passed(total):
            return "stop_after_violations"
        target = self.target_stderr
        is_precise = target and total.cautious_stderr <= target and total.mean(2)[1] <= target
        return "target_stderr" if is_precise else None

    def may_have_passed(self, total: Summary) -> bool:
        """Whether it has enough violations. The lookahead never passes a target."""
        limit = self.stop_after_violations
        return limit is not None and total.n_violations >= limit

    def gets_to(self, total: Summary, conditions: Mapping[str, Any]) -> bool:
        if self.target_stderr and self.target_stderr > conditions.get("target_stderr", 0):
            return False
        is_same_limit = conditions.get("stop_after_violations") == self.stop_after_violations
        return is_same_limit or not self.may_have_passed(total)

    def lookahead(self, total: Summary | None) -> float:
        if total is None:
            return 0 if self.conditions else math.inf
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
