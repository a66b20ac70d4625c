"""A sweep as one HTML page."""

import math
from collections.abc import Sequence

import numpy as np

from itvcore._core import VERSION
from itvcore._montecarlo.result import Estimate
from itvcore._output.html import Page
from itvcore._output.plotting import literal, new_figure
from itvcore._output.tables import comma_list
from itvcore._sweep import layout, tables
from itvcore._sweep.plot import MAX_PANELS, plot
from itvcore._sweep.result import Sweep
from itvcore._sweep.tables import Records

MAX_TABLE_ROWS = 2000
N_WORST_CASES = 5
MAX_LABELS_SHOWN = 30


def build_report(sweep: Sweep, name: str) -> Page:
    records = sweep.to_records()
    page = Page(f"Sweep report: {name}")
    n_violating = sum(record["n_violations"] > 0 for record in records)
    page.paragraph(
        f"Masking raised the relative error in {n_violating:,} of {len(records):,} cells, over "
        f"{sum(record['n_samples'] for record in records):,} random instances in all. For one "
        "instance, u is the relative error without the mask, c is that with it, and the gap is "
        "c − u. A gap above 1e-9 · max(1, u) is a violation."
    )
    for remark in sweep._remarks(records):
        page.paragraph(remark)
    if records:
        _settings(page, records)
        _figures(page, records)
        _transfers(page, sweep, records)
        _table(page, records)
        _worst_cases(page, sweep, records)
    return page


def _settings(page: Page, records: Records) -> None:
    page.heading("Settings")
    facts = {}
    for name in tables.setting_names(records):
        values = tables.values_of(records, name)
        facts[name] = comma_list([tables.format_setting(name, value) for value in values])
    page.facts({**facts, "report written by": f"itvcore {VERSION}"})


def _figures(page: Page, records: Records) -> None:
    page.heading("Figures")
    x, *others = layout.axes_by_preference(records)
    page.figure(
        plot(records, x, None, "violation_rate"),
        f"The violation rate against {x}, with Wilson's 95% intervals.",
    )
    page.figure(
        plot(records, x, None, "gap"),
        f"The mean gap against {x}, with 95% intervals. Below 0, the mask helps on average.",
    )
    if "judge" in tables.axes_of(records):
        page.figure(
            plot(records, x, None, "judged_constrained_mean"),
            f"The judge's mean error with the mask against {x}, with 95% intervals.",
        )
    if others:
        # Names read best down the side.
        if not layout.scale_of(records, x).is_numeric:
            x, others = others[0], [x]
        page.figure(
            plot(records, x, others[0], "violation_rate"),
            f"The violation rate over {x} and {others[0]}.",
        )


def _transfers(page: Page, sweep: Sweep, records: Records) -> None:
    judged = [i for i, record in enumerate(records) if record.get("judge")]
    if not judged:
        return
    cells = sorted(
        sorted(judged, key=lambda i: -records[i]["judged_constrained_mean"])[:MAX_PANELS]
    )
    n_columns = min(len(cells), 3)
    n_rows = math.ceil(len(cells) / n_columns)
    figure, axes = new_figure(n_rows, n_columns, size=(1 + 3.4 * n_columns, 3.2 * n_rows))
    for i, ax in zip(cells, axes, strict=False):
        estimate = sweep[i]
        estimate._draw_transfer(ax)
        ax.set_title(literal(f"cell {i}: {records[i]['loss']}", 40), fontsize=10)
    for spare in axes[len(cells) :]:
        spare.remove()
    chosen = f", in the {MAX_PANELS} cells where its mean is largest" * (len(judged) > MAX_PANELS)
    page.figure(figure, f"The judge's error with the mask against the loss's without it{chosen}.")


def _table(page: Page, records: Records) -> None:
    page.heading("Cells")
    header, rows, n_left = tables.figures_table(records)
    if len(rows) > MAX_TABLE_ROWS:
        page.paragraph(
            f"These are the first {MAX_TABLE_ROWS:,} of {len(rows):,}. itvcore report --csv gives "
            "them all."
        )
    page.table(header, rows[:MAX_TABLE_ROWS], n_left=n_left)


def _worst_cases(page: Page, sweep: Sweep, records: Records) -> None:
    page.heading("Worst cases")
    violating = [i for i, record in enumerate(records) if record["n_violations"]]
    page.paragraph(
        f"The instance with the largest gap in each of the worst cells, up to {N_WORST_CASES}. "
        "itvcore.load_sweep(path)[cell].worst has it in full precision."
        if violating
        else "No cell has a violation."
    )
    axes = tables.varying(records, tables.axes_of(records)) or ["loss"]
    for i in sorted(violating, key=lambda i: -records[i]["max_gap"])[:N_WORST_CASES]:
        estimate = sweep[i]
        page.heading(f"Cell {i}: {layout.caption(axes, [records[i][a] for a in axes])}", level=3)
        page.paragraph(f"Instance {estimate.worst.index:,} has a gap of {estimate.max_gap:.6g}.")
        _instance(page, estimate)
        with page.folded("All gaps of this cell"):
            page.figure(estimate._figure(shown=False), f"The gaps of cell {i}.")


def _instance(page: Page, estimate: Estimate) -> None:
    worst = estimate.worst
    scores, probs = worst.scores, worst.probs
    if np.ndim(scores) == 0:
        scores, probs = np.array([0.0, scores]), np.array([1 - probs, probs])
    labels: Sequence[int] = range(len(probs))
    if len(labels) > MAX_LABELS_SHOWN:
        page.paragraph(f"The {MAX_LABELS_SHOWN} most probable of {len(labels):,} labels:")
        labels = sorted(np.argsort(-probs, kind="stable")[:MAX_LABELS_SHOWN].tolist())
    rows = [
        ["probability", *(f"{probs[j]:.3g}" for j in labels)],
        ["score", *(f"{scores[j]:.3g}" for j in labels)],
        ["allowed", *("yes" if worst.allowed[j] else "no" for j in labels)],
    ]
    page.table(["label", *map(str, labels)], rows)
