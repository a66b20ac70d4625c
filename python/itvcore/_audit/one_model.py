"""The audit of one model."""

import math
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itvcore._audit.figures import LabelChange
from itvcore._audit.inputs import check_not_binary_logits, mask_warnings, score_warnings, warn
from itvcore._audit.intervals import NON_NEGATIVE, SHARE, held_out_gain, mean, paired_rates, rate
from itvcore._audit.labels import as_class_names, as_classes, as_groups, as_labels, match_classes
from itvcore._audit.results import Audit
from itvcore._audit.rows import original_row_numbers
from itvcore._audit.true_errors import take_inputs, true_errors
from itvcore._core import audit as core
from itvcore._inputs.arrays import Array, as_numbers
from itvcore._inputs.batch import Allowed
from itvcore._inputs.scalars import Rng, as_seed, core_seed
from itvcore._losses.inputs import LossInputs, loss_inputs
from itvcore._losses.parsing import as_loss

_MAX_LISTED_LABELS = 10


def audit(
    scores: ArrayLike,
    labels: ArrayLike | None,
    allowed: Allowed,
    *,
    probs: ArrayLike | None = None,
    rng: Rng = 0,
    class_names: Iterable[Any] | None = None,
    ignore_index: int | float | str | None = None,
    groups: ArrayLike | None = None,
) -> Audit:
    """Measure what a mask does to a trained model on a validation set.

    It compares accuracy and log loss before and after masking, finds the rows whose true label is
    forbidden, and tests whether recalibration would help. Data frames' columns are matched by name.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's logits or log-probabilities, without the mask.
    labels : array-like of shape (...), or None
        The true labels, as numbers, names or categories. With None, `probs` is required, and the
        results that need labels are None.
    allowed : array-like of bool of shape (..., K), or Bitmask
        True where a label may be predicted. A row that allows nothing is counted, and is no error.
    probs : array-like of shape (..., K), optional
        The true probabilities, if they are known, as in a simulation. They give the exact relative
        errors.
    rng : int, numpy.random.Generator or None
        The seed of the cross-validation folds for `headroom` and `temperature`. No other result
        depends on it.
    class_names : list of length K, or dict by label number, optional
        The labels' names. The default is the scores' column names, or else the categories of
        `labels`, or else another data frame's column names.
    ignore_index : int, float or str, optional
        Rows with this label, such as -100 for padding, are left out.
    groups : array-like of shape (...), optional
        A number or a name for each row. Each group also gets its own audit.

    Returns
    -------
    Audit
        The statistics, with 95% confidence intervals. Print it for a summary.

    Warns
    -----
    UserWarning
        If the scores look like probabilities, or if the mask forbids most true labels.

    See Also
    --------
    - `compare`, for several models on the same rows.

    Notes
    -----
    Rates have Wilson's interval, differences of rates Bonett and Price's, and means Student's. All
    assume independent rows, so they are too narrow for the tokens of one text.

    References
    ----------
    - Wilson (1927). Probable inference, the law of succession, and statistical inference. Journal
      of the American Statistical Association 22.
    - Bonett and Price (2012). Adjusted Wald confidence interval for a difference of binomial
      proportions based on paired data. Journal of Educational and Behavioral Statistics 37(4).
    - Guo, Pleiss, Sun and Weinberger (2017). On calibration of modern neural networks. ICML.

    Examples
    --------
    >>> import itvcore as itv
    >>> scores = [[2.0, 1.0, 0.0], [0.0, 3.0, 1.0], [1.0, 0.0, 2.0], [0.0, 1.0, 4.0]]
    >>> a = itv.audit(scores, [1, 1, 2, 2], [False, True, True])
    >>> a.accuracy_before.value, a.accuracy_after.value, a.n_fixed, a.n_broken
    (0.75, 1.0, 1, 0)
    """
    if labels is None and probs is None:
        raise ValueError("labels is None: pass the true labels, or the true probabilities as probs")
    if labels is None and ignore_index is not None:
        raise ValueError("ignore_index is a label to leave out, but labels is None")
    seed = as_seed(rng)
    names = as_class_names(class_names)
    (scores, probs, allowed), columns = match_classes(
        names, labels, {"scores": scores}, probs=probs, allowed=allowed
    )
    scores = as_numbers(scores, "scores")
    check_not_binary_logits(scores, labels)
    arrays = {"scores": scores} if probs is None else {"scores": scores, "probs": probs}
    inputs = loss_inputs(as_loss("cross_entropy"), allowed, -math.inf, "reject", (), **arrays)
    classes = as_classes(names, columns, labels, inputs.n_classes)
    truth, kept = None, None
    if labels is not None:
        truth, kept = as_labels(labels, inputs.shape, classes, inputs.n_classes, ignore_index)
    members = None if groups is None else as_groups(groups, inputs.shape, kept)

    def of_rows(rows: Array | None) -> Audit:
        with original_row_numbers(rows):
            return _audit(inputs, truth, rows, classes.names, seed)

    result = replace(
        of_rows(kept),
        n_ignored=0 if kept is None else math.prod(inputs.shape) - len(kept),
        groups=None if members is None else {x: of_rows(rows) for x, rows in members.items()},
    )
    warn(result.warnings)
    return result


