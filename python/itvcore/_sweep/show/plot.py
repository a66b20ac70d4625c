"""A sweep as lines with intervals, or as heat maps: which cells go into which panel."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from itvcore._inputs.errors import suggest
from itvcore._output import plotting
from itvcore._output.plotting import MAX_LINES, MAX_PANELS, literal, wrap
from itvcore._sweep.cells import FIELDS
from itvcore._sweep.show import drawing, layout
from itvcore._sweep.show.layout import Scale
from itvcore._sweep.show.quantity import Quantity
from itvcore._sweep.show.records import Records, axes_of, groups, varying

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Lines that one panel holds before they are spread over several.
_FEW_LINES = 8


def plot(
    records: Records,
    x: str | None,
    y: str | None,
    value: str,
    *,
    ax: "Axes | None" = None,
    width: float | None = None,
    shown: bool = False,
) -> "Figure":
    quantity = _quantity(records, value, y)
    records, scales = _scales([r for r in records if r[quantity.key] is not None], x, y)
    taken = [name for scale in scales for name in (scale.name, *scale.followers)]
    by_panel = [name for name in varying(records, axes_of(records)) if name not in taken]
    by_line = []
    if y is None:
        # The user's ax is one panel, so there everything is a line.
        by_line = by_panel if ax else _line_axes(records, by_panel)
    by_panel = [name for name in by_panel if name not in by_line]
    panels, lines = groups(records, by_panel), list(groups(records, by_line))
    limits = (len(panels), MAX_PANELS, "panels"), (len(lines), MAX_LINES, "lines")
    notes = [f"Only the first {most} of {n:,} {what}" for n, most, what in limits if n > most]
    panels = dict(list(panels.items())[:MAX_PANELS])

    count = len(panels)
    inches = ax.bbox.width / ax.figure.dpi if ax else plotting.figure_width(count, width)
    # Names that don't fit side by side go down the side, or in a heat map stand upright.
    is_crowded = (scales[0].widest + 0.1) * len(scales[0].ticks) > inches / min(count, 3) - 0.9
    is_turned = is_crowded and y is None and not scales[0].is_numeric
    scales = [
        s._replace(ticks=[wrap(literal(t, 120), 0.9 + 0.27 * inches) for t in s.ticks])
        for s in scales
    ]
    side = scales[-1] if y or is_turned else None
    across, down = _smallest_panel(scales[0], side, len(lines))
    # Each further line of a title takes room too.
    smallest = across, down + 0.14 * max(len(_caption(by_panel, key)) // 20 for key in panels)
    figure, axes = plotting.new_panels(count, width, smallest=smallest, ax=ax, shown=shown)
    of_panel = dict(zip(axes, panels.values(), strict=True))
    if y is None:
        for panel, own in of_panel.items():
            grouped = groups(own, by_line)
            named = {_caption(by_line, key): grouped.get(key, []) for key in lines[:MAX_LINES]}
            drawing.draw_lines(panel, records, named, scales[0], quantity, is_turned=is_turned)
    else:
        n_columns = len({panel.bbox.x0 for panel in axes})
        room = (inches - scales[1].widest - 0.5) / n_columns / len(scales[0].ticks)
        drawing.draw_heat_maps(of_panel, scales, quantity, room)
    for panel, key in zip(axes, panels, strict=True):
        if by_panel:
            plotting.set_title(panel, _caption(by_panel, key))
        if panel.bbox.x0 > axes[0].bbox.x0:
            panel.set_ylabel("")
            panel.tick_params(labelleft=not (side or quantity.is_rate))
    plotting.add_legend(axes, given=bool(ax))
    notes += ["Partial: cells or shards are unfinished."] * records[0]["partial"]
    for flag in drawing.FLAGS if y is None else ["stale"]:
        notes += [drawing.FLAGS[flag][1]] * any(quantity.has(flag, record) for record in records)
    if notes and ax:
        plotting.set_title(ax, " ".join(notes))
    elif notes:
        plotting.add_note(figure, notes)
    return figure


def _quantity(records: Records, value: object, y: str | None) -> Quantity:
    """A column by its name, and a mean by its short name too."""
    if not records:
        raise ValueError("no cell of this sweep has results yet, so there is nothing to plot")
    keys = [key for key in records[0] if any(isinstance(r[key], int | float) for r in records)]
    known = {name: key for key in keys for name in (key, key.removesuffix("_mean"))}
    if not isinstance(value, str) or value not in known:
        if isinstance(value, str) and value in records[0]:
            raise ValueError(f"no cell of this sweep has a number for {value}")
        raise ValueError(f"value can't be {value!r:.60}. {suggest(str(value), known)}")
    if y in list(known) and not str(y).startswith((*FIELDS[:-1], "judge_")):
        raise ValueError(f"y is the second axis of a heat map: to draw {y}, pass value={y!r}")
    return Quantity(known[value])


def _scales(records: Records, x: str | None, y: str | None) -> tuple[Records, list[Scale]]:
    if x is None:
        x = next(name for name in [*layout.axes_by_preference(records), "fill"] if name != y)
    taken = [x] if y is None else [x, y]
    for name in taken:
        layout.check_axis(records, name)
    if x == y:
        raise ValueError(f"x and y must be two different axes, but both are {x!r}")
    records = layout.split_off(records, taken)
    if not records:
        raise ValueError(f"no cell has both {x} and {y}: choose other axes")
    return records, [layout.scale_of(records, name) for name in taken]


def _line_axes(records: Records, names: list[str]) -> list[str]:
    """As many of the last axes as make few lines, unless one axis alone makes many."""
    longest = sorted(names, key=lambda name: len(groups(records, [name])))[-1:]
    tails = (names[i:] for i in range(len(names)))
    few = (tail for tail in tails if len(groups(records, tail)) <= _FEW_LINES)
    chosen = longest if len(groups(records, longest)) > _FEW_LINES else next(few, [])
    # A setting that follows from these would only put each line in a panel of its own.
    n_lines = len(groups(records, chosen))
    return [name for name in names if len(groups(records, [*chosen, name])) == n_lines]


def _smallest_panel(across: Scale, side: Scale | None, n_lines: int) -> tuple[float, float]:
    """In inches. `side` is the scale that runs down the side, if any does."""
    if side is None:
        return 2.1, 2.1
    row = max(0.17 + 0.14 * max(tick.count("\n") for tick in side.ticks), min(0.1 * n_lines, 0.6))
    height = 0.8 + row * (min(len(side.ticks), 15) if side.is_numeric else len(side.ticks))
    if side is across:
        return side.widest + 2, height
    width = side.widest + 0.6 * min(len(across.ticks), 10)
    return width, max(height, 1.7) + 0.6 + across.widest * (not across.is_numeric)


def _caption(names: Sequence[str], values: Sequence[Any]) -> str:
    return literal(layout.caption(names, values), 240)
