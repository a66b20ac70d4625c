"""A cell's saved results, and which of them a run can reuse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from itvcore._engine.goal import Goal
from itvcore._engine.job import Job


class Snapshot(NamedTuple):
    """A cell's summary of a range of samples, which starts at 0 except in a shard."""

    summary: Any
    numerics_version: int
    block_size: int
    start: int = 0
    # Conditions of a goal that no block before the last is known to meet.
    conditions: Mapping[str, Any] = {}
    # The one of them that ended the run that computed it.
    stopped_by: str | None = None
    # Why it doesn't hold any longer, if its definition has been corrected.
    stale: str = ""
    # A later numerics version that gives the same bits for this cell, or 0.
    same_in_version: int = 0

    @property
    def n_samples(self) -> int:
        return int(self.summary.n_samples)

    def adds_to(self, version: int) -> bool:
        """Whether it may be added to results of this numerics version."""
        return version in (self.numerics_version, 0 if self.stale else self.same_in_version)

    def is_reached_by(self, goal: Goal) -> bool:
        """Whether a run towards the goal would pass through here or end here."""
        n = self.n_samples
        is_boundary = n == goal.n_samples or (n < goal.n_samples and n % self.block_size == 0)
        return is_boundary and goal.gets_to(self.summary, self.conditions)

    def early_stop(self, goal: Goal) -> str | None:
        """The goal's condition that ended it. A stale one was judged by the rule of its time."""
        if self.stale and self.stopped_by in goal.conditions:
            return self.stopped_by if self.n_samples < goal.n_samples else None
        return goal.stopped_by(self.summary) if self.conditions else None

    def meets(self, goal: Goal) -> bool:
        return goal.is_met(self.summary) or self.early_stop(goal) is not None

    def to_record(self) -> dict[str, Any]:
        return self._asdict() | {"summary": self.summary.to_state()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], job: Job) -> Self:
        return cls(
            job.read_summary(record["summary"]),
            int(record["numerics_version"]),
            int(record["block_size"]),
            int(record["start"]),
            dict(record["conditions"]),
            record["stopped_by"],
            str(record["stale"]),
            int(record["same_in_version"]),
        )


def final_snapshot(history: Sequence[Snapshot], goal: Goal, samples: range) -> Snapshot | None:
    """The latest snapshot at which a run over these samples ends."""
    goal = within(goal, samples)
    own = (s for s in reversed(history) if s.start == samples.start)
    return next((s for s in own if s.is_reached_by(goal) and s.meets(goal)), None)


def resume_point(history: Iterable[Snapshot], goal: Goal, samples: range) -> Snapshot | None:
    """The last snapshot that a run over these samples passes through."""
    goal = within(goal, samples)
    own = (s for s in history if s.start == samples.start)
    passed = (s for s in own if s.is_reached_by(goal) and not s.meets(goal))
    return max(passed, key=lambda snapshot: snapshot.n_samples, default=None)


def within(goal: Goal, samples: range) -> Goal:
    """The goal of a run that counts from the first of these samples."""
    return goal if len(samples) == goal.n_samples else replace(goal, n_samples=len(samples))


def newest_version(history: Iterable[Snapshot]) -> int:
    return max((snapshot.numerics_version for snapshot in history), default=0)


def not_superseded(history: Iterable[Snapshot], newest: int) -> list[Snapshot]:
    """A stale snapshot stands only until its cell has one of a newer numerics version."""
    return [s for s in history if not s.stale or s.numerics_version >= newest]
