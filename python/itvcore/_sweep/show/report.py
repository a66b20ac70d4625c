"""A sweep as one HTML page."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from itvcore._core import VERSION
from itvcore._engine.results import Results
from itvcore._montecarlo.plot import draw_transfer, plot_estimate
from itvcore._montecarlo.result import Estimate
from itvcore._output.outline import Figure, Folded, Heading, Part, Table, facts
from itvcore._output.plotting import literal, new_figure
from itvcore._output.tables import comma_list
from itvcore._sweep.show import layout, summary
from itvcore._sweep.show.plot import MAX_PANELS, plot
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
MAX_LABELS_SHOWN = 30


def outline(results: Results, estimates: Sequence[Estimate]) -> Iterator[Part]:
    records = records_of(results, estimates)
    yield from summary.status(results)
    n_violating = sum(record["n_violations"] > 0 for record in records)
    yield (
        f"Masking raised the relative error in {n_violating:,} of {len(records):,} cells, over "
        f"{sum(record['n_samples'] for record in records):,} random instances in all. For one "
        "instance, u is the relative error without the mask, c is that with it, and the gap is "
        "c − u. A gap above 1e-9 · max(u, the loss's scale) is a violation."
    )
    yield from summary.remarks(records)
    if not records:
        return
    yield Heading("Settings")
    settings = {
        name: comma_list([format_setting(name, value) for value in values_of(records, name)])
        for name in (*axes_of(records), *RUN_COLUMNS)
    }
    yield facts({**settings, "report written by": f"itvcore {VERSION}"})
    yield Heading("Figures")
    yield from _figures(records)
    yield from _transfers(records, estimates)
    yield Heading("Cells")
    if len(records) > MAX_TABLE_ROWS:
        yield (
            f"These are the first {MAX_TABLE_ROWS:,} of {len(records):,}. itvcore report --csv "
            "gives them all."
        )
    table = summary.figures_table(records)
    yield table._replace(rows=table.rows[:MAX_TABLE_ROWS])
    yield Heading("Worst cases")
    yield from _worst_cases(records, estimates)


def _figures(records: Records) -> Iterator[Figure]:
    x, *others = layout.axes_by_preference(records)
    captions = {
        "violation_rate": f"The violation rate against {x}, with 95% intervals.",
        "gap_mean": f"The mean gap against {x}, with 95% intervals. Below 0, the mask helps on "
        "average.",
        "judged_constrained_mean": f"The judge's mean error with the mask against {x}, with 95% "
        "intervals.",
    }
    for value, caption in captions.items():
        if value in records[0]:
            yield Figure(partial(plot, records, x, None, value), caption)
    if others:
        # Names read best down the side.
        x, y = (x, others[0]) if layout.scale_of(records, x).is_numeric else (others[0], x)
        caption = f"The violation rate over {x} and {y}."
        yield Figure(partial(plot, records, x, y, "violation_rate"), caption)


def _transfers(records: Records, estimates: Sequence[Estimate]) -> Iterator[Figure]:
    judged = [i for i, record in enumerate(records) if record.get("judge")]
    judged.sort(key=lambda i: -records[i]["judged_constrained_mean"])
    cells = sorted(judged[:MAX_PANELS])

    def draw() -> Any:
        n_rows = math.ceil(len(cells) / 3)
        size = 1 + 3.4 * math.ceil(len(cells) / n_rows), 3.2 * n_rows
        figure, axes = new_figure(n_rows, len(cells), size=size)
        for i, ax in zip(cells, axes, strict=True):
            draw_transfer(ax, estimates[i])
            ax.set_title(literal(_title(records, i, ["loss"]), 40), fontsize=10)
        return figure

    chosen = f", in the {MAX_PANELS} cells where its mean is largest" * (len(judged) > MAX_PANELS)
    if cells:
        yield Figure(
            draw, f"The judge's error with the mask against the loss's without it{chosen}."
        )


def _title(records: Records, i: int, axes: Sequence[str]) -> str:
    stale = " (stale)" * bool(records[i]["stale"])
    return f"Cell {i}{stale}: {layout.caption(axes, [records[i][name] for name in axes])}"


def _worst_cases(records: Records, estimates: Sequence[Estimate]) -> Iterator[Part]:
    violating = [i for i, record in enumerate(records) if record["n_violations"]]
    yield (
        f"The instance with the largest gap in each of the worst cells, up to {N_WORST_CASES}. "
        "itvcore.load_sweep(path)[cell].worst has it in full precision."
        if violating
        else "No cell has a violation."
    )
    axes = varying(records, axes_of(records)) or ["loss"]
    for i in sorted(violating, key=lambda i: -records[i]["max_gap"])[:N_WORST_CASES]:
        estimate = estimates[i]
        yield Heading(_title(records, i, axes), level=3)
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
