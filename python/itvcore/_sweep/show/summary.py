"""A sweep's table, and what its reader must know."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from itvcore._engine.results import Results
from itvcore._engine.shards import describe_missing
from itvcore._losses.info import loss_info, theory_in_words
from itvcore._output.outline import Part, Table, facts
from itvcore._output.tables import comma_list, percent
from itvcore._sweep.cells import CUSTOM
from itvcore._sweep.show.records import RUN_COLUMNS, Records, axes_of, format_setting, varying


def outline(results: Results, records: Records) -> Iterator[Part]:
    names = [*axes_of(records), *RUN_COLUMNS] if records else []
    differing = varying(records, names)
    yield facts({n: format_setting(n, records[0][n]) for n in names if n not in differing})
    yield figures_table(records) if records else "No cell has results yet."
    yield from status(results)
    yield from remarks(records)


def figures_table(records: Records) -> Table:
    axes = varying(records, axes_of(records))
    settings = axes + varying(records, ("n_samples", "numerics_version"))
    rows = [
        {
            "cell": str(i),
            **{name: format_setting(name, r[name]) for name in settings},
            **_figures(r),
        }
        for i, r in enumerate(records)
    ]
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(header, [[row[name] for name in header] for row in rows], 1 + len(axes))


def _figures(record: Mapping[str, Any]) -> dict[str, str]:
    """The figures that a cell lacks are empty."""

    def number(column: str, digits: int) -> str:
        return "" if record.get(column) is None else f"{record[column]:.{digits}g}"

    def interval(suffix: str) -> str:
        ends = [record.get(f"violation_{end}{suffix}") for end in ("low", "high")]
        return " to ".join(percent(end) for end in ends if end is not None)

    notes = {
        "stale": record["stale"],
        "stopped early": record["stopped_early"],
        "unfinished": not record["finished"],
        f"{record['n_infinite']:,} infinite": record["n_infinite"],
        f"{record['n_raised']:,} raised": record["n_raised"],
        "dominated": record["dominated"],
    }
    return {
        "violations": f"{record['n_violations']:,}",
        "rate": percent(record["violation_rate"]),
        "95% interval": interval(""),
        "across rows": interval("_across_rows"),
        "mean gap": number("gap_mean", 4),
        "std. error": number("gap_stderr", 2),
        "error across rows": number("gap_stderr_across_rows", 2),
        "largest gap": number("max_gap", 4),
        "judge's mean u": number("judged_unconstrained_mean", 4),
        "judge's mean c": number("judged_constrained_mean", 4),
        "note": ", ".join(note for note, applies in notes.items() if applies),
    }


def status(results: Results) -> Iterator[str]:
    """What is stale or missing."""
    for cause, count in Counter(result.snapshot.stale for result in results.cells).items():
        if cause:
            yield f"Stale cells: {count:,}. {cause} Running the sweep again computes them anew."
    if results.shard and results.is_partial:
        yield f"Partial: these figures are of shard {results.shard} alone. merge joins the shards."
    if results.missing_shards:
        yield describe_missing(results.missing_shards)
    elif results.n_unfinished:
        yield (
            f"Unfinished cells: {results.n_unfinished:,}. Those that have begun show their samples "
            "so far. Running the sweep again resumes them."
        )


def remarks(records: Records) -> Iterator[str]:
    if n_clean := sum(not record["n_violations"] for record in records):
        yield (
            f"Cells without a violation: {n_clean:,} of {len(records):,}. That holds for these "
            "samplers only and is no proof: find_counterexample (itvcore check) looks harder."
        )
    sentences = {
        "n_infinite": "The means leave out instances whose relative error is infinite.",
        "n_raised": "Raised instances had scores at or below the fill, which were lifted above it.",
        "dominated": "Where a few instances dominate a mean, its standard error is infinite.",
        "gap_stderr_across_rows": "Cells on your own arrays are about those rows only. For "
        "other rows like them, take the interval and the error across rows.",
    }
    yield from (text for name, text in sentences.items() if any(r.get(name) for r in records))
    yield from _verdicts(records)


def _verdicts(records: Records) -> Iterator[str]:
    """What theory says of each loss, with those of which it says the same taken together."""
    cases = {
        (r["loss"], r.get("class_weights"), r["fill"] == -math.inf): r["fill"] for r in records
    }
    losses: dict[str, dict[str, None]] = {}
    for (loss, weights, _), fill in cases.items():
        words = "Theory says nothing of a loss of your own: try find_counterexample."
        if loss.name != CUSTOM:
            values = weights and weights.parameters["values"]
            try:
                words = theory_in_words(loss_info(loss.text, fill, class_weights=values))
            except ValueError:
                # A later release's checkpoint may have a loss that this one doesn't know.
                continue
        name = format_setting("loss", loss)
        if weights:
            name += f" with the weights {format_setting('class_weights', weights)}"
        losses.setdefault(words, {})[name] = None
    yield from (f"{comma_list(list(names))}. {words}" for words, names in losses.items())
