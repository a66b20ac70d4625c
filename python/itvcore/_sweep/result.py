"""The result of a sweep."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from itvcore._engine.cell import Cell
from itvcore._engine.grid_result import GridResult
from itvcore._engine.results import Results
from itvcore._losses.parsing import as_loss
from itvcore._montecarlo.arguments import as_judge
from itvcore._montecarlo.result import Estimate
from itvcore._montecarlo.run_settings import Settings
from itvcore._output.outline import to_text
from itvcore._sweep.cells import ARRAY_FIELDS, custom_fields, describe
from itvcore._sweep.job import JOB
from itvcore._sweep.show import exports, summary
from itvcore._sweep.show.records import Records, records_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Sweep(GridResult[Estimate]):
    """The results of a grid of settings, from `sweep`, `load_sweep` or `merge`.

    It is a sequence with an `Estimate` for each cell, in the grid's order. Printing it gives a
    table.

    Examples
    --------
    >>> import itvcore as itv
    >>> s = itv.sweep("zero_one", n_classes=range(3, 6), n_samples=1000, rng=0)
    >>> len(s), s[-1].settings["n_classes"], s.seed
    (3, 5, 0)
    """

    __module__ = "itvcore"

    def __init__(self, results: Results, sources: Mapping[Cell, Settings]) -> None:
        """`sources` lets a cell's plot draw its instances again."""
        self._results, self._sources = results, sources
        self._estimates: dict[int, Estimate] = {}

    @property
    def n_stale(self) -> int:
        """The number of stored cells whose definition has been corrected since.

        `Estimate.stale` says why. `sweep` computes them again.
        """
        return self._results.n_stale

    def _cell(self, position: int) -> Estimate:
        if position not in self._estimates:
            cell, snapshot, _, stopped_by, _ = self._results.cells[position]
            self._estimates[position] = Estimate(
                describe(cell),
                self.seed,
                snapshot.summary,
                numerics_version=snapshot.numerics_version,
                stopped_by=stopped_by,
                stale=snapshot.stale,
                source=self._sources.get(cell),
                custom=custom_fields(cell),
            )
        return self._estimates[position]

    def to_records(self) -> list[dict[str, Any]]:
        """Convert the results to one flat dict for each cell.

        Returns
        -------
        list of dict
            Each has the cell's settings, such as `loss`; their parameters as numbers, such as
            `scores_noise`; and its main results, such as `violation_rate` and `gap_mean`. A judge's
            results start with `judged_`. All the dicts have the same keys.

        Examples
        --------
        >>> import itvcore as itv
        >>> (record,) = itv.sweep("cross_entropy", n_samples=1000, rng=0).to_records()
        >>> record["loss"], record["n_classes"], record["violation_rate"]
        ('cross_entropy', 10, 0.0)
        """
        return exports.as_plain(self._records())

    def to_pandas(self) -> Any:
        """Convert the results to a data frame.

        It needs the extra `itvcore[pandas]`.

        Returns
        -------
        pandas.DataFrame
            A row for each cell, with the keys of `to_records` as its columns.

        Examples
        --------
        >>> import itvcore as itv
        >>> s = itv.sweep("zero_one", n_classes=[3, 4], n_samples=1000, rng=0)
        >>> s.to_pandas()["n_classes"].tolist()
        [3, 4]
        """
        return exports.as_frame(self.to_records())

    def to_xarray(self) -> Any:
        """Convert the results to an xarray dataset.

        It needs the extra `itvcore[xarray]`.

        Returns
        -------
        xarray.Dataset
            The values of `to_records`, with a dimension for each axis of the grid. Parameters such
            as `scores_noise` are coordinates along their axes. Cells without results are NaN.
            A list of `cells` has the one dimension `cell`, with its settings as coordinates.

        Examples
        --------
        >>> import itvcore as itv
        >>> s = itv.sweep(["zero_one", "cross_entropy"], n_classes=[3, 4, 5], n_samples=100)
        >>> dict(s.to_xarray().sizes)
        {'loss': 2, 'n_classes': 3}
        """
        return exports.as_dataset(self._records(), self._results.axes)

    def to_dict(self) -> dict[str, Any]:
        """Convert the results to a dict for strict JSON.

        Returns
        -------
        dict
            `cells` lists each cell's `Estimate.to_dict`, and `finished` says of each whether it
            is. The other keys are `seed`, `shard`, and the attributes that say what is missing or
            stale.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.sweep("zero_one", n_samples=1000, rng=0).to_dict()["cells"][0]["fill"]
        '-inf'
        """
        return self._status() | {"n_stale": self.n_stale, "cells": [x.to_dict() for x in self]}

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        value: str = "violation_rate",
        ax: "Axes | None" = None,
        width: float | None = None,
        **only: Any,
    ) -> "Figure":
        """Plot a result against one axis of the grid, or as a heat map over two.

        The remaining axes become lines and panels. A rate at which no violation was seen is drawn
        as its upper limit, unless it is proven to be 0. It needs the extra `itvcore[plot]`.

        Parameters
        ----------
        x : str, optional
            A setting such as "n_classes", or a parameter such as "scores_noise". The default is the
            longest numeric axis, or else the longest axis.
        y : str, optional
            A second axis, for a heat map. Without it, rates and means are drawn with 95% intervals.
        value : str
            A numeric key of `to_records`, such as "gap_q99". "gap" is short for "gap_mean".
        ax : matplotlib.axes.Axes, optional
            Where to draw, if the plot has only one panel. A figure that has no layout engine gets
            the tight one, to make room for the legend.
        width : float, optional
            The figure's width in inches, from 3 to 50, such as 3.3 for a paper's column. The text
            keeps its size, and the height follows from what is shown.
        **only : Any
            Show only the cells with these settings or parameters, each a value or a list.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that was drawn on.

        Examples
        --------
        >>> import itvcore as itv
        >>> s = itv.sweep(["zero_one", "margin:hinge"], n_classes=[3, 5], n_samples=1000, rng=0)
        >>> s.plot("n_classes", loss="zero_one").axes[0].get_ylabel()
        'violation rate'
        """
        from itvcore._sweep.show.layout import select
        from itvcore._sweep.show.plot import plot

        return plot(select(self._records(), only), x, y, value, ax=ax, width=width, shown=True)

    def _records(self) -> Records:
        return records_of(self._results, self)

    def _state(self) -> dict[str, Any]:
        """A pickle omits the functions of custom losses and samplers, as an estimate's does."""
        parts = [
            {name: getattr(self._sources[cell], name) for name in ARRAY_FIELDS}
            if cell in self._sources and not custom_fields(cell) and "probs" in cell.settings
            else None
            for cell, *_ in self._results.cells
        ]
        return {"results": self._results.to_state(), "parts": parts}

    def _restore(self, state: dict[str, Any]) -> None:
        results, sources = Results.from_state(state["results"], JOB), {}
        for (cell, *_), parts in zip(results.cells, state["parts"], strict=True):
            if parts:
                own = describe(cell) | parts
                own["loss"] = as_loss(own["loss"], own.pop("class_weights", None))
                sources[cell] = Settings(**own | {"judge": as_judge(own.get("judge"))})
        Sweep.__init__(self, results, sources)

    def __str__(self) -> str:
        return to_text(summary.outline(self._results, self._records(), self))
