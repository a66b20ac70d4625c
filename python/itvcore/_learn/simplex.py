"""Paths of descent, drawn on the triangle of three labels' probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from itvcore._inputs.arrays import as_rows
from itvcore._inputs.batch import Allowed
from itvcore._inputs.names import match
from itvcore._learn.descent import descend
from itvcore._masking.functions import softmax
from itvcore._output.plotting import COLOURS, MUTED, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Labels 0 and 1 at the base, label 2 at the apex.
_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])


def plot_descent(
    scores: ArrayLike | None = None,
    allowed: Allowed = (True, True, False),
    *,
    losses: Sequence[str] | str = ("nll", "libra"),
    learning_rate: float = 0.1,
    steps: int = 1000,
) -> "Figure":
    """Plot the paths of `descend` for three labels, with one triangle for each loss.

    A dot marks each start, and a ring marks its masked softmax. It needs the extra `itvcore[plot]`.

    Parameters
    ----------
    scores : array-like of shape (..., 3), optional
        The logits to start from. The default is eight points on a line across the triangle.
    allowed : array-like of bool of shape (..., 3), or Bitmask
        True where a label may be the true one.
    losses : str or sequence of str
        Names from `itvcore.learn.LOSSES`.
    learning_rate : float
        The step size, from 0 to 1e6.
    steps : int
        The number of steps, from 0 to 1e8.

    Returns
    -------
    matplotlib.figure.Figure
        A figure with one panel for each loss.

    Examples
    --------
    >>> import itvcore as itv
    >>> figure = itv.learn.plot_descent()
    >>> [ax.get_title() for ax in figure.axes]
    ['nll', 'libra']
    """
    if scores is None:
        share = np.linspace(0.15, 0.85, 8)
        scores = np.log(np.stack([0.3 * share, 0.3 * (1 - share), np.full(8, 0.7)], axis=-1))
    (scores, allowed), _ = match({"scores": scores, "allowed": allowed})
    starts = as_rows(scores, "scores")
    if starts.shape[-1] != 3:
        raise ValueError(f"scores must have 3 labels to be drawn, not the shape {starts.shape}")
    names = [losses] if isinstance(losses, str) else list(losses)
    if not names:
        raise ValueError("losses is empty: name at least one")
    paths = [
        descend(starts, allowed, loss=name, learning_rate=learning_rate, steps=steps)
        for name in names
    ]
    masked = softmax(starts, allowed).reshape(-1, 3) @ _CORNERS

    figure, axes = new_figure(1, len(names), size=(3.8 * len(names), 3.8), shown=True)
    for number, (ax, name, path) in enumerate(zip(axes, names, paths, strict=True)):
        points = path.reshape(len(path), len(masked), 3) @ _CORNERS
        colour = COLOURS[number % len(COLOURS)]
        ax.plot(points[..., 0], points[..., 1], color=colour, linewidth=1.3)
        ax.scatter(points[0, :, 0], points[0, :, 1], s=14, color=colour, label="start")
        ax.scatter(*masked.T, facecolor="none", edgecolor="black", zorder=3, label="start, masked")
        ax.set_title(literal(name))
        _draw_triangle(ax)
    axes[-1].legend(loc="upper right", frameon=False, fontsize="small", handletextpad=0.2)
    return figure


def _draw_triangle(ax: "Axes") -> None:
    ax.fill(*_CORNERS.T, facecolor="none", edgecolor=MUTED, linewidth=0.8)
    for label, ((x, y), shift) in enumerate(zip(_CORNERS, (-0.06, -0.06, 0.04), strict=True)):
        ax.text(x, y + shift, f"label {label}", ha="center", va="center")
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    ax.set_axis_off()
