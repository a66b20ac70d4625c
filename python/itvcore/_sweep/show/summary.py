"""A sweep's verdicts and its table, and what its reader must know."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from itvcore._engine.results import Results, status
from itvcore._losses.info import FINITE_FILL, NO_THEORY, theory_in_words
from itvcore._montecarlo.evidence import OBSERVED, PROVEN, RARE_HINT, UNOBSERVED, theory_of
from itvcore._montecarlo.result import Estimate
from itvcore._output.outline import Marked, Part, Table, facts
from itvcore._output.tables import comma_list, percent
from itvcore._sweep.show.quantity import RATE
from itvcore._sweep.show.records import RUN_COLUMNS, Records, axes_of, format_setting, varying

_JUDGES_ERROR = "judged_constrained_mean"
# For each kind of evidence, from the worst news down: a page's tone, and the verdict.
_VERDICTS: dict[str, tuple[Literal["good", "bad", "open"], str]] = {
    OBSERVED: ("bad", "violated: {up_to}{rate}"),
    UNOBSERVED: ("open", "none seen: {rate}"),
    PROVEN: ("good", "proven: never"),
}


def outline(results: Results, records: Records, estimates: Sequence[Estimate]) -> Iterator[Part]:
    if not records:
        yield from ("No cell has results yet.", *status(results, "sweep"))
        return
    yield from (headline(records), *status(results, "sweep"))
    yield verdict_table(records)
    names = [*axes_of(records), *RUN_COLUMNS]
    differing = varying(records, names)
    yield facts({n: format_setting(n, records[0][n]) for n in names if n not in differing})
    yield figures_table(records)
    yield from (*remarks(records), *theory(records, estimates))


def headline(records: Records) -> str:
    counts = Counter(map(RATE.evidence, records))
    return (
        f"Masking raised the relative error in {counts[OBSERVED]:,} of {len(records):,} cells."
        + f" In {counts[PROVEN]:,} it provably never does." * bool(counts[PROVEN])
        + f" In {counts[UNOBSERVED]:,} no violation was seen, which is no proof."
        * bool(counts[UNOBSERVED])
    )


def verdict_table(records: Records) -> Table:
    """A row for each loss, and a column for each way to mask, as the proofs depend on it."""
    losses: dict[Any, dict[str, list[Any]]] = {}
    for record in records:
        way = "exact mask" if record["fill"] == -math.inf else "finite fill"
        row = losses.setdefault((record["loss"], record.get("class_weights")), {})
        row.setdefault(way, []).append(record)
    ways = sorted({way for row in losses.values() for way in row})
    rows, has_judge = [], _JUDGES_ERROR in records[0]
    for row in losses.values():
        cells = [record for own in row.values() for record in own]
        verdicts = [_verdict(row[way]) if way in row else "" for way in ways]
        violating = f"{sum(bool(record['n_violations']) for record in cells):,} of {len(cells):,}"
        # A loss that preserves its own error can still lose accuracy, which a judge shows.
        judged = [x for record in cells if (x := record.get(_JUDGES_ERROR)) is not None]
        worst = f"up to {max(judged):.2g}" if judged else ""
        rows.append([_loss_name(cells[0]), *verdicts, violating, *[worst] * has_judge])
    header = ["loss", *ways, "cells violated", *["judge's mean c"] * has_judge]
    return Table(header, rows, 1 + len(ways))


def _verdict(records: Records) -> Marked:
    evidence = next(kind for kind in _VERDICTS if kind in map(RATE.evidence, records))
    worst = max((r for r in records if RATE.evidence(r) == evidence), key=RATE.height)
    tone, words = _VERDICTS[evidence]
    stale = " (stale)" * any(record["stale"] for record in records)
    return Marked(
        words.format(up_to="up to " * (len(records) > 1), rate=RATE.text(worst)) + stale, tone
    )


def _loss_name(record: Mapping[str, Any]) -> str:
    weights = record.get("class_weights")
    weighted = f" with the weights {format_setting('class_weights', weights)}" * bool(weights)
    return format_setting("loss", record["loss"]) + weighted


def figures_table(records: Records) -> Table:
    axes = varying(records, axes_of(records))
    settings = axes + varying(records, ["n_samples"])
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


def _figures(record: Mapping[str, Any]) -> dict[str, object]:
    """The figures that a cell lacks are empty."""

    def number(column: str, digits: int) -> str:
        return "" if record.get(column) is None else f"{record[column]:.{digits}g}"

    def interval(suffix: str) -> str:
        ends: list[Any] = [record.get(f"violation_{end}{suffix}") for end in ("low", "high")]
        is_shown = None not in ends and RATE.evidence(record) != PROVEN
        return " to ".join(map(percent, ends)) if is_shown else ""

    notes = {
        "stale": record["stale"],
        "stopped early": record["stopped_early"],
        "unfinished": not record["finished"],
        f"{record['n_infinite']:,} infinite": record["n_infinite"],
        f"{record['n_raised']:,} raised": record["n_raised"],
        "dominated": record["dominated"],
    }
    rate = percent(record["violation_rate"]) if record["n_violations"] else RATE.text(record)
    return {
        "violations": f"{record['n_violations']:,}",
        "rate": Marked(rate, _VERDICTS[RATE.evidence(record)][0]),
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


def remarks(records: Records) -> Iterator[str]:
    if UNOBSERVED in map(RATE.evidence, records):
        yield (
            'A rate after "<" is the upper end of a 95% interval. It holds for these samplers only '
            f"and is no proof: find_counterexample (itvcore check) looks harder. {RARE_HINT}"
        )
    if any(record["n_violations"] and record["fill"] > -math.inf for record in records):
        yield FINITE_FILL
    sentences = {
        "n_infinite": "The means leave out instances whose relative error is infinite.",
        "n_raised": "Raised instances had scores at or below the fill, which were lifted above it.",
        "dominated": "Where a few instances dominate a mean, its standard error is infinite.",
        "gap_stderr_across_rows": "Cells on your own arrays are about those rows only. For "
        "other rows like them, take the interval and the error across rows.",
    }
    yield from (text for name, text in sentences.items() if any(r.get(name) for r in records))


def theory(records: Records, estimates: Sequence[Estimate]) -> Iterator[str]:
    """What theory says of each loss, with those of which it says the same taken together."""
    losses: dict[str, dict[str, None]] = {}
    for record, info in zip(records, map(theory_of, estimates), strict=True):
        words = theory_in_words(info) if info else NO_THEORY
        losses.setdefault(words, {})[_loss_name(record)] = None
    yield from (f"{comma_list(list(names))}. {words}" for words, names in losses.items())
