"""What all plots share. matplotlib loads on first use, and its global settings are left alone."""

import io
import math
import warnings
from typing import TYPE_CHECKING, Any

from itvcore._output.tables import one_line
from itvcore._runtime.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
CALM, ALARM = COLOURS[:2]
MUTED = "#7A8494"
_MARKERS = "osD^vP"


def new_figure(
    n_rows: int = 1, n_panels: int = 1, *, size: tuple[float, float] = (7, 4), shown: bool = False
) -> "tuple[Figure, list[Axes]]":
    """A figure of `size` inches, and its panels row by row. The last row may be shorter.

    A `shown` one belongs to pyplot, so that notebooks and `pyplot.show` display it. The others,
    for reports, need neither a display nor closing.
    """
    if shown:
        make = require("matplotlib.pyplot", "plot").figure
    else:
        make = require("matplotlib.figure", "plot").Figure
    figure = make(figsize=size, layout="constrained")
    grid = figure.add_gridspec(n_rows, math.ceil(n_panels / n_rows))
    axes = [figure.add_subplot(grid[i]) for i in range(n_panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#E3E7EC", linewidth=0.7)
        ax.set_axisbelow(True)
    return figure, axes


def series_style(number: int) -> dict[str, Any]:
    """The colour and the marker of a line, as arguments of `plot`; 42 in a row all differ."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "markersize": 4,
    }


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
