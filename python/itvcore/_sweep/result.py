"""The result of a sweep."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from itvcore._core.montecarlo import Summary
from itvcore._montecarlo.result import Estimate
from itvcore._montecarlo.settings import Settings
from itvcore._montecarlo.stopping import Goal
from itvcore._stored.estimates import upgrade_summary
from itvcore._sweep import exports, tables, wording
from itvcore._sweep.cell import Cell, placeholder_loss
from itvcore._sweep.checkpoint import Request
from itvcore._sweep.shards import Shard
from itvcore._sweep.snapshot import Snapshot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Row(NamedTuple):
    cell: Cell
    snapshot: Snapshot
    goal: Goal
    # None if the row comes from a file.
    settings: Settings | None = None
    # As they were typed, if that is known.
    loss_given: str | None = None
    judge_given: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.goal.is_met(self.snapshot.summary)


def rows_of(
    request: Request,
    snapshots: Mapping[Cell, Snapshot],
    settings: Mapping[Cell, Settings] | None = None,
) -> list[Row]:
    """For those of the request's cells that have a snapshot."""
    instances, n_cells = request.instances(), len(request.cells)
    return [
        Row(
            cell,
            snapshots[cell],
            request.goal._replace(n_samples=len(instances[cell])),
            settings[cell] if settings else None,
            *request.given.spellings(position, n_cells),
        )
        for position, cell in enumerate(request.cells)
        if cell in snapshots
    ]


class Sweep(Sequence[Estimate]):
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

    # Absent from pickles of the first release.
    _axes: Sequence[str] = ()
    _shard: Shard | None = None
    _missing_shards: Sequence[int] = ()

    def __init__(
        self,
        rows: Sequence[Row],
        seed: int,
        *,
        n_unstarted: int = 0,
        axes: Sequence[str] = (),
        shard: Shard | None = None,
        missing_shards: Sequence[int] = (),
    ) -> None:
        self._rows, self._seed, self._n_unstarted = rows, seed, n_unstarted
        self._axes, self._shard, self._missing_shards = axes, shard, missing_shards
        self._estimates: dict[int, Estimate] = {}

    @property
    def seed(self) -> int:
        """The seed of every cell. Pass it as `rng` to repeat the sweep."""
        return self._seed

    @property
    def n_unfinished(self) -> int:
        """The number of cells in a loaded checkpoint that are partly done or not yet started."""
        return self._n_unstarted + sum(not row.is_finished for row in self._rows)

    @property
    def missing_shards(self) -> list[int]:
        """After `merge`, the numbers of the shards that were missing or unfinished."""
        return list(self._missing_shards)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Estimate: ...
    @overload
    def __getitem__(self, index: slice) -> list[Estimate]: ...
    def __getitem__(self, index: int | slice) -> Estimate | list[Estimate]:
        try:
            position = range(len(self))[index]
        except IndexError:
            raise IndexError(f"there is no cell {index} in a sweep of {len(self):,}") from None
        except TypeError:
            raise TypeError(f"a sweep is indexed by a cell's number, not {index!r:.60}") from None
        if isinstance(position, range):
            return [self[i] for i in position]
        if position not in self._estimates:
            cell, snapshot, goal, settings, *_ = self._rows[position]
            could_stop = snapshot.stopped_after or snapshot.target_stderr
            self._estimates[position] = Estimate(
                cell.described(),
                self._seed,
                snapshot.summary,
                numerics_version=snapshot.numerics_version,
                stopped_by=goal.stopped_by(snapshot.summary) if could_stop else None,
                source=settings,
                custom=[key for key in ("loss", "judge") if placeholder_loss(getattr(cell, key))],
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
        records = []
        for row, e in zip(self._rows, self, strict=True):
            record = {
                "n_samples": e.n_samples,
                "seed": e.seed,
                "numerics_version": row.snapshot.numerics_version,
                "finished": row.is_finished,
                "stopped_early": e.stopped_early,
                "loss_given": row.loss_given or row.cell.loss,
                **exports.settings_of(row.cell),
                **exports.figures_of(e),
            }
            if judged := e.judged:
                record |= {"judge_given": row.judge_given, **exports.figures_of(judged, "judged_")}
            records.append(record)
        return exports.with_same_columns(records)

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

        Examples
        --------
        >>> import itvcore as itv
        >>> s = itv.sweep(["zero_one", "cross_entropy"], n_classes=[3, 4, 5], n_samples=100)
        >>> dict(s.to_xarray().sizes)
        {'loss': 2, 'n_classes': 3}
        """
        return exports.as_dataset(self.to_records(), self._axes)

    def to_dict(self) -> dict[str, Any]:
        """Convert the results to a dict for strict JSON.

        Returns
        -------
        dict
            The keys are `seed`, `n_unfinished`, `missing_shards`, and `cells`, which lists each
            cell's `Estimate.to_dict`.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.sweep("zero_one", n_samples=1000, rng=0).to_dict()["cells"][0]["fill"]
        '-inf'
        """
        cells = [estimate.to_dict() for estimate in self]
        unfinished = {"n_unfinished": self.n_unfinished, "missing_shards": self.missing_shards}
        return {"seed": self._seed, **unfinished, "cells": cells}

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        value: str = "violation_rate",
        ax: "Axes | None" = None,
        **only: Any,
    ) -> "Figure":
        """Plot a result against one axis of the grid, or as a heat map over two.

        The remaining axes become lines and panels. It needs the extra `itvcore[plot]`.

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
            Where to draw, if the plot has only one panel.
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
        from itvcore._sweep.layout import select
        from itvcore._sweep.plot import plot

        return plot(select(self.to_records(), only), x, y, value, ax=ax, shown=True)

    def _remarks(self, records: tables.Records) -> list[str]:
        shards = [wording.missing_in_words(self._missing_shards)] if self._missing_shards else []
        if self._shard:
            shards = [f"These figures are of shard {self._shard} alone: merge joins the shards."]
        return [*shards, *wording.remarks(records, self.n_unfinished), *wording.verdicts(records)]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle omits the functions of custom losses, as an estimate's does."""
        rows = [
            row._replace(settings=None)
            if placeholder_loss(row.cell.loss) or placeholder_loss(row.cell.judge)
            else row
            for row in self._rows
        ]
        return {**vars(self), "_rows": rows}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for i, row in enumerate(self._rows):
            if not isinstance(old := row.snapshot.summary, Summary):
                snapshot = row.snapshot._replace(summary=upgrade_summary(old, row.cell.described()))
                self._rows[i] = row._replace(snapshot=snapshot)

    def __repr__(self) -> str:
        unfinished = f", {self.n_unfinished:,} unfinished" if self.n_unfinished else ""
        return f"<Sweep of {len(self):,} cells{unfinished}, seed {self._seed}>"

    def __str__(self) -> str:
        records = self.to_records()
        return tables.as_text(records, self._remarks(records))