def _audit(
    inputs: LossInputs, truth: Array | None, rows: Array | None, names: list[str] | None, seed: int
) -> Audit:
    """Audits the rows with these flat indices, or all rows."""
    if rows is not None:
        inputs, truth = take_inputs(inputs, rows), None if truth is None else truth.flat[rows]
    assert inputs.scores is not None
    n_rows = math.prod(inputs.shape)
    tally = core.audit(inputs.shape, inputs.scores, truth, inputs.allowed, core_seed(seed))
    with_labels = {} if truth is None else _figures_with_labels(tally, n_rows, rows, names)
    return Audit(
        class_names=names,
        n_rows=n_rows,
        n_classes=inputs.n_classes,
        seed=seed,
        prediction_forbidden_rate=rate(tally["n_prediction_forbidden"], n_rows),
        n_infeasible=tally["n_infeasible"],
        allowed_mass=mean(tally["allowed_mass"], SHARE),
        relative_error=None if inputs.probs is None else true_errors(inputs),
        warnings=score_warnings("the scores", tally["n_like_probabilities"], n_rows)
        + mask_warnings(with_labels.get("n_label_forbidden", 0), n_rows),
        **with_labels,
    )


def _figures_with_labels(
    tally: dict[str, Any], n_rows: int, rows: Array | None, names: list[str] | None
) -> dict[str, Any]:
    by_label = tally["by_label"]
    _, n_fixed, n_broken, n_label_forbidden = by_label.sum(axis=0).tolist()
    net_gain = by_label[:, 1] - by_label[:, 2]
    broken, forbidden = tally["broken_rows"], tally["forbidden_label_rows"]
    return {
        "accuracy_before": rate(tally["n_right_before"], n_rows),
        "accuracy_after": rate(tally["n_right_before"] + n_fixed - n_broken, n_rows),
        "accuracy_change": paired_rates(n_fixed, n_broken, n_rows),
        "label_forbidden_rate": rate(n_label_forbidden, n_rows),
        "n_fixed": n_fixed,
        "n_broken": n_broken,
        "n_label_forbidden": n_label_forbidden,
        "n_label_impossible": tally["n_impossible"],
        "log_loss_before": mean(tally["log_loss"][0], NON_NEGATIVE),
        "log_loss_after": mean(tally["log_loss"][1], NON_NEGATIVE),
        "headroom": held_out_gain(tally["headroom"]),
        "temperature": math.exp(-fmean(tally["log_scales"])),
        "labels_gaining": _most_changed(by_label, net_gain, names),
        "labels_losing": _most_changed(by_label, -net_gain, names),
        "broken_rows": broken if rows is None else rows[broken],
        "label_forbidden_rows": forbidden if rows is None else rows[forbidden],
    }


def _most_changed(by_label: Array, change: Array, names: list[str] | None) -> list[LabelChange]:
    labels = np.argsort(-change, kind="stable")[:_MAX_LISTED_LABELS].tolist()
    changes = [LabelChange(j, *by_label[j].tolist()) for j in labels if change[j] > 0]
    return [replace(x, name=names[x.label]) for x in changes] if names else changes
