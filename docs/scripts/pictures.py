"""Draws the manual's pictures: `python docs/scripts/pictures.py`. `itvcore bench` draws speed.svg.

The tutorial's plots come from running the tutorial, so they show what its reader gets.
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

import itvcore as itv

DOCS = Path(__file__).parents[1]
IMAGES = DOCS / "images"


def run_page(page):
    """Returns its variables."""
    text = (DOCS / page).read_text("utf-8")
    variables = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)), variables)
        for picture in Path().glob("*.png"):
            shutil.copy(picture, IMAGES)
    return variables


def one_input(scores, probs, allowed):
    everything = [True] * len(allowed)
    panels = {
        "true probabilities": (probs, everything),
        "the model: right first choice": (itv.softmax(scores), everything),
        "masked: wrong second choice": (itv.softmax(scores, allowed), allowed),
    }
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True)
    for ax, (title, (heights, is_allowed)) in zip(axes, panels.items(), strict=True):
        colours = ["tab:orange" if height == max(heights) else "tab:gray" for height in heights]
        bars = ax.bar([f"label {j}" for j in range(len(heights))], heights, color=colours)
        texts = [f"{h:.2f}" if a else "forbidden" for h, a in zip(heights, is_allowed, strict=True)]
        ax.bar_label(bars, texts, padding=2)
        ax.set_title(title, fontsize=11)
        ax.set_ylim(0, 1)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def violations():
    s = itv.sweep(
        ["cross_entropy", "zero_one", "margin:sigmoid"],
        n_classes=[3, 5, 10, 20, 50, 100],
        scores=[itv.NoisyLogProbs(noise) for noise in (0.1, 0.3, 1.0, 3.0)],
        n_samples=1e5,
        rng=0,
    )
    return s.plot("n_classes")


if __name__ == "__main__":
    tutorial = run_page("tutorial/index.md")
    row = (tutorial[name] for name in ("scores", "probs", "allowed"))
    one_input(*row).savefig(IMAGES / "one-input.png")
    violations().savefig(IMAGES / "violations.png", dpi=90)
    paper = run_page("how-to/plot-a-sweep.md")
    paper["s"].plot("n_classes", width=3.3).savefig(IMAGES / "column.png", dpi=130)
    with rc_context({"svg.hashsalt": "itvcore"}):  # So that the file changes only with the picture.
        itv.learn.plot_descent().savefig(IMAGES / "descent.svg", metadata={"Date": None})
