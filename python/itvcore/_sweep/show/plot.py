"""A sweep as lines with intervals, or as heat maps."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from itvcore._inputs.errors import suggest
from itvcore._output.plotting import literal, new_figure
from itvcore._sweep.cells import FIELDS
from itvcore._sweep.show import drawing, layout
from itvcore._sweep.show.layout import Scale
from itvcore._sweep.show.records import Records, free_axes, groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 12
# Lines that one panel holds before they are spread over several, and the most that it ever does.
_FEW_LINES, MAX_LINES = 8, 30


def plot(
    records: Records,
    x: str | None,
    y: str | None,
    value: str,
    *,
    ax: "Axes | None" = None,
    shown: bool = False,
) -> "Figure":
    if not records:
        raise ValueError("no cell of this sweep has results yet, so there is nothing to plot")
    known = drawing.quantities(records)
    if not isinstance(value, str) or value not in known:
        if isinstance(value, str) and value in records[0]:
            raise ValueError(f"no cell of this sweep has a number for {value}")
        raise ValueError(f"value can't be {value!r:.60}. {suggest(str(value), known)}")
    quantity = known[value]
    records = [record for record in records if record[quantity.key] is not None]
    if x is None:
        x = next(name for name in [*layout.axes_by_preference(records), "fill"] if name != y)
    taken = [x] if y is None else [x, y]
    if y in list(known) and not str(y).startswith((*FIELDS[:-1], "judge_")):
        raise ValueError(f"y is the second axis of a heat map: to draw {y}, pass value={y!r}")
    for name in taken:
        layout.check_axis(records, name)
    if x == y:
        raise ValueError(f"x and y must be two different axes, but both are {x!r}")

    records = layout.split_off(records, taken)
    if not records:
        raise ValueError(f"no cell has both {x} and {y}: choose other axes")
    by_panel = free_axes(records, taken)
    by_line: list[str] = []
    if y is None:
        is_few = ax is not None or len(groups(records, by_panel)) <= _FEW_LINES
        by_line, by_panel = (by_panel, []) if is_few else (by_panel[-1:], by_panel[:-1])
    panels = groups(records, by_panel)
    scales = [layout.scale_of(records, name) for name in taken]
    figure, axes = _panels(len(panels), scales, bool(by_line), ax, shown)
    for panel, key in zip(axes, panels, strict=False):
        if by_panel:
            panel.set_title(literal(layout.caption(by_panel, key), 48), fontsize=10)

    lines = list(groups(records, by_line))
    drawn = list(zip(axes, panels.values(), strict=False))
    if y is None:
        for panel in axes[1:] if quantity.is_rate else ():
            panel.sharey(axes[0])
        for panel, chosen in drawn:
            drawing.draw_lines(panel, chosen, x, scales[0], quantity, by_line, lines[:MAX_LINES])
        if by_line:
            drawing.draw_legend(figure if ax is None else ax, axes)
    else:
        drawing.draw_heat_maps(figure, drawn, taken, scales, quantity)
    left_out = [
        f"the first {limit} of {count:,} {what}"
        for what, count, limit in (
            ("panels", len(panels), MAX_PANELS),
            ("lines", len(lines), MAX_LINES),
        )
        if count > limit
    ]
    notes = [f"Only {' and '.join(left_out)}"] * bool(left_out)
    notes += ["Partial: cells or shards are unfinished."] * records[0]["partial"]
    for flag in drawing.FLAGS if y is None else ["stale"]:
        notes += [drawing.FLAGS[flag][1]] * any(quantity.has(flag, record) for record in records)
    if notes:
        (figure.suptitle if ax is None else ax.set_title)("\n".join(notes), fontsize=10)
    return figure


def _panels(
    count: int, scales: Sequence[Scale], has_legend: bool, ax: "Axes | None", shown: bool
) -> "tuple[Figure, list[Axes]]":
    if ax is not None:
        if count > 1:
            raise ValueError(f"this plot has {count} panels: leave ax out, or choose fewer cells")
        figure: Any = ax.figure
        return figure, [ax]
    count = min(count, MAX_PANELS)
    n_names = [
        0 if scale.is_numeric else min(len(scale.ticks), drawing.MAX_TICKS) for scale in scales
    ]
    width, height = (6.0, 4.0) if count == 1 else (3.6, 3.0)
    width, height = max(width, 1 + 0.3 * n_names[0]), height + 1.0 * bool(n_names[0])
    if len(scales) == 2:
        width, height = width + 1.2 * bool(n_names[1]), max(height, 1.2 + 0.25 * n_names[1])
    n_rows = math.ceil(count / max(1, int(11 // width)))
    n_columns = math.ceil(count / n_rows)
    size = (n_columns * width + (2.0 if has_legend else 0.8), n_rows * height)
    return new_figure(n_rows, count, size=size, shown=shown)
