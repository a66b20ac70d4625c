"""The results of one cell of a learning curve."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from itvcore._engine.results import CellResult
from itvcore._stored.pickles import Stored, publish

SETTINGS = ("loss", "task", "n_train", "l2", "n_test", "judge")
METHODS = ("inference", "training", "difference")


class TrialMean(NamedTuple):
    """A mean over trials.

    Attributes
    ----------
    mean, stderr : float
        The mean and its standard error, which for a `Dataset` allows for the number of its rows.
        The error is NaN with one trial, and infinite if a few huge values dominate.
    low, high : float
        The ends of the 95% interval, from Student's distribution. With fewer than 10 trials
        they are infinite.
    """

    mean: float
    stderr: float
    low: float
    high: float


class StudentErrors(NamedTuple):
    """One student's errors on the test rows, or the differences of two students' errors.

    For a `Teacher` they are relative errors, and for a `Dataset` mean losses.

    Attributes
    ----------
    error, unmasked_error : TrialMean
        Those of the loss, with the mask and without it: c and u.
    judged : TrialMean or None
        That of the judge, with the mask.
    """

    error: TrialMean
    unmasked_error: TrialMean
    judged: TrialMean | None = None


@dataclass(frozen=True)
class CurveCell(Stored):
    """The results for one loss, task, number of training rows and penalty.

    Attributes
    ----------
    loss, task, judge : str
        The settings, as text. Without a judge, that is None.
    n_train, n_test, n_trials : int
        The rows that each trial trained and tested on, and the number of trials.
    l2 : float
        The strength of the penalty.
    n_unconverged : int
        How many fits did not converge, of two in each trial. They count as they ended.
    inference, training : StudentErrors
        The errors of the student that trained without the masks, and of the one with them.
    difference : StudentErrors
        `inference` minus `training`, trial by trial. Above 0, training with the mask is better.
    """

    loss: str
    task: str
    n_train: int
    l2: float
    n_test: int
    judge: str | None
    n_trials: int
    n_unconverged: int
    inference: StudentErrors
    training: StudentErrors
    difference: StudentErrors

    @property
    def winner(self) -> str | None:
        """The better of "inference" and "training", or None if the 95% interval includes 0.

        The judge decides, or else the loss. It is None too if over a tenth of the fits didn't
        converge.
        """
        return self._winner_by(self.difference.judged or self.difference.error)

    @property
    def _has_converged(self) -> bool:
        """At most one fit in ten may have failed, of two in each trial."""
        return 10 * self.n_unconverged <= 2 * self.n_trials

    def _winner_by(self, difference: TrialMean) -> str | None:
        return winner_by(difference) if self._has_converged else None

    @classmethod
    def _of(cls, result: CellResult) -> Self:
        summary, given = result.snapshot.summary, map(result.cell.settings.get, SETTINGS)
        fields: list[Any] = [getattr(value, "text", value) for value in given]
        fields += summary.n_samples, summary.n_unconverged
        fields += (StudentErrors(*map(TrialMean._make, means)) for means in summary.figures())
        return cls(*fields)

    def _as_dict(self) -> dict[str, Any]:
        errors = {
            method: {name: x and x._asdict() for name, x in getattr(self, method)._asdict().items()}
            for method in METHODS
        }
        return vars(self) | errors | {"winner": self.winner}


def winner_by(difference: TrialMean) -> str | None:
    return "training" if difference.low > 0 else "inference" if difference.high < 0 else None


for _part in CurveCell, StudentErrors, TrialMean:
    publish("itvcore.results", _part)
