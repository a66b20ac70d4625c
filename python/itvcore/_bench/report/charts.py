"""The report's charts, from its JSON."""

from typing import TYPE_CHECKING

from itvcore._bench.case import NUMPY, OURS, Record
from itvcore._bench.report.tables import best_peer, busy_notice, duration, timed, who_ran
from itvcore._output.plotting import CALM, COLOURS, MUTED, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

HEADLINES = {
    "estimate/cross_entropy/K=10": "estimate, cross-entropy\nK = 10",
    "estimate/pairwise:sigmoid/K=10": "estimate, pairwise sigmoid\nK = 10",
    "log_softmax/1000000x10": "log_softmax\n1,000,000 × 10",
    "log_softmax/4096x1000": "log_softmax\n4,096 × 1,000",
    "bitmask/64x128256/50% allowed": "mask with a bitmask\n64 × 128,256",
    "top_p/64x128256/peaked": "sample with top_p\n64 × 128,256",
    "libra/1000000x10": "Libra and its gradient\n1,000,000 × 10",
}
ROLE_COLOURS = {"ours": CALM, "peer": COLOURS[4], "baseline": MUTED, "floor": COLOURS[2]}


def headline(report: Record) -> "Figure | None":
    """The speed of itvcore and of the best peer that ran, as multiples of tuned numpy's."""
    cases = [c for c in report["cases"] if c["name"] in HEADLINES and {OURS, NUMPY} <= {*timed(c)}]
    if not cases:
        return None
    chart, (ax,) = new_figure(size=(7, 1.1 + 0.62 * len(cases)))
    legend = {}
    for row, case in enumerate(cases):
        contenders = timed(case)
        shown = {
            f"{OURS}, 2 threads": contenders[OURS],
            "the best peer that ran, 2 threads": best_peer(contenders),
            f"{NUMPY}, 1 thread": contenders[NUMPY],
        }
        for place, (label, c) in enumerate(shown.items()):
            if c:
                speed = contenders[NUMPY]["seconds_per_item"] / c["seconds_per_item"]
                bar = ax.barh(row + 0.27 * (place - 1), speed, 0.25, color=ROLE_COLOURS[c["role"]])
                who = f" {c['name']} ({who_ran(case)} ran)" if c["role"] == "peer" else ""
                ax.bar_label(bar, [literal(f"{speed:.1f}×{who}")], padding=3, fontsize=8)
                legend[label] = bar[0]
    _label_rows(ax, [HEADLINES[case["name"]] for case in cases])
    machine = report["machine"]
    note = "; a quick run" * report["quick"] + "; a busy machine" * bool(busy_notice(report))
    ax.set_xlabel(f"speed over tuned numpy, on {machine['cpu']}, {machine['simd']}{note}", size=9)
    labels = sorted(legend, key=list(shown).index)
    handles = [legend[label] for label in labels]
    chart.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return chart


def bars(case: Record) -> "Figure":
    contenders = list(timed(case).values())
    costs = [c["seconds_per_item"] for c in contenders]
    # A few very slow contenders would flatten the rest, so their bars are cut.
    limit = min(max(costs), 4 * sorted(costs)[len(costs) // 2]) * 1.1
    chart, (ax,) = new_figure(size=(8, 0.3 + 0.22 * len(contenders)))
    for row, (c, cost) in enumerate(zip(contenders, costs, strict=True)):
        colour = ROLE_COLOURS[c["role"]]
        ax.barh(row, min(cost, limit), color=colour, hatch="//" * (cost > limit), edgecolor="white")
        low, high = (min(pick(c["seconds"]) / c["items"], limit) for pick in (min, max))
        ax.plot([low, high], [row, row], color="black", linewidth=1)
        text = duration(cost) + " (bar cut)" * (cost > limit)
        ax.annotate(text, (high, row), (4, 0), textcoords="offset points", va="center", fontsize=8)
    _label_rows(ax, [literal(c["name"]) for c in contenders])
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    return chart


def _label_rows(ax: "Axes", labels: list[str]) -> None:
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    ax.set_ylim(len(labels) - 0.45, -0.55)
    ax.margins(x=0.2)
    ax.grid(False, axis="y")
