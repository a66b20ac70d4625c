"""The audit of one model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from itvcore._audit.figures import ScoresAre
from itvcore._audit.inputs import ValidationSet, check_mask, read
from itvcore._audit.results import Audit
from itvcore._core import audit as core
from itvcore._inputs.batch import Allowed
from itvcore._inputs.scalars import Rng, as_seed, core_seed
from itvcore._losses.parsing import as_loss
from itvcore._rules import Chain

# The losses whose relative errors an audit gives, and whether those have the bound 1.
_AT_MOST_ONE = {"cross_entropy": False, "zero_one": True}


def audit(
    scores: ArrayLike,
    labels: ArrayLike | None,
    allowed: Allowed | Chain,
    *,
    scores_are: ScoresAre | None = None,
    probs: ArrayLike | None = None,
    rng: Rng = 0,
    class_names: Iterable[Any] | None = None,
    ignore_index: int | float | str | None = None,
    groups: ArrayLike | None = None,
) -> Audit:
    """Measure what a mask, or a chain, does to a trained model on a validation set.

    It compares accuracy and log loss before and after masking, finds the rows whose true label is
    forbidden, and tests whether recalibration would help. Data frames are matched by name.

    With a `Chain`, the model is a tagger, and a row is a position. The most probable valid
    sequence is compared with each position's best tag, also by the F1 of their spans. The chain
    skips the positions that `ignore_index` leaves out, and sees nothing else of the labels.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The model's logits or probabilities, without the mask. With more than two axes, the first
        one holds the independent units, such as texts, and the intervals allow for that.
    labels : array-like of shape (...), or None
        The true labels, as numbers, names or categories. With None, `probs` is required, and the
        results that need labels are None.
    allowed : array-like of bool of shape (..., K), Bitmask, or Chain
        True where a label may be predicted. A row that allows nothing is counted, and is no error.
        A chain takes scores of shape (..., T, K), and its tags are the default `class_names`.
    scores_are : "logits", "probs" or None
        Rows of probabilities are renormalised. With None, the scores are probabilities if every
        row is non-negative and sums to 1. Ten or more non-negative rows with another common total,
        such as percentages or votes, are refused. So are ten or more rows between 0 and 1, such as
        sigmoids, and probabilities with a few other rows. Anything else is logits.
    probs : array-like of shape (..., K), optional
        The true probabilities, if they are known, as in a simulation. They give the exact relative
        errors. They can't be used with a chain.
    rng : int, numpy.random.Generator or None
        The seed of the cross-validation folds for `headroom` and `temperature`. No other result
        depends on it.
    class_names : list of length K, or dict by label number, optional
        The names of the scores' columns. The default is their own names, or else the categories of
        `labels` if those are ordered, or else another data frame's column names.
    ignore_index : int, float or str, optional
        Rows with this label, such as -100 for padding, are left out.
    groups : array-like of shape (...), optional
        A number or a name for each row. Each group also gets its own audit. A chain needs one
        group for each sequence, and also takes them without the axis of positions.

    Returns
    -------
    Audit
        The statistics, with 95% confidence intervals. Print it for a summary.

    Warns
    -----
    UserWarning
        If the mask forbids most true labels, or the chain most true sequences.

    See Also
    --------
    - `compare`, for several models on the same rows.

    Notes
    -----
    Rates have Wilson's interval, and differences of rates Bonett and Price's. Means have Student's,
    which is made longer where a few rows dominate. For texts, all use a cluster-robust variance.

    References
    ----------
    - Wilson (1927). Probable inference, the law of succession, and statistical inference. Journal
      of the American Statistical Association 22.
    - Bonett and Price (2012). Adjusted Wald confidence interval for a difference of binomial
      proportions based on paired data. Journal of Educational and Behavioral Statistics 37(4).
    - Korn and Graubard (1998). Confidence intervals for proportions with small expected number of
      positive counts estimated from survey data. Survey Methodology 24(2).
    - Guo, Pleiss, Sun and Weinberger (2017). On calibration of modern neural networks. ICML.

    Examples
    --------
    >>> import itvcore as itv
    >>> scores = [[2.0, 1.0, 0.0], [0.0, 3.0, 1.0], [1.0, 0.0, 2.0], [0.0, 1.0, 4.0]]
    >>> a = itv.audit(scores, [1, 1, 2, 2], [False, True, True])
    >>> a.accuracy_before.value, a.accuracy_after.value, a.n_fixed, a.n_broken
    (0.75, 1.0, 1, 0)
    """
    if labels is None and probs is None and not isinstance(allowed, Chain):
        raise ValueError("labels is None: pass the true labels, or the true probabilities as probs")
    if labels is None and ignore_index is not None:
        raise ValueError("ignore_index is a label to leave out, but labels is None")
    seed = as_seed(rng)
    given = {"labels": labels, "allowed": allowed, "probs": probs, "groups": groups}
    data, members = read({"scores": scores}, scores_are, class_names, ignore_index, **given)
    result = _audit(data, seed)
    if groups is not None:
        result = replace(result, groups={group: _audit(own, seed) for group, own in members})
    for own in (result.groups or {}).values():
        check_mask(own, warns=False)
    check_mask(result)
    return result


def _audit(data: ValidationSet, seed: int) -> Audit:
    with data.numbering_errors():
        result = core.audit(data, core_seed(seed), seed=seed)
        if data.probs is None:
            return result
        errors = {x: core.true_errors(data, as_loss(x).core, _AT_MOST_ONE[x]) for x in _AT_MOST_ONE}
    return replace(result, relative_error=errors)
