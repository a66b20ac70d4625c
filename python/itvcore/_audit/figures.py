"""The data of an audit and of a comparison, which the summaries and the plots read."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

from itvcore._inputs.arrays import Array

ScoresAre: TypeAlias = Literal["logits", "probs"]


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% confidence interval.

    Attributes
    ----------
    value : float
        The estimate, or NaN if it is over no rows.
    low, high : float
        The ends of the interval. Where the rows can't give one, they span all possible values.
    """

    __module__ = "itvcore.results"

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of 0, else 0."""
        return (self.low > 0) - (self.high < 0)


@dataclass(frozen=True)
class TrueErrors:
    """The means of u, c and c - u over the rows where both are finite, and the violations."""

    __module__ = "itvcore.results"

    unconstrained: Interval
    constrained: Interval
    gap: Interval
    n_violations: int
    violation_rate: Interval
    n_infinite: int


@dataclass(frozen=True)
class LabelChange:
    """What masking does to the rows with one true label."""

    __module__ = "itvcore.results"

    label: int
    n_rows: int
    n_fixed: int
    n_broken: int
    n_label_forbidden: int
    name: str | None = None

    @property
    def shown(self) -> str:
        """The label's name, or else its number."""
        return str(self.label) if self.name is None else self.name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SharedFigures:
    n_rows: int
    n_classes: int
    n_independent: int
    n_ignored: int = 0
    n_sequences: int | None = None
    n_label_forbidden: int | None = None
    class_names: list[str] | None = None
    warnings: list[str] = field(default_factory=list)
    stale: str = ""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditFigures(SharedFigures):
    scores_are: ScoresAre
    seed: int
    accuracy_before: Interval | None = None
    accuracy_after: Interval | None = None
    accuracy_change: Interval | None = None
    span_f1_before: Interval | None = None
    span_f1_after: Interval | None = None
    span_f1_change: Interval | None = None
    n_invalid_before: int | None = None
    prediction_forbidden_rate: Interval
    label_forbidden_rate: Interval | None = None
    n_fixed: int | None = None
    n_broken: int | None = None
    n_infeasible: int
    n_label_impossible: int | None = None
    log_loss_before: Interval | None = None
    log_loss_after: Interval | None = None
    allowed_mass: Interval
    headroom: Interval | None = None
    temperature: float | None = None
    relative_error: dict[str, TrueErrors] | None = None
    labels_gaining: list[LabelChange] | None = None
    labels_losing: list[LabelChange] | None = None
    broken_rows: Array | None = None
    label_forbidden_rows: Array | None = None
    groups: dict[Any, Self] | None = None


@dataclass(frozen=True)
class Standing:
    """One model's accuracy, log loss and, under a chain, span F1, before and after masking."""

    __module__ = "itvcore.results"

    accuracy_before: Interval
    accuracy_after: Interval
    log_loss_before: Interval
    log_loss_after: Interval
    span_f1_before: Interval | None = None
    span_f1_after: Interval | None = None
    n_invalid_before: int | None = None


@dataclass(frozen=True)
class Difference:
    """The first model's value of a metric minus the second's, before and after masking."""

    __module__ = "itvcore.results"

    first: str
    second: str
    metric: str
    before: Interval
    after: Interval
    verdict: Literal["flipped", "parted", "merged", "held", "tied"]
    joint_before: Interval | None = None
    joint_after: Interval | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComparisonFigures(SharedFigures):
    scores_are: dict[str, ScoresAre]
    label_forbidden_rate: Interval
    models: dict[str, Standing]
    ranking_before: list[str]
    ranking_after: list[str]
    flipped: bool
    differences: list[Difference]
