"""The plots of one estimate."""

import contextlib
import math
from typing import TYPE_CHECKING

import numpy as np

from itvcore._inputs.arrays import Array
from itvcore._losses.accuracy import accuracy_bound
from itvcore._losses.functions import relative_error
from itvcore._montecarlo import compute
from itvcore._montecarlo.evidence import describe_rate, evidence_of
from itvcore._montecarlo.figures import Figures
from itvcore._montecarlo.run_settings import Settings
from itvcore._output import plotting
from itvcore._output.plotting import ALARM, CALM, COLOURS, MUTED, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_POINTS = 2000
_MAX_VALUES = 2**22


def plot_estimate(e: Figures, width: float | None = None, *, shown: bool) -> "Figure":
    settings, source = e.settings, None if e.stale else e._source
    can_rebuild = not (e.stale or "loss" in e._custom or {"drawn_for", "instances"} & {*settings})
    if source is None and can_rebuild:
        # The text of the user's arrays doesn't read back.
        with contextlib.suppress(ValueError):
            source = Settings.of(**{**settings, "judge": None})
    figure, axes = plotting.new_panels(1 + bool(source) + bool(e.transfer), width, shown=shown)
    title = f"{settings['loss']}, {settings['n_classes']} labels, {e.n_samples:,} instances"
    limit = (e.across_rows.violation_interval if e.across_rows else e.violation_interval())[1]
    rate = f"violation rate: {describe_rate(evidence_of(e), e.violation_rate, limit)}"
    plotting.add_note(figure, ["Stale: " * bool(e.stale) + literal(title, 120), rate])
    _histogram(axes[0], *e.gap_histogram)
    if source:
        _scatter(axes[1], source, e.seed, e.n_samples)
    draw_transfer(axes[-1], e)
    plotting.add_legend(axes)
    return figure


def draw_transfer(ax: "Axes", e: Figures) -> None:
    """Bins are drawn at their right edges, where the rising bound holds for the whole bin."""
    described, transfer = e.settings, e.transfer
    if transfer is None:
        return
    right_edges = np.minimum(transfer.edges[1:], 2 * transfer.edges[-2])
    used = transfer.counts > 0
    u = right_edges[used]
    ax.plot(u, transfer.max[used], "v", color=COLOURS[3], markersize=4, label="largest")
    ax.plot(u, transfer.mean[used], "s", color=COLOURS[2], markersize=3, label="mean")
    is_plain = not e._custom and "class_weights" not in described
    if is_plain and described["judge"] == "misclassification":
        grid = np.geomspace(u[0] / 2, u[-1] * 2, 400)
        bound = accuracy_bound(grid, loss=described["loss"], n_classes=described["n_classes"])
        ax.plot(grid, bound, "--", color="black", linewidth=1, label="bound for every mask")
    plotting.log_scale(ax.xaxis, u if u.size else [1])
    ax.set_xlabel("the loss's error without the mask")
    ax.set_ylabel(plotting.wrap(literal(f"error of {described['judge']} with the mask"), 1.8))


def _histogram(ax: "Axes", counts: Array, edges: Array) -> None:
    """Bins have one width on the page, which makes the scale signed and logarithmic."""
    middle = len(counts) // 2
    used = np.flatnonzero(counts)
    first, last = min(used[0], middle - 3), max(used[-1], middle + 3)
    bins = np.arange(first, last + 1)
    colours = np.where(bins > middle, ALARM, np.where(bins < middle, CALM, MUTED))
    ax.bar(bins - middle, counts[bins], width=1, color=colours.tolist(), log=True)
    ticks, smallest = {0.0: "0"}, edges[middle + 1]
    for power in range(math.ceil(math.log(smallest, 100)), math.ceil(math.log(edges[-2], 100))):
        place = 0.5 + math.log2(100.0**power / smallest)
        ticks[place], ticks[-place] = f"{100.0**power:g}", f"{-(100.0**power):g}"
    plotting.label_ticks(ax.xaxis, ticks.__getitem__, list(ticks))
    ax.set(xlim=(first - middle - 1, last - middle + 1), ylabel="instances")
    ax.set_xlabel("gap: error with the mask minus\nwithout (signed log scale)")
    ax.set_ylim(0.5, 2 * max(5, counts.max()))


def _scatter(ax: "Axes", source: Settings, seed: int, n_samples: int) -> None:
    count = min(n_samples, _MAX_POINTS, _MAX_VALUES // source.n_classes)
    drawn = compute.draw(source, seed, 0, count)
    loss, weights = source.loss.custom or source.loss.name, source.loss.class_weights
    errors = relative_error(*drawn, loss=loss, fill=source.fill, class_weights=weights)
    u, c = errors.unconstrained, errors.constrained
    finite = np.isfinite(u) & np.isfinite(c)
    for own, colour, marker, name in (
        (finite & ~errors.violated, CALM, ".", "no violation"),
        (finite & errors.violated, ALARM, "x", "violation"),
    ):
        label = f"{name} ({own.sum():,})"
        ax.scatter(u[own], c[own], 12, colour, marker=marker, lw=0.6, label=label, rasterized=True)
    for axis in ax.xaxis, ax.yaxis:
        plotting.scale_for_outliers(axis, np.concatenate([u, c]))
    ends = [0, np.minimum(u[finite].max(initial=0), c[finite].max(initial=0))]
    ax.plot(ends, ends, color="black", linewidth=0.8, label="c = u")
    ax.set(xlabel="relative error\nwithout the mask, u", ylabel="relative error\nwith the mask, c")
    plotting.set_title(ax, f"the first {count:,} instances")
