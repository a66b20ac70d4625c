"""A sweep as one HTML page."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from itvcore._core import VERSION
from itvcore._engine.results import Results, status
from itvcore._montecarlo.plot import draw_transfer, plot_estimate
from itvcore._montecarlo.result import Estimate
from itvcore._output.outline import Beside, Bullets, Figure, Folded, Heading, Part, Table, facts
from itvcore._output.plotting import (
    HALF_PAGE,
    MAX_PANELS,
    add_legend,
    literal,
    new_panels,
    set_title,
)
from itvcore._output.tables import comma_list
from itvcore._sweep.show import layout, summary
from itvcore._sweep.show.plot import plot
from itvcore._sweep.show.quantity import RATE
from itvcore._sweep.show.records import (
    RUN_COLUMNS,
    Records,
    axes_of,
    format_setting,
    records_of,
    values_of,
    varying,
)

MAX_TABLE_ROWS = 2000
N_WORST_CASES = 5
# More would not fit across a printed page.
MAX_LABELS_SHOWN = 12
_CAPTIONS = {
    "judged_constrained_mean": "The judge's mean error with the mask, with 95% intervals.",
    "gap_mean": "The mean gap, with 95% intervals. Below 0, the mask helps on average.",
}


def outline(results: Results, estimates: Sequence[Estimate]) -> Iterator[Part]:
    records = records_of(results, estimates)
    if not records:
        yield from summary.outline(results, records, estimates)
        return
    yield from (summary.headline(records), *status(results, "sweep"))
    caption = (
        "The share of instances in which the mask raised the relative error, with 95% intervals."
    )
    rates = Figure(partial(plot, records, None, None, RATE.key, width=HALF_PAGE), caption)
    yield Beside([_first_rows(summary.verdict_table(records)), rates])
    yield (
        "For one instance, u is the relative error without the mask, c is that with it, and the "
        "gap is c − u. A gap above 1e-9 · max(u, the loss's scale) is a violation."
    )
    yield from summary.remarks(records)
    yield from (Heading("Figures"), *_figures(records), *_transfers(records, estimates))
    yield from (Heading("Worst cases"), *_worst_cases(records, estimates))
    yield from (Heading("Theory"), Bullets(list(summary.theory(records, estimates))))
    settings = {
        name: comma_list([format_setting(name, value) for value in values_of(records, name)])
        for name in (*axes_of(records), *RUN_COLUMNS)
    }
    yield from (Heading("Settings"), facts({**settings, "report written by": f"itvcore {VERSION}"}))
    yield from (Heading("Cells"), _first_rows(summary.figures_table(records)))
    if len(records) > MAX_TABLE_ROWS:
        yield f"Tables end after {MAX_TABLE_ROWS:,} rows. itvcore report --csv gives all the cells."


def _first_rows(table: Table) -> Table:
    return table._replace(rows=table.rows[:MAX_TABLE_ROWS])


def _figures(records: Records) -> Iterator[Part]:
    yield Beside(
        Figure(partial(plot, records, None, None, value, width=HALF_PAGE), caption)
        for value, caption in _CAPTIONS.items()
        if value in records[0]
    )
    x, *others = layout.axes_by_preference(records)
    if others:
        # Names read best down the side.
        x, y = (x, others[0]) if layout.scale_of(records, x).is_numeric else (others[0], x)
        yield Figure(partial(plot, records, x, y, RATE.key), "The violation rate of each cell.")


def _worst_of_each(records: Records, names: Sequence[str], column: str) -> list[int]:
    """The cell in which `column` is largest, for each value of the named settings. Worst first."""
    cells = [i for i, record in enumerate(records) if record.get(column) is not None]
    worst: dict[tuple[Any, ...], int] = {}
    for i in sorted(cells, key=lambda i: -records[i][column]):
        worst.setdefault(tuple(records[i].get(name) for name in names), i)
    return list(worst.values())


def _transfers(records: Records, estimates: Sequence[Estimate]) -> Iterator[Figure]:
    worst = _worst_of_each(records, ["loss", "judge"], "judged_constrained_mean")
    cells = sorted(worst[:MAX_PANELS])

    def draw() -> Any:
        figure, axes = new_panels(len(cells), smallest=(3, 2.8))
        for i, ax in zip(cells, axes, strict=True):
            draw_transfer(ax, estimates[i])
            set_title(ax, literal(_title(records, i), 240))
        add_legend(axes)
        return figure

    if cells:
        yield Figure(
            draw,
            "The judge's error with the mask against the loss's without it, in the cell of each "
            f"loss where the judge's mean is largest. At most {MAX_PANELS} losses are shown.",
        )


def _title(records: Records, i: int) -> str:
    axes, stale = ["loss", *varying(records, axes_of(records)[1:])], bool(records[i]["stale"])
    return f"Cell {i}{' (stale)' * stale}: {layout.caption(axes, [records[i][x] for x in axes])}"


def _worst_cases(records: Records, estimates: Sequence[Estimate]) -> Iterator[Part]:
    violating = [record if record["n_violations"] else {} for record in records]
    worst = _worst_of_each(violating, ["loss"], "max_gap")
    yield (
        f"The instance with the largest gap, for each of up to {N_WORST_CASES} losses. "
        "itvcore.load_sweep(path)[cell].worst has it in full precision."
        if worst
        else "No cell has a violation."
    )
    for i in worst[:N_WORST_CASES]:
        estimate = estimates[i]
        yield Heading(_title(records, i), level=3)
        yield f"Instance {estimate.worst.index:,} has a gap of {estimate.max_gap:.6g}."
        yield from _instance(estimate)
        gaps = Figure(partial(plot_estimate, estimate, shown=False), f"The gaps of cell {i}.")
        yield Folded("All gaps of this cell", [gaps])


def _instance(estimate: Estimate) -> Iterator[Part]:
    worst = estimate.worst
    scores, probs = worst.scores, worst.probs
    if np.ndim(scores) == 0:
        scores, probs = np.array([0.0, scores]), np.array([1 - probs, probs])
    labels: Sequence[int] = range(len(probs))
    if len(labels) > MAX_LABELS_SHOWN:
        yield f"The {MAX_LABELS_SHOWN} most probable of {len(labels):,} labels:"
        labels = sorted(np.argsort(-probs, kind="stable")[:MAX_LABELS_SHOWN].tolist())
    rows = [
        ["probability", *(f"{probs[j]:.3g}" for j in labels)],
        ["score", *(f"{scores[j]:.3g}" for j in labels)],
        ["allowed", *("yes" if worst.allowed[j] else "no" for j in labels)],
    ]
    yield Table(["label", *map(str, labels)], rows)
