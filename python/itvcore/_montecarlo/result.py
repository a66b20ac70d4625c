"""The result of a run."""

from typing import TYPE_CHECKING, Any

from itvcore._core.montecarlo import Summary
from itvcore._montecarlo import plot, wording
from itvcore._montecarlo.figures import Figures
from itvcore._output.outline import to_text
from itvcore._stored.pickles import Stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Estimate(Figures, Stored):
    """The result of a Monte-Carlo run, from `estimate` or as a cell of a `Sweep`.

    u is the relative error without the mask, c is that with it, and the gap is c - u. Printing the
    object gives a summary.

    Examples
    --------
    >>> import itvcore as itv
    >>> e = itv.estimate("zero_one", n_samples=10_000, rng=0)
    >>> low, high = e.violation_interval()
    >>> low < e.violation_rate < high, e.worst.probs.shape
    (True, (10,))
    """

    __module__ = "itvcore"

    def plot(self, *, width: float | None = None) -> "Figure":
        """Plot the histogram of the gap, and c against u.

        The points are the first instances, up to 2,000, drawn again from the seed. They are left
        out if that is impossible, as for your own arrays after `load_sweep`. With a judge, another
        panel shows its c against the loss's u, and `accuracy_bound` if that applies. It needs the
        extra `itvcore[plot]`.

        Parameters
        ----------
        width : float, optional
            The figure's width in inches, from 3 to 50, such as 3.3 for a paper's column.

        Returns
        -------
        matplotlib.figure.Figure
            A figure with one to three panels.

        Examples
        --------
        >>> import itvcore as itv
        >>> figure = itv.estimate("zero_one", n_samples=10_000, rng=0).plot()
        >>> len(figure.axes)
        2
        """
        return plot.plot_estimate(self, width, shown=True)

    def _state(self) -> dict[str, Any]:
        """A pickle stays small: it omits the user's arrays and a custom loss's function."""
        state = {name[1:]: value for name, value in vars(self).items() if name != "_source"}
        return state | {"summary": self._summary.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        Estimate.__init__(self, summary=Summary.from_state(state.pop("summary")), **state)

    def __repr__(self) -> str:
        kind = "Stale estimate" if self.stale else "Estimate"
        return (
            f"<{kind} of {self._settings['loss']}: {self.n_violations:,} violations in "
            f"{self.n_samples:,} samples, mean gap {self.gap.mean:.4g}>"
        )

    def __str__(self) -> str:
        return to_text(wording.outline(self))
