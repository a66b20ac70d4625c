"""What all plots share. matplotlib loads on first use, and its global settings are left alone.

A plot takes its panels from `new_panels`, draws, and ends with `add_legend`. Text has the same size
at every width, so a figure is made at the size at which it will be printed, and never scaled.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from itvcore._inputs.scalars import as_float
from itvcore._output.tables import one_line
from itvcore._runtime.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
CALM, ALARM = COLOURS[:2]
MUTED = "#7A8494"
# Their numbers have no common factor, so up to 36 lines differ even without colour.
_MARKERS, _DASHES = "osD^P*<>p", ("-", "--", ":", "-.")
# A plot with more shows the first so many, and says so.
MAX_LINES, MAX_PANELS = 30, 12
# 8.3 points, unless the user has changed matplotlib's font.size.
FONT_SIZE = "small"
# In inches: a wide character of that size, and a figure that takes half of a page's width.
CHARACTER_WIDTH, HALF_PAGE = 0.074, 6.4


def new_figure(
    n_rows: int = 1, n_panels: int = 1, *, size: tuple[float, float] = (7, 4), shown: bool = False
) -> "tuple[Figure, list[Axes]]":
    """A figure of `size` inches, and its panels row by row. The last row may be shorter.

    A `shown` one belongs to pyplot, so that notebooks and `pyplot.show` display it. The others,
    for reports, need neither a display nor closing.
    """
    make = require("matplotlib.pyplot" if shown else "matplotlib.figure", "plot")
    figure = (make.figure if shown else make.Figure)(figsize=size, layout="constrained")
    grid = figure.add_gridspec(n_rows, math.ceil(n_panels / n_rows))
    axes = [figure.add_subplot(grid[i]) for i in range(n_panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#E3E7EC", linewidth=0.7)
        ax.set_axisbelow(True)
        ax.tick_params(which="both", labelsize=FONT_SIZE)
        for axis in ax.xaxis, ax.yaxis:
            axis.label.set_size(FONT_SIZE)
    return figure, axes


def new_panels(
    count: int,
    width: float | None = None,
    *,
    smallest: tuple[float, float] = (2.1, 2.1),
    ax: "Axes | None" = None,
    shown: bool = False,
) -> "tuple[Figure, list[Axes]]":
    """A figure of `width` inches, in which as many panels stand in a row as have `smallest` room.

    `width` and `ax` are the user's arguments.
    """
    if ax is not None:
        if width is not None:
            raise ValueError("give ax or width, not both: the figure of ax already has its size")
        if count > 1:
            raise ValueError(f"this plot has {count} panels: leave ax out, or choose fewer cells")
        figure: Any = ax.figure.figure
        if figure.get_layout_engine() is None and all(x.get_subplotspec() for x in figure.axes):
            # Without a layout, nothing makes room for the legend.
            figure.set_layout_engine("tight")
        return figure, [ax]
    width = figure_width(count, width)
    # A wide figure gets wider panels, and not more than three of them in ten inches.
    n_rows = math.ceil(count / max(1, int(width / max(smallest[0], min(width, 10) / 3.1))))
    usual = min(0.72 * width / math.ceil(count / n_rows), 3.8 / math.sqrt(n_rows))
    height = max(smallest[1], usual, 2.5 / n_rows)
    return new_figure(n_rows, count, size=(width, n_rows * height), shown=shown)


def figure_width(n_panels: int, width: float | None) -> float:
    inches = (
        min(max(HALF_PAGE, 3.4 * n_panels), 10.2) if width is None else as_float(width, "width")
    )
    if not 3 <= inches <= 50:
        raise ValueError(f"width is in inches, from 3 to 50, as 3.3 for a column, not {inches:g}")
    return inches


def series_style(number: int) -> dict[str, Any]:
    """The arguments of `plot` for one of up to `MAX_LINES` lines."""
    marker = _MARKERS[number % len(_MARKERS)]
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": marker,
        "markersize": 7 if marker == "*" else 4.5,
        "linestyle": _DASHES[number % len(_DASHES)],
        "linewidth": 1.2,
    }


def add_legend(axes: "Sequence[Axes]", *, given: bool = False) -> None:
    """One legend below all the panels, and the figure grows by it. `given` axes are the user's."""
    pairs = [pair for ax in axes for pair in zip(*ax.get_legend_handles_labels(), strict=True)]
    # Lines with error bars come before the keys that explain them, and are shown without the bars.
    entries = {label: handle[0] for handle, label in pairs if isinstance(handle, tuple)}
    entries |= {label: handle for handle, label in pairs if not isinstance(handle, tuple)}
    if not entries:
        return
    owner: Any = axes[0] if given else axes[0].figure
    dpi, box = owner.figure.dpi, owner.get_tightbbox() if given else owner.bbox
    style: dict[str, Any] = {"loc": "outside lower center", "borderaxespad": 0.2}
    if given:
        offset_copy = require("matplotlib.transforms", "plot").offset_copy
        below = offset_copy(owner.transAxes, owner.figure, y=(box.y0 - owner.bbox.y0) / dpi)
        style |= {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": below}
    style |= {"fontsize": FONT_SIZE, "frameon": False, "labelspacing": 0.3, "columnspacing": 1}
    labels = [wrap(label, min(box.width / dpi - 0.5, 2.6)) for label in entries]
    for n_columns in range(min(len(labels), math.ceil(box.width / dpi / 1.3)), 0, -1):
        legend = owner.legend(entries.values(), labels, ncols=n_columns, handlelength=2.8, **style)
        width, height = legend.get_window_extent().size
        if width <= box.width * (0.9 if given else 0.98) or n_columns == 1:
            break
        legend.remove()
    if not given:
        owner.set_figheight(owner.get_figheight() + height / dpi)


def set_title(ax: "Axes", text: str) -> None:
    """Wrapped to the panel's width."""
    ax.set_title(wrap(text, ax.bbox.width / ax.figure.dpi), fontsize=FONT_SIZE)


def add_note(figure: "Figure", lines: Sequence[str]) -> None:
    """Text above all the panels, and the figure grows by it."""
    text = "\n".join(wrap(line, figure.get_figwidth()) for line in lines)
    figure.suptitle(text, fontsize=FONT_SIZE)
    figure.set_figheight(figure.get_figheight() + 0.14 * len(text.splitlines()))


def label_ticks(
    axis: Any, text: Callable[[float], str] = "{:g}".format, at: Sequence[float] | None = None
) -> None:
    """Labels the ticks of a numeric axis, but for those that would collide when it is drawn.

    Call it after setting the scale. The ticks are `at` these places, or where matplotlib puts them.
    """
    if at is not None:
        axis.set_ticks(at)
    axis.set_ticks([], minor=True)
    axis.set_major_formatter(lambda tick, _: _spaced_labels(axis, text).get(tick, ""))


def _spaced_labels(axis: Any, text: Callable[[float], str]) -> dict[float, str]:
    """The ticks nearest to 0 have priority."""
    low, high = sorted(axis.get_view_interval())
    rounding = 1e-9 * (high - low) * (axis.get_scale() == "linear")
    ticks = sorted((x for x in axis.get_majorticklocs() if low <= x <= high), key=abs)
    is_across = axis.axis_name == "x"
    start, end, *places = axis.get_transform().transform(np.array([low, high, *ticks]))
    length = axis.axes.bbox.size[0 if is_across else 1] / axis.figure.dpi * 72
    em = axis.get_major_ticks(1)[0].label1.get_size() * (end - start) / length
    labels, taken = {}, list[tuple[float, float]]()
    for tick, place in zip(ticks, places, strict=True):
        label = text(tick if abs(tick) > rounding else 0.0)
        radius = em * (0.35 * len(label) + 0.2 if is_across else 0.6)
        if all(abs(place - other) >= radius + own for other, own in taken):
            labels[tick] = label
            taken.append((place, radius))
    return labels


def log_scale(axis: Any, values: Any) -> None:
    """A log axis for these positive values, with ticks at 1, 2 and 5 if they span few decades."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    if np.nanmax(values) < 30 * np.nanmin(values):
        axis.get_major_locator().set_params(subs=(1, 2, 5))
    label_ticks(axis)


def scale_for_outliers(axis: Any, values: Any) -> None:
    """Linear, unless a few huge values would flatten the rest: then signed and logarithmic."""
    sizes = abs(values[np.isfinite(values) & (abs(values) > 1e-9)])
    if sizes.size and sizes.max() > 100 * np.median(sizes):
        linear = 10.0 ** math.floor(math.log10(np.median(sizes)))
        getattr(axis.axes, f"set_{axis.axis_name}scale")("symlog", linthresh=linear)
    label_ticks(axis)


def wrap(text: str, inches: float) -> str:
    """A word that is longer stays whole, up to the length of the longest built-in loss's name."""
    longest = max(map(len, text.split()), default=0)
    width = max(int(inches / CHARACTER_WIDTH), min(longest, 25), 12)
    return textwrap.fill(text, width, break_on_hyphens=False)


def literal(text: object, width: int = 60) -> str:
    """A user's text as a label of at most `width` characters, in which $ starts no formula."""
    line = one_line(text)
    line = line if len(line) <= width else f"{line[: width - 1]}…"
    # A legend leaves out the labels that start with an underscore.
    return (" " * line.startswith("_") + line).replace("$", r"\$")


def to_svg(figure: "Figure") -> bytes:
    """The same bytes for the same figure. Draw many thousands of points with `rasterized=True`."""
    image = io.BytesIO()
    fixed_ids = require("matplotlib", "plot").rc_context({"svg.hashsalt": "itvcore"})
    with fixed_ids, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(image, format="svg", dpi=150, metadata=no_metadata)
    return image.getvalue()
