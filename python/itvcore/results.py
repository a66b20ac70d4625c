"""The classes of the parts of results, for type annotations and pickles."""

from itvcore._audit.figures import Difference, Interval, LabelChange, Standing, TrueErrors
from itvcore._montecarlo.run import Draw
from itvcore._montecarlo.summary import Gap, Histogram, Instance, Mean
from itvcore._montecarlo.transfer import Transfer, TransferBin
from itvcore._verify.result import Entry, Evidence, Verdict, Verification

__all__ = [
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
    "Standing",
    "Transfer",
    "TransferBin",
    "TrueErrors",
    "Verdict",
    "Verification",
]
