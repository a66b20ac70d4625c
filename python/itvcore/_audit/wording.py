"""The words and tables of the summaries."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from itvcore._audit.figures import AuditFigures, ComparisonFigures, Difference
from itvcore._audit.intervals import Interval
from itvcore._audit.true_errors import TrueErrors
from itvcore._inputs.arrays import Array
from itvcore._output.outline import Heading, Part, Table
from itvcore._output.tables import one_line, percent

_SHOWN_LABELS = 5
_SHOWN_ROWS = 8
_SHOWN_GROUPS = 50
_MODELS_WITH_ALL_PAIRS = 4
_STAGES = ("before masking", "after masking")


def describe_audit(audit: AuditFigures) -> Iterator[Part]:
    yield from _introduction("Audit of", audit)
    if not audit.n_rows:
        return
    yield Heading("What the mask does")
    facts = [
        ("prediction forbidden", _percent(audit.prediction_forbidden_rate)),
        ("allowed mass", _percent(audit.allowed_mass)),
        ("infeasible", f"{_rows(audit.n_infeasible)}, rejected"),
    ]
    if audit.headroom is None:
        yield Table((), facts, n_left=2)
        yield "Without labels there is no accuracy, log loss or headroom."
    else:
        yield from _with_labels(audit, facts)
        yield Heading("Headroom")
        yield _headroom(audit.headroom, audit)
    if audit.relative_error is not None:
        yield Heading("Relative error under the true probabilities")
        yield _true_errors(audit.relative_error)
    if audit.groups:
        yield Heading("Groups")
        yield from _groups(audit.groups)


def describe_comparison(comparison: ComparisonFigures) -> Iterator[Part]:
    yield from _introduction(f"Comparison of {len(comparison.models)} models on", comparison)
    if not comparison.n_rows:
        return
    yield Heading("Ranking")
    for metric, show, direction in _METRICS:
        columns = [
            {name: getattr(own, f"{metric}_{when}") for name, own in comparison.models.items()}
            for when in ("before", "after")
        ]
        rows = [
            (name, *(f"#{_rank(name, x, direction)}: {show(x[name])}" for x in columns))
            for name in comparison.ranking_after
        ]
        yield Table((_metric_name(metric), *_STAGES), rows, n_left=3)
    differences = _differences_to_show(comparison)
    changes = [d for d in differences if d.verdict in ("flipped", "parted", "merged")]
    if not any(difference.verdict == "flipped" for difference in changes):
        yield "No ranking flips by more than noise."
    yield from map(_change, sorted(changes, key=lambda d: (d.verdict != "flipped", d.metric)))
    if comparison.label_forbidden_rate.value > 0:
        yield (
            f"The mask forbids the true label in {_percent(comparison.label_forbidden_rate)} of "
            "the rows: there the constraint or the label is wrong. The log losses leave them out."
        )
    yield Heading("Paired differences")
    for metric, show, _ in _METRICS:
        pairs = [
            (f"{d.first} - {d.second}", show(d.before), show(d.after), d.verdict)
            for d in differences
            if d.metric == metric
        ]
        yield Table((f"difference in {_metric_name(metric)}", *_STAGES, "verdict"), pairs, n_left=4)
    if len(differences) < len(comparison.differences):
        yield "These are the flips and the pairs with a leader. The JSON has all pairs."


def _differences_to_show(comparison: ComparisonFigures) -> list[Difference]:
    if len(comparison.models) <= _MODELS_WITH_ALL_PAIRS:
        return comparison.differences
    leaders = {comparison.ranking_before[0], comparison.ranking_after[0]}
    return [
        d for d in comparison.differences if d.verdict == "flipped" or leaders & {d.first, d.second}
    ]


def _introduction(title: str, result: AuditFigures | ComparisonFigures) -> Iterator[Part]:
    size = f"{_rows(result.n_rows)} with {result.n_classes:,} labels"
    if result.n_ignored:
        size += f", leaving out {result.n_ignored:,} with ignore_index"
    yield f"{title} {size}. 95% intervals are in brackets."
    yield from (f"Warning: {warning}." for warning in result.warnings)


def _with_labels(audit: AuditFigures, facts: list[tuple[str, str]]) -> Iterator[Part]:
    yield Table(
        ("", *_STAGES),
        [
            (
                _metric_name(metric),
                *(show(getattr(audit, f"{metric}_{x}")) for x in ("before", "after")),
            )
            for metric, show, _ in _METRICS
        ],
        n_left=3,
    )
    assert audit.accuracy_change is not None
    assert audit.label_forbidden_rate is not None
    with_labels = [
        ("change in accuracy", _percent(audit.accuracy_change)),
        ("fixed", _rows(audit.n_fixed)),
        ("broken", _listed(audit.n_broken, audit.broken_rows)),
        ("true label forbidden", _percent(audit.label_forbidden_rate)),
    ]
    yield Table((), with_labels + facts, n_left=2)
    if audit.n_label_forbidden:
        yield (
            "The mask forbids the true label in "
            f"{_listed(audit.n_label_forbidden, audit.label_forbidden_rows)}. There the constraint "
            "or the label is wrong, and no model can be right. The log losses leave these rows out."
        )
    if audit.n_label_impossible:
        yield (
            f"The model scores the true label -inf in {_rows(audit.n_label_impossible)}, whose log "
            "loss is infinite. If the scores are masked already, pass the unmasked ones."
        )
    changes = [
        (f"{verb} {one_line(x.shown)}", *(f"{n:,}" for n in (x.n_rows, x.n_fixed, x.n_broken)))
        for verb, labels in (("gains:", audit.labels_gaining), ("loses:", audit.labels_losing))
        for x in (labels or [])[:_SHOWN_LABELS]
    ]
    if changes:
        yield Heading("The labels that gain and lose most")
        yield Table(("true label", "rows", "fixed", "broken"), changes)


def _groups(groups: Mapping[Any, AuditFigures]) -> Iterator[Part]:
    columns = {
        "accuracy before": "accuracy_before",
        "accuracy after": "accuracy_after",
        "true label forbidden": "label_forbidden_rate",
    }
    if next(iter(groups.values())).accuracy_before is None:
        columns = {
            "prediction forbidden": "prediction_forbidden_rate",
            "allowed mass": "allowed_mass",
        }
    largest = set(sorted(groups, key=lambda group: -groups[group].n_rows)[:_SHOWN_GROUPS])
    rows = [
        (
            one_line(group),
            f"{own.n_rows:,}",
            *(_percent(getattr(own, x)) for x in columns.values()),
        )
        for group, own in groups.items()
        if group in largest
    ]
    yield Table(("group", "rows", *columns), rows)
    if len(rows) < len(groups):
        yield f"These are the {len(rows)} largest of {len(groups):,} groups. The JSON has all."


def _headroom(headroom: Interval, audit: AuditFigures) -> str:
    finding = "Recalibrating the unmasked scores gains no more than noise on held-out rows."
    if headroom.sign > 0:
        finding = (
            f"Recalibrating the unmasked scores (a temperature of {audit.temperature:.3g} and a "
            "bias per label) gains that much on held-out rows."
        )
    return (
        f"Headroom: {_number(headroom)} nats a row. {finding} Labels alone can't give the relative "
        "error. For cross-entropy, headroom estimates a lower bound on it, and is no guarantee: a "
        "model without headroom may still be far from the best one."
    )


def _true_errors(by_loss: dict[str, TrueErrors]) -> Table:
    errors = by_loss.values()
    rows = [
        ("before masking (u)", *(_number(x.unconstrained) for x in errors)),
        ("after masking (c)", *(_number(x.constrained) for x in errors)),
        ("gap (c - u)", *(_number(x.gap) for x in errors)),
        ("violations", *(_rows(x.n_violations) for x in errors)),
    ]
    if any(x.n_infinite for x in errors):
        rows.append(("infinite, left out", *(_rows(x.n_infinite) for x in errors)))
    return Table(("relative error", *by_loss), rows, n_left=3)


def _change(difference: Difference) -> str:
    def leader(gap: Interval) -> str:
        first_leads = (gap.sign > 0) == (difference.metric == "accuracy")
        return difference.first if first_leads else difference.second

    before, after = leader(difference.before), leader(difference.after)
    metric, both = _metric_name(difference.metric), f"{difference.first} and {difference.second}"
    if difference.verdict == "flipped":
        return (
            f"The ranking by {metric} flips by more than noise: {before} is the better before "
            f"masking, and {after} after it."
        )
    if difference.verdict == "parted":
        return f"In {metric}, {both} tie within noise before masking; after it, {after} is better."
    return f"In {metric}, {before} is better before masking; after it, {both} tie within noise."


def _rank(name: str, figures: dict[str, Interval], direction: int) -> int:
    """Models with the same value share a rank."""
    own = direction * figures[name].value
    return 1 + sum(direction * other.value > own for other in figures.values())


def _metric_name(metric: str) -> str:
    return metric.replace("_", " ")


def _rows(count: int | None) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _listed(count: int | None, rows: Array | None) -> str:
    if not count or rows is None:
        return _rows(count)
    numbers = ", ".join(map(str, rows[:_SHOWN_ROWS].tolist()))
    return f"{_rows(count)} ({numbers}{', ...' * (count > _SHOWN_ROWS)})"


def _percent(figure: Interval) -> str:
    return _bracketed(figure, percent)


def _number(figure: Interval) -> str:
    return _bracketed(figure, lambda x: f"{x:.4g}")


def _bracketed(figure: Interval, show: Callable[[float], str]) -> str:
    if not math.isfinite(figure.value):
        return "undefined" if math.isnan(figure.value) else str(figure.value)
    return f"{show(figure.value)} [{show(figure.low)}, {show(figure.high)}]"


# The name of each, how it is shown, and the sign of an improvement.
_METRICS = (("accuracy", _percent, 1), ("log_loss", _number, -1))
