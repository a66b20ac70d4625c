"""The result of `learning_curve`."""

from typing import TYPE_CHECKING, Any

from itvcore._curve import wording
from itvcore._curve.cells import METHODS, CurveCell
from itvcore._curve.job import JOB
from itvcore._curve.plot import plot
from itvcore._engine.grid_result import GridResult
from itvcore._engine.results import Results
from itvcore._output.json import jsonable
from itvcore._output.outline import to_text
from itvcore._runtime.extras import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class LearningCurve(GridResult[CurveCell]):
    """The results of `learning_curve`, or of `load_sweep` or `merge` on its checkpoints.

    It is a sequence with a `results.CurveCell` for each cell, in the grid's order. Printing it
    says whether to retrain with the mask, by how much, and how sure that is.

    Examples
    --------
    >>> import itvcore as itv
    >>> curve = itv.learning_curve("brier", itv.Teacher(2, 3), [10, 20], n_trials=5, rng=0)
    >>> len(curve), curve[-1].n_train, curve.seed
    (2, 20, 0)
    """

    __module__ = "itvcore"

    def _cell(self, position: int) -> CurveCell:
        return CurveCell._of(self._results.cells[position])

    def to_records(self) -> list[dict[str, Any]]:
        """Convert the results to one flat dict for each cell.

        Returns
        -------
        list of dict
            Each has the cell's settings; its task's, such as `task_masks`; `winner`; and its
            figures, such as `difference_judged_mean`. All the dicts have the same keys.

        Examples
        --------
        >>> import itvcore as itv
        >>> (record,) = itv.learning_curve("brier", itv.Teacher(2, 3), 10, n_trials=5).to_records()
        >>> record["task_masks"], record["inference_error_mean"] > 0
        ('random', True)
        """
        records = []
        for cell, result in zip(self, self._results.cells, strict=True):
            record, task = cell._as_dict(), result.cell.settings["task"].parameters
            record |= {f"task_{name}": task[name] for name in sorted(task)}
            record |= {"seed": self.seed, "numerics_version": result.snapshot.numerics_version}
            record |= {"finished": result.finished, "partial": self.partial}
            for method in METHODS:
                for measure, figures in record.pop(method).items():
                    record |= {f"{method}_{measure}_{k}": x for k, x in (figures or {}).items()}
            records.append(record)
        blank = {key: None for record in records for key in record}
        return [blank | record for record in records]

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
        >>> curve = itv.learning_curve("brier", itv.Teacher(2, 3), [10, 20], n_trials=5)
        >>> curve.to_pandas()["n_train"].tolist()
        [10, 20]
        """
        return require("pandas", "pandas").DataFrame(self.to_records())

    def to_dict(self) -> dict[str, Any]:
        """Convert the results to a dict for strict JSON.

        Returns
        -------
        dict
            `cells` has each cell's attributes, and `finished` says of each whether it is. The other
            keys are `seed`, `shard`, and the attributes that say what is missing.

        Examples
        --------
        >>> import itvcore as itv
        >>> curve = itv.learning_curve("brier", itv.Teacher(2, 3), 10, n_trials=1)
        >>> curve.to_dict()["cells"][0]["difference"]["error"]["stderr"]
        'nan'
        """
        return self._status() | {"cells": jsonable([cell._as_dict() for cell in self])}

    def plot(self, measure: str | None = None, *, width: float | None = None) -> "Figure":
        """Plot both students' errors against `n_train`, and their difference, with 95% intervals.

        Each task has a pair of panels, and each loss and penalty a colour. It needs the extra
        `itvcore[plot]`.

        Parameters
        ----------
        measure : {"judged", "error", "unmasked_error"}, optional
            The default is "judged", or "error" if there is no judge.
        width : float, optional
            In inches, such as 3.3 for a column of a paper.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that was drawn on.

        Examples
        --------
        >>> import itvcore as itv
        >>> curve = itv.learning_curve("brier", itv.Teacher(2, 3), [10, 20], n_trials=5, rng=0)
        >>> curve.plot().axes[0].get_ylabel()
        'accuracy regret in points'
        """
        return plot(self[:], measure, width, shown=True)

    def _state(self) -> dict[str, Any]:
        return {"results": self._results.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._results = Results.from_state(state["results"], JOB)

    def __str__(self) -> str:
        return to_text(wording.outline(self._results, self[:]))
