"""The results of one cell of a learning curve."""

from collections.abc import Mapping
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
    badly_scaled : bool
        Whether the penalty all but removes a feature of a `Dataset`, which can reverse the answer.
    repeats_rows : bool
        Whether over a twentieth of a `Dataset`'s rows repeat another exactly. If they are copies,
        the intervals are too short.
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
    badly_scaled: bool = False
    repeats_rows: bool = False

    @property
    def winner(self) -> str | None:
        """The better of "inference" and "training", or None if the 95% interval includes 0.

        The judge decides, or else the loss. It is None too if over a tenth of the fits didn't
        converge, or if `badly_scaled` or `repeats_rows` is true.
        """
        return self._winner_by(self.difference.judged or self.difference.error)

    @property
    def _has_sound_fits(self) -> bool:
        """At most one fit in ten may have failed, of two in each trial."""
        return 10 * self.n_unconverged <= 2 * self.n_trials and not self.badly_scaled

    @property
    def _is_reliable(self) -> bool:
        return self._has_sound_fits and not self.repeats_rows

    def _winner_by(self, difference: TrialMean) -> str | None:
        return winner_by(difference) if self._is_reliable else None

    @classmethod
    def _of(cls, result: CellResult) -> Self:
        summary, given = result.snapshot.summary, result.cell.settings
        fields: list[Any] = [getattr(x, "text", x) for x in map(given.get, SETTINGS)]
        fields += summary.n_samples, summary.n_unconverged
        fields += (StudentErrors(*map(TrialMean._make, means)) for means in summary.figures())
        return cls(*fields, **doubts(given["task"].parameters, given["n_train"], given["l2"]))

    def _as_dict(self) -> dict[str, Any]:
        errors = {
            method: {name: x and x._asdict() for name, x in getattr(self, method)._asdict().items()}
            for method in METHODS
        }
        return vars(self) | errors | {"winner": self.winner}


def doubts(task: Mapping[str, Any], n_train: int, l2: float) -> dict[str, Any]:
    """The fields of a cell that withhold its winner, from the parameters of its task."""
    spread = task.get("least_spread", 1)
    return {
        # A weight's curvature is about n · range² / 200. A larger l2 shrinks it by more than half.
        "badly_scaled": spread < 0.5 and n_train * spread**2 < 200 * l2,
        # Fewer than one row in 20 hardly shorten an interval.
        "repeats_rows": 20 * task.get("n_repeated", 0) > task.get("n_rows", 0),
    }


def winner_by(difference: TrialMean) -> str | None:
    return "training" if difference.low > 0 else "inference" if difference.high < 0 else None


for _part in CurveCell, StudentErrors, TrialMean:
    publish("itvcore.results", _part)
