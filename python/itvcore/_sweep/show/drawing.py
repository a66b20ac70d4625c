"""What is drawn in the panels of a sweep's plot."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from itvcore._montecarlo.evidence import OBSERVED, PROVEN, UNOBSERVED
from itvcore._output import plotting
from itvcore._output.plotting import label_ticks, literal, wrap
from itvcore._output.tables import short_percent
from itvcore._runtime.extras import require
from itvcore._sweep.show.layout import Scale
from itvcore._sweep.show.quantity import Quantity
from itvcore._sweep.show.records import Records, groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What a point can't show by itself: the marker that is drawn over it, and the words for that.
FLAGS = {
    "stale": ("x", "× Stale: computed under a definition that has since been corrected."),
    "unbounded": ("o", "○ No interval: the standard error is infinite."),
}
_FLAG_STYLE: dict[str, Any] = {"color": "black", "linestyle": "", "ms": 9, "fillstyle": "none"}
_PROVEN_STYLE: dict[str, Any] = {"color": "#BFE5D5", "label": "proven 0"}
# Rates get a log scale if the largest is this many times the smallest.
_WIDE_RANGE = 20


def draw_lines(
    ax: "Axes",
    records: Records,
    lines: Mapping[str, Records],
    scale: Scale,
    quantity: Quantity,
    *,
    is_turned: bool,
) -> None:
    """`records` are those of all panels. `is_turned` puts the scale down the side."""
    value_axis = ax.xaxis if is_turned else ax.yaxis
    _lay_along(ax.yaxis if is_turned else ax.xaxis, scale)
    value_axis.set_label_text(wrap(quantity.label, 2))
    zero = _rate_axis(value_axis, records, quantity) if quantity.is_rate else 0
    own = [record for line in lines.values() for record in line]
    # The points that would stand on each other.
    crowds = groups(own, [scale.name, quantity.evidence_key] if scale.is_numeric else [scale.name])
    for number, (label, records_of_line) in enumerate(lines.items()):
        if not records_of_line:
            continue
        line = sorted(records_of_line, key=lambda record: scale.positions[record[scale.name]])
        evidence = np.array([quantity.evidence(record) for record in line])
        is_limit = evidence == UNOBSERVED
        values = np.where(evidence == PROVEN, zero, _finite([*map(quantity.height, line)]))
        errors = abs(_finite([*map(quantity.interval, line)]).T - values)
        errors = np.where(evidence == OBSERVED, errors, is_limit * 0.4 * values)
        places = np.array([_place(record, crowds, scale, quantity) for record in line])
        points = np.array([places, values])[:: -1 if is_turned else 1]
        # Names have no order, so their points aren't joined.
        style = plotting.series_style(number)
        style["linestyle"] = style["linestyle"] if scale.is_numeric else ""
        names = ("xerr", "xuplims") if is_turned else ("yerr", "uplims")
        bars: dict[str, Any] = dict(zip(names, (errors, is_limit), strict=True))
        ax.errorbar(points[0], points[1], label=label, **bars, **style)
        if is_limit.any():
            style |= {"linestyle": "", "mfc": "white", "zorder": 3}
            ax.plot(*points[:, is_limit], **style)
        for flag, (marker, _) in FLAGS.items():
            if chosen := [i for i, record in enumerate(line) if quantity.has(flag, record)]:
                ax.plot(*points[:, chosen], marker=marker, **_FLAG_STYLE)
    shown = set(map(quantity.evidence, records))
    if UNOBSERVED in shown:
        ax.plot([], [], "o", color="black", mfc="white", ms=4.5, label="95% upper limit")
    if PROVEN in shown:
        band = ax.axvline if is_turned else ax.axhline
        band(zero, linewidth=9, zorder=1, solid_capstyle="butt", **_PROVEN_STYLE)
    if not quantity.is_rate:
        plotting.scale_for_outliers(value_axis, _finite([*map(quantity.height, own)]))


def _place(
    record: Mapping[str, Any], crowds: Mapping[Any, Records], scale: Scale, quantity: Quantity
) -> float:
    """Points stand side by side at a name, and where they are zeros that would hide each other."""
    value = record[scale.name]
    position = scale.positions[value]
    if scale.is_numeric and quantity.evidence(record) == OBSERVED:
        return position
    crowd = crowds[(value, quantity.evidence(record)) if scale.is_numeric else (value,)]
    offset = (crowd.index(record) + 0.5) / len(crowd) - 0.5
    if not scale.is_numeric:
        return position + 0.7 * offset
    ticks = np.array(list(scale.positions.values()), float)
    gaps = np.diff(np.log(ticks) if scale.is_log else ticks)
    room = min(0.03 * len(crowd) * gaps.sum(), 0.8 * gaps.min(initial=math.inf))
    return float(position * np.exp(offset * room) if scale.is_log else position + offset * room)


def _lay_along(axis: Any, scale: Scale, *, is_even: bool = False) -> None:
    """`is_even` spaces numbers evenly, as names always are."""
    positions = list(scale.positions.values())
    if not scale.is_numeric:
        ends = -0.5, len(positions) - 0.5
        axis.set_ticks(positions, scale.ticks)
        axis.axes.set(**{"xlim": ends} if axis.axis_name == "x" else {"ylim": ends[::-1]})
    elif is_even:
        label_ticks(axis, lambda place: scale.ticks[int(place)], range(len(positions)))
    else:
        if scale.is_log:
            plotting.log_scale(axis, positions)
        label_ticks(axis, at=positions if len(positions) <= 12 else None)
    axis.set_label_text(wrap(literal(scale.label), 2))


def _rate_axis(axis: Any, records: Records, quantity: Quantity) -> float:
    """Returns the place of a proven 0, which on a log scale is a row of its own below the rest."""
    unproven = [record for record in records if quantity.evidence(record) != PROVEN]
    heights = [quantity.height(record) for record in unproven] or [1]
    lows, highs = np.transpose([*map(quantity.interval, unproven)] or [(1, 1)])
    zero, top, ticks = 0.0, highs.max(), None if unproven else [0.0]
    limits = -0.06 * top, 1.05 * top
    if max(heights) >= _WIDE_RANGE * min(heights):
        plotting.log_scale(axis, heights)
        bottom = min(lows[lows > 0].min(initial=1), 0.5 * min(heights))
        margin = (top / bottom) ** 0.05
        steps = (1, 3) if top < 200 * bottom else (1,)
        ticks = [x for n in range(-20, 1) for step in steps if bottom <= (x := step * 10.0**n) <= 1]
        if len(unproven) < len(records):
            zero = bottom = bottom / margin**2
            ticks.append(zero)
        limits = bottom / margin, top * margin
    at_zero = "proven 0" if len(unproven) < len(records) else "0%"
    label_ticks(axis, lambda rate: at_zero if rate == zero else short_percent(rate), ticks)
    axis.axes.set(**{f"{axis.axis_name}lim": limits})
    return zero


def draw_heat_maps(
    panels: "Mapping[Axes, Records]", scales: Sequence[Scale], quantity: Quantity, room: float
) -> None:
    """`room` is the width of a cell in inches."""
    columns, rows = ({value: i for i, value in enumerate(s.positions)} for s in scales)
    values = _finite([record[quantity.key] for own in panels.values() for record in own])
    colours = _colours(abs(values[abs(values) > 0]), quantity.is_rate)
    for ax, records in panels.items():
        grid = np.full((len(rows), len(columns)), np.nan)
        for record in records:
            y, x = rows[record[scales[1].name]], columns[record[scales[0].name]]
            grid[y, x] = value = record[quantity.key]
            if quantity.evidence(record) == PROVEN:
                ax.fill_between([x - 0.5, x + 0.5], y - 0.5, y + 0.5, **_PROVEN_STYLE, lw=0)
            if room >= 0.55 and (len(rows) <= 20 or not scales[1].is_numeric):
                is_dark = math.isfinite(value) and colours["norm"](abs(value)) > 0.7
                style = {"color": "white" if is_dark else "black", "fontsize": "x-small"}
                ax.text(x, y, quantity.text(record), style, ha="center", va="center")
            if record["stale"]:
                ax.plot(x + 0.4, y, marker=FLAGS["stale"][0], **_FLAG_STYLE)
        if UNOBSERVED in map(quantity.evidence, records):
            ax.plot([], [], "ks", mfc="white", label="none seen")
        image = ax.imshow(grid, aspect="auto", origin="lower", **colours)
        ax.grid(False)
        for axis, scale in zip((ax.xaxis, ax.yaxis), scales, strict=True):
            _lay_along(axis, scale, is_even=True)
        ax.tick_params(
            "x", labelrotation=90 * (not scales[0].is_numeric and scales[0].widest > room)
        )
    # In any other layout, a bar below would cover the ticks.
    is_below = ax.figure.get_constrained_layout()
    owners, side = (list(panels), "bottom") if is_below else (ax, "right")
    bar = ax.figure.colorbar(image, ax=owners, location=side, aspect=40, pad=0.02)
    bar.set_label(wrap(quantity.label, 2), fontsize=plotting.FONT_SIZE)
    bar.ax.tick_params(labelsize=plotting.FONT_SIZE)
    text = short_percent if quantity.is_rate else "{:g}".format
    label_ticks(bar.ax.xaxis if is_below else bar.ax.yaxis, text)


def _colours(sizes: Any, is_rate: bool) -> dict[str, Any]:
    """White is kept for no violation at all, so that the rarest one shows."""
    matplotlib = require("matplotlib", "plot")
    low, top = (sizes.min(), sizes.max()) if sizes.size else (1, 1)
    if not is_rate:
        colours = matplotlib.colormaps["RdBu_r"].with_extremes(bad="#E3E7EC")
        return {"cmap": colours, "norm": matplotlib.colors.Normalize(-top, top)}
    norm = matplotlib.colors.Normalize(math.ulp(top), top)
    if top >= _WIDE_RANGE * low:
        norm = matplotlib.colors.SymLogNorm(low / 2, vmin=low / 2, vmax=top)
    oranges = matplotlib.colormaps["Oranges"](np.linspace(0.2, 1, 256))
    colours = matplotlib.colors.ListedColormap(oranges).with_extremes(under="white", bad="#E3E7EC")
    return {"cmap": colours, "norm": norm}


def _finite(values: Sequence[Any]) -> Any:
    """matplotlib skips NaN silently, but not infinity."""
    return np.where(np.isfinite(values), values, np.nan)
