"""What `audit` and `compare` return."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from itvcore._audit import plots, wording
from itvcore._audit.figures import AuditFigures, ComparisonFigures
from itvcore._output.json import jsonable
from itvcore._output.outline import to_text
from itvcore._stored.pickles import Stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Without the figures that only a chain has, where there are none."""
    of_chains = ("n_sequences", "n_invalid_before", "span_f1")
    return {key: x for key, x in pairs if x is not None or not key.startswith(of_chains)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(AuditFigures, Stored):
    """What a mask does to one model, as `audit` returns it.

    An `Interval` has a `value`, and the `low` and `high` ends of its 95% confidence interval.
    Attributes that need true labels are None without them. Printing the object gives a summary.

    Under a `Chain`, a row is a position, and masking is taking the most probable valid sequence.
    A chain forbids whole sequences, so `n_infeasible`, `prediction_forbidden_rate`, `allowed_mass`,
    `label_forbidden_rate`, `n_label_forbidden` and `label_forbidden_rows` then count sequences.
    `log_loss_after` is that of the true sequences given the chain, divided by their rows.

    Attributes
    ----------
    n_rows : int
        The number of rows, not counting ignored ones.
    n_classes : int
        The number of labels.
    n_ignored : int
        The number of rows left out by `ignore_index`.
    n_independent : int
        The number of rows or texts that the intervals take as independent.
    n_sequences, n_invalid_before : int or None
        Under a chain, the number of sequences with any rows, and of those in which each position's
        best tag breaks the chain.
    scores_are : str
        How the scores were read: "logits" or "probs".
    accuracy_before, accuracy_after : Interval
        The accuracy without the mask and with it. An infeasible row counts as wrong. Of tied
        labels, the first is predicted.
    accuracy_change : Interval
        After minus before, with a paired interval.
    span_f1_before, span_f1_after, span_f1_change : Interval or None
        Under a chain with a scheme, the F1 of `Chain.spans` over all types, and after minus before.
        It is NaN if no span is true or predicted.
    n_fixed, n_broken : int
        The number of predictions that masking turns from wrong to right, and from right to wrong.
    n_infeasible : int
        The number of rows with no allowed score above -inf.
    prediction_forbidden_rate : Interval
        The fraction of rows whose unmasked prediction is forbidden.
    allowed_mass : Interval
        The mean probability that the unmasked model gives to the allowed labels.
    label_forbidden_rate : Interval
        The fraction of rows whose true label is forbidden. There the mask or the label is wrong.
    n_label_forbidden : int
        The number of those rows.
    n_label_impossible : int
        The number of rows whose true label has the probability 0 without the mask.
    log_loss_before, log_loss_after : Interval
        The log loss in nats, both over the rows whose true label is allowed. It is infinite if
        such a label has the probability 0.
    headroom : Interval
        How much a fitted temperature and a bias for each label lower the unmasked log loss on
        held-out rows. It estimates a lower bound on the relative error of cross-entropy.
    temperature : float
        The fitted temperature. Above 1, the model is overconfident.
    relative_error : dict or None
        With `probs`, the results for "cross_entropy" and "zero_one". Each has `unconstrained`,
        `constrained`, `gap`, `violation_rate`, `n_violations` and `n_infinite`.
    labels_gaining, labels_losing : list of LabelChange
        Up to ten true labels each, ranked by fixed minus broken rows. Each has `label`, `name`,
        `n_rows`, `n_fixed`, `n_broken` and `n_label_forbidden`.
    broken_rows, label_forbidden_rows : ndarray of int
        The flat indices of the first 100,000 such rows.
    class_names : list of str or None
        The labels' names, in the order of the columns.
    groups : dict or None
        An `Audit` for each group.
    seed : int
        The seed of the folds.
    warnings : list of str
        The text of any warnings.
    stale : str
        What is known to be wrong with a result that was loaded from a pickle; otherwise empty.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.audit([[2.0, 1.0], [0.0, 1.0]], [1, 1], [False, True])
    <Audit of 2 rows: 1 fixed, 0 broken>
    """

    __module__ = "itvcore"

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to a dict, with the groups' keys as text.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        figures = dict(jsonable(asdict(self, dict_factory=_fields)))
        if self.groups is not None:
            # Quotes keep apart such groups as 1 and "1".
            key = str if len(set(map(str, self.groups))) == len(self.groups) else repr
            figures["groups"] = {key(group): own for group, own in figures["groups"].items()}
        return figures

    def plot(self, *, width: float | None = None) -> "Figure":
        """Plot the statistics with their intervals, and the labels that change most.

        It needs the extra `itvcore[plot]`.

        Parameters
        ----------
        width : float, optional
            The figure's width in inches, from 3 to 50, such as 3.3 for a paper's column.

        Returns
        -------
        matplotlib.figure.Figure
            A figure with two or three panels.
        """
        return plots.plot_audit(self, width, shown=True)

    def __str__(self) -> str:
        return to_text(wording.describe_audit(self))

    def __repr__(self) -> str:
        changes = f": {self.n_fixed:,} fixed, {self.n_broken:,} broken" if self.headroom else ""
        return f"<Audit of {self.n_rows:,} rows{changes}{', stale' * bool(self.stale)}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(ComparisonFigures, Stored):
    """Several models before and after masking, as `compare` returns them.

    Printing the object gives a summary.

    Attributes
    ----------
    models : dict
        For each model's name, its `accuracy_before`, `accuracy_after`, `log_loss_before` and
        `log_loss_after`, as in an `Audit`. Under a chain, also its `span_f1_before`,
        `span_f1_after` and `n_invalid_before`.
    scores_are : dict
        For each model's name, how its scores were read: "logits" or "probs".
    ranking_before, ranking_after : list of str
        The models' names, from the highest accuracy down. Tied models stay in the order given.
    differences : list of Difference
        One for each pair of models and each `metric`: "accuracy", "log_loss" and, under a chain
        with a scheme, "span_f1". `before` and `after` are the `first` model's value minus the
        `second` one's, with paired 95% intervals.
        `joint_before` and `joint_after` are wider, so that those of all the differences hold at
        once in 95% of samples. A stale comparison has none. The `verdict` says when they exclude 0:

        - "held": before and after masking, with the same sign.
        - "flipped": before and after, with opposite signs.
        - "parted": only after.
        - "merged": only before.
        - "tied": neither before nor after.
    flipped : bool
        Whether any pair's difference in accuracy flipped.
    label_forbidden_rate : Interval
        The fraction of rows whose true label is forbidden. The log losses leave them out. Under a
        chain, it is the fraction of sequences whose true tags break it.
    n_label_forbidden : int
        The number of those rows or sequences.
    n_sequences : int or None
        Under a chain, the number of sequences with any rows.
    n_rows : int
        The number of rows, not counting ignored ones.
    n_classes : int
        The number of labels.
    n_ignored : int
        The number of rows left out by `ignore_index`.
    n_independent : int
        The number of rows or texts that the intervals take as independent.
    class_names : list of str or None
        The labels' names, in the order of the columns.
    warnings : list of str
        The text of any warnings.
    stale : str
        What is known to be wrong with a result that was loaded from a pickle; otherwise empty.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.compare({"a": [[2.0, 1.0]], "b": [[0.0, 2.0]]}, [1], [True, True]).ranking_after
    ['b', 'a']
    """

    __module__ = "itvcore"

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to a dict.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        return dict(jsonable(asdict(self, dict_factory=_fields)))

    def plot(self, *, width: float | None = None) -> "Figure":
        """Plot each model's accuracy and log loss, before and after masking.

        It needs the extra `itvcore[plot]`.

        Parameters
        ----------
        width : float, optional
            The figure's width in inches, from 3 to 50, such as 3.3 for a paper's column.

        Returns
        -------
        matplotlib.figure.Figure
            A figure with two panels, and a third for span F1.
        """
        return plots.plot_comparison(self, width, shown=True)

    def __str__(self) -> str:
        return to_text(wording.describe_comparison(self))

    def __repr__(self) -> str:
        mark = ", stale" * bool(self.stale)
        return f"<Comparison of {len(self.models)} models on {self.n_rows:,} rows{mark}>"
