"""Both learning curves and their difference."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from itvcore._curve.cells import CurveCell
from itvcore._curve.measures import Measure, group_by, varying
from itvcore._output import plotting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_TASKS, _MAX_COLOURS = plotting.MAX_PANELS // 2, len(plotting.COLOURS)
_HOLLOW = {"linestyle": "--", "markerfacecolor": "white"}


def plot(
    cells: Sequence[CurveCell], field: str | None, width: float | None, *, shown: bool = False
) -> "Figure":
    if not cells:
        raise ValueError("no cell has results yet, so there is nothing to plot")
    measure, names = Measure.of(cells, field), varying(cells, ("loss", "l2", "judge"))
    tasks, colours = group_by(cells, ["task"]), list(group_by(cells, names))
    n_panels, inches = 2 * min(len(tasks), _MAX_TASKS), plotting.figure_width(1, width)
    n_rows = n_panels if inches < 4.5 else n_panels // 2
    size = inches, n_rows * (2.8 if n_rows == 1 else 2.2)
    figure, axes = plotting.new_figure(n_rows, n_panels, size=size, shown=shown)
    for (task, own), curves, gains in zip(tasks.items(), axes[::2], axes[1::2], strict=False):
        for name, line in group_by(own, names).items():
            if (number := colours.index(name)) < _MAX_COLOURS:
                style = plotting.series_style(number) | {"linestyle": "-"}
                lead = f"{plotting.literal(name, 40)}: " * bool(name)
                first = style | _HOLLOW | {"label": f"{lead}masked at inference"}
                first |= {} if names else {"color": plotting.ALARM}
                second = style | {"label": f"{lead}trained with the mask"}
                _draw(curves, line, measure, "inference", first)
                _draw(curves, line, measure, "training", second)
                _draw(gains, line, measure, "difference", style)
        gains.axhline(0, color=plotting.MUTED, linewidth=1, zorder=1)
        plotting.set_title(curves, plotting.literal(task, 100))
        plotting.set_title(gains, "Their difference: above 0, retraining wins")
        for ax, label in (curves, measure.name(own)), (gains, "inference less training"):
            ax.set(xscale="log", xlabel="training rows", ylabel=label)
            plotting.label_ticks(ax.xaxis, "{:,.0f}".format, sorted({x.n_train for x in own}))
    if len(tasks) > _MAX_TASKS or len(colours) > _MAX_COLOURS:
        plotting.add_note(figure, [f"The first {_MAX_TASKS} tasks and {_MAX_COLOURS} curves only"])
    plotting.add_legend(axes)
    return figure


def _draw(
    ax: "Axes", cells: Sequence[CurveCell], measure: Measure, method: str, style: dict[str, Any]
) -> None:
    """An interval without ends is a faint line across the panel."""
    n_train = np.array([cell.n_train for cell in cells])
    figures = np.array([measure.read(cell, method) for cell in cells])
    mean, _, low, high = np.where(np.isfinite(figures), figures, np.nan).T
    ax.errorbar(n_train, mean, [mean - low, high - mean], capsize=2, **style)
    for n_rows in n_train[np.isnan(low)]:
        ax.axvline(n_rows, color=style["color"], alpha=0.3)
