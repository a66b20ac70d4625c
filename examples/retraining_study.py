"""When is masking at inference enough? Five losses, under four kinds of mask.

    python examples/retraining_study.py figure.png [checkpoint.jsonl]

It takes a few minutes, prints the tables, and draws what retraining with the mask gains.
"""

import sys

from matplotlib.figure import Figure

import itvcore as itv

LOSSES = ["cross_entropy", "focal(2)", "label_smoothing(0.1)", "brier", "one_vs_rest:logistic"]
TEACHERS = {
    "random masks": itv.Teacher(masks="random"),
    "masks that keep the label": itv.Teacher(masks="keeps_label"),
    "halfspaces": itv.Teacher(masks="halfspaces"),
    "random masks, curved truth": itv.Teacher(masks="random", nonlinearity=0.7),
    "halfspaces, curved truth": itv.Teacher(masks="halfspaces", nonlinearity=0.7),
    "halfspaces that the labels obey": itv.Teacher(masks="obeyed"),
}
N_TRAIN = [50, 150, 500, 1500, 5000]


def run(n_trials=200, n_train=N_TRAIN, checkpoint=None):
    tasks = list(TEACHERS.values())
    return itv.learning_curve(
        LOSSES, tasks, n_train, n_trials=n_trials, rng=0, checkpoint=checkpoint
    )


def draw(curve):
    """Only the differences, on one scale. `curve.plot()` shows the curves themselves too."""
    figure = Figure(figsize=(8.5, 5.8), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey=True, subplot_kw={"xscale": "log"})
    for ax, (title, teacher) in zip(axes.flat, TEACHERS.items(), strict=True):
        for loss, marker in zip(dict.fromkeys(x.loss for x in curve), "osD^v", strict=True):
            cells = [x for x in curve if (x.loss, x.task) == (loss, repr(teacher))]
            gains = [x.difference.judged for x in cells]
            means, margins = zip(
                *((100 * x.mean, 100 * (x.high - x.mean)) for x in gains), strict=True
            )
            sizes = [x.n_train for x in cells]
            ax.errorbar(sizes, means, margins, label=loss, marker=marker, markersize=4)
        ax.axhline(0, color="gray", linewidth=1, zorder=0)
        ax.set_title(title, fontsize=10)
        ax.set_xticks(sizes[::2], [f"{n:,}" for n in sizes[::2]])
        ax.spines[["top", "right"]].set_visible(False)
    axes[1, 1].set_xlabel("training rows")
    figure.supylabel("points of accuracy gained by retraining with the mask", fontsize=10)
    entries = axes[0, 0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    study = run(checkpoint=sys.argv[2] if sys.argv[2:] else None)
    print(study)
    draw(study).savefig(sys.argv[1], dpi=110)
