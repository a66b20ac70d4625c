"""The classes of the parts of results, for type annotations and pickles."""

from itvcore._audit.figures import Difference, Interval, LabelChange, Standing, TrueErrors
from itvcore._curve.cells import CurveCell, StudentErrors, TrialMean
from itvcore._montecarlo.difference import PairedDifference
from itvcore._montecarlo.parts import AcrossRows, Draw, Gap, Histogram, Instance, Mean, Transfer
from itvcore._montecarlo.rare import Violation
from itvcore._rules.choices import ChoiceScores
from itvcore._verify.result import Entry, Evidence, Verdict, Verification

__all__ = [
    "AcrossRows",
    "ChoiceScores",
    "CurveCell",
    "Difference",
    "Draw",
    "Entry",
    "Evidence",
    "Gap",
    "Histogram",
    "Instance",
    "Interval",
    "LabelChange",
    "Mean",
    "PairedDifference",
    "Standing",
    "StudentErrors",
    "Transfer",
    "TrialMean",
    "TrueErrors",
    "Verdict",
    "Verification",
    "Violation",
]
