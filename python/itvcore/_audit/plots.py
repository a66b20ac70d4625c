"""The plots of an audit and of a comparison."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from itvcore._audit.figures import AuditFigures, ComparisonFigures, Interval
from itvcore._output import plotting
from itvcore._output.plotting import ALARM, CALM, MUTED, literal, wrap
from itvcore._output.tables import percent, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BEFORE = {"color": MUTED, "marker": "o", "markerfacecolor": "white", "label": "before masking"}
_AFTER = {"color": CALM, "marker": "o", "label": "after masking"}
_PLAIN = {"color": CALM, "marker": "s"}
_STALE = "Stale: print this stored result to see why, and compute it again."


def plot_audit(audit: AuditFigures, width: float | None = None, *, shown: bool) -> "Figure":
    shares = {
        "accuracy before": audit.accuracy_before,
        "accuracy after": audit.accuracy_after,
        "span F1 before": audit.span_f1_before,
        "span F1 after": audit.span_f1_after,
        "allowed mass": audit.allowed_mass,
        "prediction forbidden": audit.prediction_forbidden_rate,
        "true label forbidden": audit.label_forbidden_rate,
    }
    losses = {
        "log loss before": audit.log_loss_before,
        "log loss after": audit.log_loss_after,
        "headroom": audit.headroom,
    }
    if audit.relative_error is not None:
        errors = audit.relative_error["cross_entropy"]
        losses["relative error before (u)"] = errors.unconstrained
        losses["relative error after (c)"] = errors.constrained
    n_labels = len(audit.labels_gaining or []) + len(audit.labels_losing or [])
    smallest = 3.1, max(2, 0.6 + 0.15 * n_labels)
    figure, axes = plotting.new_panels(2 + bool(n_labels), width, smallest=smallest, shown=shown)
    for ax, figures, unit in zip(axes, (shares, losses), ("share", "nats a row"), strict=False):
        _dots(ax, {name: x for name, x in figures.items() if x is not None}, _PLAIN)
        ax.axvline(0, color=MUTED, linewidth=0.8)
        ax.set_xlabel(unit)
    plotting.label_ticks(axes[0].xaxis, percent)
    if n_labels:
        _label_bars(axes[2], audit)
    if audit.stale:
        plotting.add_note(figure, [_STALE])
    return figure


def plot_comparison(
    comparison: ComparisonFigures, width: float | None = None, *, shown: bool
) -> "Figure":
    names = comparison.ranking_after
    smallest = 3.1, 0.6 + 0.35 * len(names)
    labels = {"accuracy": "accuracy", "span_f1": "span F1", "log_loss": "log loss, nats a row"}
    metrics = [x for x in labels if getattr(comparison.models[names[0]], f"{x}_after")]
    figure, axes = plotting.new_panels(len(metrics), width, smallest=smallest, shown=shown)
    for ax, metric in zip(axes, metrics, strict=False):
        for when, style, offset in (("before", _BEFORE, -0.14), ("after", _AFTER, 0.14)):
            figures = {name: getattr(comparison.models[name], f"{metric}_{when}") for name in names}
            _dots(ax, figures, style, offset)
        ax.set_xlabel(labels[metric])
        if metric != "log_loss":
            plotting.label_ticks(ax.xaxis, percent)
        ax.tick_params(labelleft=ax.bbox.x0 == axes[0].bbox.x0)
    plotting.add_legend(axes)
    if comparison.stale:
        plotting.add_note(figure, [_STALE])
    return figure


def _dots(
    ax: "Axes", figures: Mapping[str, Interval], style: Mapping[str, Any], offset: float = 0.0
) -> None:
    """A line for each figure, from the top down. One that isn't finite is written out."""
    heights = [i + offset for i in range(len(figures))]
    for height, figure in zip(heights, figures.values(), strict=True):
        if not math.isfinite(figure.value):
            place = ax.get_yaxis_transform()
            text = "undefined" if math.isnan(figure.value) else "infinite"
            ax.text(0.98, height, text, transform=place, ha="right", color=style["color"])
        elif math.isfinite(figure.high - figure.low):
            ax.plot([figure.low, figure.high], [height, height], color=style["color"])
    ax.plot([x.value for x in figures.values()], heights, linestyle="", markersize=5, **style)
    ax.set_yticks(range(len(figures)), [wrap(literal(shorten(name, 44)), 1.7) for name in figures])
    plotting.label_ticks(ax.xaxis)
    ax.set_ylim(len(figures) - 0.5, -0.5)


def _label_bars(ax: "Axes", audit: AuditFigures) -> None:
    changes = [*(audit.labels_gaining or []), *reversed(audit.labels_losing or [])]
    heights = range(len(changes))
    ax.barh(heights, [x.n_fixed for x in changes], color=CALM)
    ax.barh(heights, [-x.n_broken for x in changes], color=ALARM)
    ax.set_yticks(heights, [literal(shorten(str(x.shown), 22)) for x in changes])
    ax.set_ylim(len(changes) - 0.4, -0.6)
    ax.set(xlabel="rows broken (left)\nand fixed (right)", ylabel="true label")
    ax.locator_params(axis="x", integer=True, nbins=5)
    plotting.label_ticks(ax.xaxis, lambda count: f"{abs(count):,.0f}")
