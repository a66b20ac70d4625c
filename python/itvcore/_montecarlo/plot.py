"""The plots of one estimate."""

import contextlib
from typing import TYPE_CHECKING

import numpy as np

from itvcore._core import montecarlo
from itvcore._inputs.arrays import Array
from itvcore._inputs.scalars import core_seed
from itvcore._losses.accuracy import accuracy_bound
from itvcore._losses.functions import relative_error
from itvcore._montecarlo.figures import Figures
from itvcore._montecarlo.run_settings import Settings
from itvcore._output.plotting import ALARM, CALM, MUTED, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_POINTS = 2000
_MAX_VALUES = 2**22
# Every so many bins from the middle one carry a tick.
_TICK_STEPS = (1, 2, 4, 8, 10, 20, 30)


def plot_estimate(e: Figures, *, shown: bool) -> "Figure":
    settings, source = e.settings, None if e.stale else e._source
    if source is None and not (e.stale or "loss" in e._custom or "drawn_for" in settings):
        # The text of the user's arrays doesn't read back.
        with contextlib.suppress(ValueError):
            source = Settings.of(**{**settings, "judge": None})
    n_panels = 1 + bool(source) + bool(e.transfer)
    figure, axes = new_figure(1, n_panels, size=(2 + 4 * n_panels, 3.8), shown=shown)
    title = f"{settings['loss']}, K = {settings['n_classes']}, {e.n_samples:,} instances"
    figure.suptitle("Stale: " * bool(e.stale) + literal(title, 100))
    _histogram(axes[0], *e.gap_histogram)
    if source:
        _scatter(axes[1], source, e.seed, e.n_samples)
    draw_transfer(axes[-1], e)
    return figure


def draw_transfer(ax: "Axes", e: Figures) -> None:
    """Bins are drawn at their right edges, where the rising bound holds for the whole bin."""
    described, transfer = e.settings, e.transfer
    if transfer is None:
        return
    right_edges = np.minimum(transfer.edges[1:], 2 * transfer.edges[-2])
    used = transfer.counts > 0
    u = right_edges[used]
    ax.plot(u, transfer.max[used], "v", color=ALARM, markersize=4, label="largest")
    ax.plot(u, transfer.mean[used], "o", color=CALM, markersize=3, label="mean")
    is_plain = not e._custom and "class_weights" not in described
    if is_plain and described["judge"] == "misclassification":
        grid = np.geomspace(u[0] / 2, u[-1] * 2, 400)
        bound = accuracy_bound(grid, loss=described["loss"], n_classes=described["n_classes"])
        ax.plot(grid, bound, color="black", linewidth=1, label="bound for every mask")
    ax.set(xscale="log", xlabel="the loss's u (right edge of each bin)")
    ax.set_ylabel(literal(f"c of {described['judge']}", 40))
    ax.legend(fontsize=8)


def _histogram(ax: "Axes", counts: Array, edges: Array) -> None:
    """Bins have one width on the page, which makes the scale signed and logarithmic."""
    middle = len(counts) // 2
    used = np.flatnonzero(counts)
    first, last = min(used[0], middle - 3), max(used[-1], middle + 3)
    bins = np.arange(first, last + 1)
    colours = np.where(bins > middle, ALARM, np.where(bins < middle, CALM, MUTED))
    ax.bar(bins, counts[bins], width=1, color=colours.tolist(), log=True)
    step = next(step for step in _TICK_STEPS if len(bins) / step <= 8)
    ticks: dict[float, str] = {middle: "0"}
    for distance in range(step, middle, step):
        size = f"{edges[middle + distance + 1]:.1g}"
        ticks[middle + distance + 0.5], ticks[middle - distance - 0.5] = size, f"-{size}"
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set(xlim=(first - 1, last + 1), xlabel="gap c − u (signed log scale)", ylabel="instances")
    ax.set_ylim(0.5, 2 * max(5, counts.max()))


def _scatter(ax: "Axes", source: Settings, seed: int, n_samples: int) -> None:
    count = min(n_samples, _MAX_POINTS, _MAX_VALUES // source.n_classes)
    drawn = montecarlo.draw(source, core_seed(seed), 0, count, None)
    loss, weights = source.loss.custom or source.loss.name, source.loss.class_weights
    errors = relative_error(*drawn, loss=loss, fill=source.fill, class_weights=weights)
    u, c = errors.unconstrained, errors.constrained
    finite = np.isfinite(u) & np.isfinite(c)
    for is_violated, colour, name in (False, CALM, "no violation"), (True, ALARM, "violation"):
        own = finite & (errors.violated == is_violated)
        label = f"{name} ({own.sum():,})"
        ax.scatter(u[own], c[own], s=7, c=colour, alpha=0.5, lw=0, label=label, rasterized=True)
    ax.axline((0, 0), slope=1, color="black", linewidth=0.8, label="c = u")
    ax.set(xlabel="relative error without the mask, u", ylabel="relative error with the mask, c")
    ax.legend(title=f"first {count:,} instances", fontsize=8, title_fontsize=8, markerscale=2)
