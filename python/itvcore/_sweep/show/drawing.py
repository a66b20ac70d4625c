"""What is drawn in the panels of a sweep's plot."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from itvcore._output.intervals import normal_quantile
from itvcore._output.plotting import literal, series_style
from itvcore._output.tables import percent
from itvcore._runtime.extras import require
from itvcore._sweep.show import layout
from itvcore._sweep.show.layout import Scale
from itvcore._sweep.show.records import Records, groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_TICKS = 30
# What a point can't show by itself: the marker that is drawn over it, and the words for that.
FLAGS = {
    "stale": ("x", "× Stale: computed under a definition that has since been corrected."),
    "unbounded": ("o", "○ No interval: the standard error is infinite."),
}
_FLAG_STYLE: dict[str, Any] = {"color": "black", "linestyle": "", "ms": 9, "fillstyle": "none"}

_LABELS = {
    "violation_rate": "violation rate",
    "unconstrained_mean": "mean u",
    "constrained_mean": "mean c",
    "gap_mean": "mean gap c − u",
    "max_gap": "largest gap",
    "gap_q50": "median gap",
    "gap_q99": "99% point of the gap",
    "gap_q999": "99.9% point of the gap",
}


class Quantity(NamedTuple):
    """A numeric column of the records."""

    key: str

    @property
    def label(self) -> str:
        name = self.key.removeprefix("judged_")
        return "the judge's " * (name != self.key) + _LABELS.get(name, name)

    @property
    def is_rate(self) -> bool:
        return self.key.endswith("violation_rate")

    def has(self, flag: str, record: Mapping[str, Any]) -> bool:
        if flag == "stale":
            return bool(record["stale"])
        low, high = self.interval(record)
        return high - low == math.inf

    def interval(self, record: Mapping[str, Any]) -> tuple[float, float]:
        """Across a real model's rows where the record has that, as it is the wider."""

        def widest(column: str) -> Any:
            across_rows = record.get(f"{column}_across_rows")
            return record[column] if across_rows is None else across_rows

        stem, _, kind = self.key.rpartition("_")
        if self.is_rate:
            return widest(f"{stem}_low"), widest(f"{stem}_high")
        if kind != "mean":
            return math.nan, math.nan
        radius = normal_quantile(0.95) * widest(f"{stem}_stderr")
        return record[self.key] - radius, record[self.key] + radius


def quantities(records: Records) -> dict[str, Quantity]:
    """By their columns' names, and the means by their short names too."""
    keys = [key for key in records[0] if any(isinstance(r[key], int | float) for r in records)]
    return {name: Quantity(key) for key in keys for name in (key, key.removesuffix("_mean"))}


def draw_lines(
    ax: "Axes",
    records: Records,
    x: str,
    scale: Scale,
    quantity: Quantity,
    by_line: Sequence[str],
    lines: Sequence[tuple[Any, ...]],
) -> None:
    grouped = groups(records, by_line)
    for number, key in enumerate(lines):
        points = sorted(grouped.get(key, []), key=lambda record: scale.positions[record[x]])
        if not points:
            continue
        # Names have no order, so their points aren't joined, and stand side by side.
        shift = 0 if scale.is_numeric else 0.6 * ((number + 0.5) / len(lines) - 0.5)
        values = _finite([record[quantity.key] for record in points])
        bounds = _finite([quantity.interval(record) for record in points])
        places = np.array([scale.positions[record[x]] + shift for record in points])
        ax.errorbar(
            places,
            values,
            abs(bounds.T - values),
            capsize=2,
            label=literal(layout.caption(by_line, key), 160),
            **series_style(number) | ({} if scale.is_numeric else {"linestyle": "none"}),
        )
        for flag, (marker, _) in FLAGS.items():
            if chosen := [i for i, record in enumerate(points) if quantity.has(flag, record)]:
                ax.plot(places[chosen], values[chosen], marker=marker, **_FLAG_STYLE)
    positions = list(scale.positions.values())
    if scale.is_numeric and positions[-1] >= 20 * positions[0] > 0:
        ax.set_xscale("log")
    if not scale.is_numeric or len(positions) <= 8:
        _ticks(ax.xaxis, positions, scale)
    ax.set(xlabel=literal(scale.label), ylabel=quantity.label)
    if quantity.is_rate:
        ax.yaxis.set_major_formatter(_percent_ticks())
    else:
        _log_scale_for_outliers(ax, abs(_finite([record[quantity.key] for record in records])))


