"""The words and tables of the summaries."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from itvcore._audit.figures import (
    AuditFigures,
    ComparisonFigures,
    Difference,
    Interval,
    SharedFigures,
    TrueErrors,
)
from itvcore._inputs.arrays import Array
from itvcore._output.outline import Heading, Part, Table, facts
from itvcore._output.tables import percent

_SHOWN_LABELS = 5
_SHOWN_ROWS = 8
_SHOWN_GROUPS = 50
_MODELS_WITH_ALL_PAIRS = 4
_STAGES = ("before masking", "after masking")
_ONE_TEXT = "One text can't show how texts vary, so it gives no interval: any value is possible."


def describe_audit(audit: AuditFigures) -> Iterator[Part]:
    yield from _introduction("Audit of", audit)
    if audit.scores_are == "probs":
        yield "The scores were read as probabilities."
    if not audit.n_rows:
        return
    yield Heading(f"What the {'chain' if audit.n_sequences else 'mask'} does")
    of_mask = {
        "prediction forbidden": _percent(audit.prediction_forbidden_rate),
        "allowed mass": _percent(audit.allowed_mass),
        "infeasible": f"{_rows(audit.n_infeasible)}, rejected",
    }
    if audit.headroom is None:
        yield facts(of_mask)
        yield "Without labels there is no accuracy, log loss or headroom."
    else:
        yield from _with_labels(audit, of_mask)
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
    if names := [name for name, kind in comparison.scores_are.items() if kind == "probs"]:
        yield f"The scores of {', '.join(names)} were read as probabilities."
    if not comparison.n_rows:
        return
    yield Heading("Ranking")
    names = comparison.ranking_after
    metrics = _metrics_of(comparison.models[names[0]])
    for metric, show, direction in metrics:
        stages = zip(*(_stages(comparison.models[name], metric) for name in names), strict=True)
        columns = [[f"#{_rank(x, own, direction)}: {show(x)}" for x in own] for own in stages]
        rows = list(zip(names, *columns, strict=True))
        yield Table((_metric_name(metric), *_STAGES), rows, n_left=3)
    differences = _differences_to_show(comparison)
    changes = [d for d in differences if d.verdict in ("flipped", "parted", "merged")]
    if all(difference.verdict == "tied" for difference in comparison.differences):
        yield "All models tie within noise. No ranking flips by more than noise."
    elif not any(difference.verdict == "flipped" for difference in changes):
        yield "No ranking flips by more than noise."
    yield from map(_change, sorted(changes, key=lambda d: (d.verdict != "flipped", d.metric)))
    if comparison.n_sequences:
        invalid = ", ".join(f"{comparison.models[x].n_invalid_before:,} for {x}" for x in names)
        yield f"Sequences that are invalid before masking: {invalid}."
        yield from _chain_caveats(comparison, comparison.models[names[0]].span_f1_before, None)
    elif comparison.label_forbidden_rate.value > 0:
        yield (
            f"The mask forbids the true label in {_percent(comparison.label_forbidden_rate)} of "
            "the rows: there the constraint or the label is wrong. The log losses leave them out."
        )
    yield Heading("Paired differences")
    if not comparison.stale:
        yield "The intervals below are widened so that, at 95%, all of them hold at once."
    for metric, show, _ in metrics:
        pairs = [
            (f"{d.first} - {d.second}", *map(show, _judged(d)), d.verdict)
            for d in differences
            if d.metric == metric
        ]
        yield Table((f"difference in {_metric_name(metric)}", *_STAGES, "verdict"), pairs, n_left=4)
    if len(differences) < len(comparison.differences):
        yield "These are the flips and the pairs with a leader. The JSON has all pairs."


def _judged(difference: Difference) -> tuple[Interval, Interval]:
    """The intervals behind the verdict. A stale comparison has no joint ones."""
    return difference.joint_before or difference.before, difference.joint_after or difference.after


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
    if result.n_sequences:
        yield (
            f"The rows are the positions of {_sequences(result.n_sequences)}. Before masking, each "
            "takes its best tag. After it, the chain takes the most probable valid sequence."
        )
    if result.stale:
        yield f"This stored result is stale: {result.stale}. Compute it again."
    yield from (f"Warning: {warning}." for warning in result.warnings)
    if result.n_sequences and result.n_independent == 1 < result.n_rows:
        yield _ONE_TEXT
    elif result.n_independent == 1 < result.n_rows:
        yield (
            f"All rows lie in one text, the first axis of the scores. {_ONE_TEXT} If the rows are "
            "independent, pass scores with two axes."
        )
    elif result.n_independent < result.n_rows:
        yield f"The intervals rest on {result.n_independent:,} independent texts, the first axis."
    elif result.n_rows == 1:
        yield "One row can't show how rows vary, so a mean has no interval: any value is possible."


def _with_labels(audit: AuditFigures, of_mask: dict[str, str]) -> Iterator[Part]:
    rows = [(_metric_name(x), *map(show, _stages(audit, x))) for x, show, _ in _metrics_of(audit)]
    yield Table(("", *_STAGES), rows, n_left=3)
    assert audit.accuracy_change is not None
    assert audit.label_forbidden_rate is not None
    of_labels = {
        "change in accuracy": _percent(audit.accuracy_change),
        "fixed": _rows(audit.n_fixed),
        "broken": _listed(audit.n_broken, audit.broken_rows),
    }
    if audit.n_sequences:
        yield facts(of_labels | _of_chain(audit))
        yield from _chain_caveats(audit, audit.span_f1_before, audit.label_forbidden_rows)
    else:
        forbidden = {"true label forbidden": _percent(audit.label_forbidden_rate)}
        yield facts(of_labels | forbidden | of_mask)
    if audit.n_label_forbidden and not audit.n_sequences:
        yield (
            "The mask forbids the true label in "
            f"{_listed(audit.n_label_forbidden, audit.label_forbidden_rows)}. There the constraint "
            "or the label is wrong, and no model can be right. The log losses leave these rows out."
        )
    if audit.n_label_impossible:
        score = "a probability of 0" if audit.scores_are == "probs" else "-inf"
        yield (
            f"The model scores the true label {score} in {_rows(audit.n_label_impossible)}, whose "
            "log loss is infinite."
        )
    changes = [
        (f"{verb} {x.shown}", *(f"{n:,}" for n in (x.n_rows, x.n_fixed, x.n_broken)))
        for verb, labels in (("gains:", audit.labels_gaining), ("loses:", audit.labels_losing))
        for x in (labels or [])[:_SHOWN_LABELS]
    ]
    if changes:
        yield Heading("The labels that gain and lose most")
        yield Table(("true label", "rows", "fixed", "broken"), changes)


def _of_chain(audit: AuditFigures) -> dict[str, str]:
    change, invalid = audit.span_f1_change, _percent(audit.prediction_forbidden_rate)
    return ({"change in span F1": _percent(change)} if change else {}) | {
        "invalid before masking": f"{_sequences(audit.n_invalid_before)}, {invalid}",
        "probability of validity": _percent(audit.allowed_mass),
        "infeasible": f"{_sequences(audit.n_infeasible)}, rejected",
    }


def _chain_caveats(
    result: SharedFigures, span_f1: Interval | None, numbers: Array | None
) -> Iterator[Part]:
    if span_f1 is None:
        yield "This chain has no tagging scheme. For span F1, make it with Chain.from_tags."
    if count := result.n_label_forbidden:
        yield (
            f"The true tags break the chain in {_listed(count, numbers, _sequences)}. There the "
            "scheme or a tag is wrong, and the chain can't get every tag right. The log losses "
            f"leave these out{', and F1 counts only their well-formed spans' * bool(span_f1)}."
        )


def _groups(groups: Mapping[Any, AuditFigures]) -> Iterator[Part]:
    columns = {
        "accuracy before": "accuracy_before",
        "accuracy after": "accuracy_after",
        "true label forbidden": "label_forbidden_rate",
    }
    if (first := next(iter(groups.values()))).span_f1_before:
        columns = {"span F1 before": "span_f1_before", "span F1 after": "span_f1_after"}
    elif first.accuracy_before is None:
        columns = {
            "prediction forbidden": "prediction_forbidden_rate",
            "allowed mass": "allowed_mass",
        }
    largest = set(sorted(groups, key=lambda group: -groups[group].n_rows)[:_SHOWN_GROUPS])
    rows = [
        (str(group), f"{own.n_rows:,}", *(_percent(getattr(own, x)) for x in columns.values()))
        for group, own in groups.items()
        if group in largest
    ]
    yield Table(("group", "rows", *columns), rows)
    if any(groups[group].n_independent == 1 < groups[group].n_rows for group in largest):
        yield f"Some groups lie in one text. {_ONE_TEXT}"
    if len(rows) < len(groups):
        yield f"These are the {len(rows)} largest of {len(groups):,} groups. The JSON has all."


def _headroom(headroom: Interval, audit: AuditFigures) -> str:
    finding = "Recalibrating the unmasked scores gains no more than noise on held-out rows."
    if audit.n_independent < 2:
        finding = "Without an interval, that may be noise."
    elif headroom.sign > 0:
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
        first_leads = (gap.sign > 0) == (difference.metric != "log_loss")
        return difference.first if first_leads else difference.second

    before, after = map(leader, _judged(difference))
    metric, both = _metric_name(difference.metric), f"{difference.first} and {difference.second}"
    if difference.verdict == "flipped":
        return (
            f"The ranking by {metric} flips by more than noise: {before} is the better before "
            f"masking, and {after} after it."
        )
    if difference.verdict == "parted":
        return f"In {metric}, {both} tie within noise before masking; after it, {after} is better."
    return f"In {metric}, {before} is better before masking; after it, {both} tie within noise."


def _stages(model: object, metric: str) -> list[Interval]:
    return [getattr(model, f"{metric}_{when}") for when in ("before", "after")]


def _metrics_of(model: object) -> list[tuple[str, Callable[[Interval], str], int]]:
    return [metric for metric in _METRICS if _stages(model, metric[0])[0]]


def _rank(own: Interval, figures: Iterable[Interval], direction: int) -> int:
    """Models with the same value share a rank."""
    return 1 + sum(direction * other.value > direction * own.value for other in figures)


def _metric_name(metric: str) -> str:
    return metric.replace("_", " ").replace("f1", "F1")


def _rows(count: int | None) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _sequences(count: int | None) -> str:
    return _rows(count).replace("row", "sequence")


def _listed(count: int | None, rows: Array | None, counted: Callable[..., str] = _rows) -> str:
    if not count or rows is None:
        return counted(count)
    numbers = ", ".join(map(str, rows[:_SHOWN_ROWS].tolist()))
    return f"{counted(count)} ({numbers}{', ...' * (count > _SHOWN_ROWS)})"


def _percent(figure: Interval) -> str:
    return _bracketed(figure, percent)


def _number(figure: Interval) -> str:
    return _bracketed(figure, lambda x: f"{x:.4g}")


def _bracketed(figure: Interval, show: Callable[[float], str]) -> str:
    if not math.isfinite(figure.value):
        return "undefined" if math.isnan(figure.value) else str(figure.value)
    return f"{show(figure.value)} [{show(figure.low)}, {show(figure.high)}]"


# The name of each, how it is shown, and the sign of an improvement.
_METRICS = (("accuracy", _percent, 1), ("span_f1", _percent, 1), ("log_loss", _number, -1))