def _log_scale_for_outliers(ax: "Axes", sizes: Any) -> None:
    """An exponential loss's gap would otherwise flatten all the others."""
    sizes = sizes[sizes > 1e-9]
    if sizes.size and sizes.max() > 100 * np.median(sizes):
        ax.set_yscale("symlog", linthresh=10 ** math.floor(math.log10(np.median(sizes))))


def draw_legend(owner: Any, axes: "Sequence[Axes]") -> None:
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    place = "best" if owner in axes else "outside right center"
    n_columns = math.ceil(len(entries) / 15)
    owner.legend(entries.values(), entries, loc=place, ncols=n_columns, fontsize=8, frameon=False)


def draw_heat_maps(
    figure: "Figure",
    panels: "Sequence[tuple[Axes, Records]]",
    names: Sequence[str],
    scales: Sequence[Scale],
    quantity: Quantity,
) -> None:
    columns, rows = ({value: i for i, value in enumerate(s.positions)} for s in scales)
    grids = np.full((len(panels), len(rows), len(columns)), np.nan)
    for grid, (_, records) in zip(grids, panels, strict=True):
        for record in records:
            grid[rows[record[names[1]]], columns[record[names[0]]]] = record[quantity.key]
    top = float(abs(grids[np.isfinite(grids)]).max(initial=0)) or 1.0
    is_rate = quantity.is_rate
    colours, low = (_rate_colours(), math.ulp(top)) if is_rate else ("RdBu_r", -top)
    origin: Any = "lower" if scales[1].is_numeric else "upper"
    for grid, (ax, records) in zip(grids, panels, strict=True):
        image = ax.imshow(grid, colours, vmin=low, vmax=top, origin=origin, aspect="auto")
        ax.grid(False)
        for record in (record for record in records if record["stale"]):
            corner = columns[record[names[0]]] + 0.35, rows[record[names[1]]] + 0.3
            ax.plot(*corner, marker=FLAGS["stale"][0], **_FLAG_STYLE)
        for axis, scale in zip((ax.xaxis, ax.yaxis), scales, strict=True):
            _ticks(axis, range(len(scale.ticks)), scale)
            axis.set_label_text(literal(scale.label))
        if len(columns) <= 8 and len(rows) <= MAX_TICKS:
            for row, column in np.argwhere(~np.isnan(grid)):
                number = grid[row, column]
                text = f"{100 * number:.3g}%" if is_rate else f"{number:.2g}"
                colour = "white" if 0.6 * top < abs(number) < math.inf else "black"
                ax.text(column, row, text, ha="center", va="center", fontsize=7, color=colour)
    axes = [ax for ax, _ in panels]
    figure.colorbar(
        image, ax=axes, label=quantity.label, format=_percent_ticks() if is_rate else None
    )


def _rate_colours() -> Any:
    """White is kept for no violation at all, so that the rarest one shows."""
    matplotlib = require("matplotlib", "plot")
    oranges = matplotlib.colormaps["Oranges"](np.linspace(0.2, 1, 256))
    return matplotlib.colors.ListedColormap(oranges).with_extremes(under="white", bad="#E3E7EC")


def _ticks(axis: Any, positions: Sequence[float], scale: Scale) -> None:
    step = math.ceil(len(positions) / (10 if scale.is_numeric else MAX_TICKS))
    is_slanted = axis.axis_name == "x" and not scale.is_numeric
    style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    axis.set_ticks(positions[::step], [literal(tick, 36) for tick in scale.ticks[::step]], **style)
    axis.set_ticks([], minor=True)


def _finite(values: Sequence[Any]) -> Any:
    """matplotlib skips NaN silently, but not infinity."""
    return np.where(np.isfinite(values), values, np.nan)


def _percent_ticks() -> Any:
    return require("matplotlib.ticker", "plot").FuncFormatter(lambda rate, _: percent(rate))
