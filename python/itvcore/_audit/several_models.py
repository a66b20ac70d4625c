"""The comparison of several models on the same rows."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from itvcore._audit.figures import ScoresAre
from itvcore._audit.inputs import check_mask, read
from itvcore._audit.results import Comparison
from itvcore._core import audit as core
from itvcore._inputs.batch import Allowed
from itvcore._rules import Chain

MAX_MODELS = 64


def compare(
    models: Mapping[Any, ArrayLike],
    labels: ArrayLike,
    allowed: Allowed | Chain,
    *,
    scores_are: ScoresAre | None = None,
    class_names: Iterable[Any] | None = None,
    ignore_index: int | float | str | None = None,
) -> Comparison:
    """Rank models before and after masking, and test whether the ranking changes.

    The differences between models have paired 95% confidence intervals. The verdicts allow for
    their number: among equally good models, any is called better in at most about 5% of samples.

    Parameters
    ----------
    models : dict of array-like of shape (..., K)
        The unmasked scores of 2 to 64 models on the same rows, by name. With more than two axes,
        the first one holds the independent units, such as texts.
    labels : array-like of shape (...)
        The true labels, as numbers, names or categories.
    allowed : array-like of bool of shape (..., K), Bitmask, or Chain
        True where a label may be predicted. A row that allows nothing is counted, and is no error.
        With a chain, as for `audit`, the models are also compared by span F1.
    scores_are : "logits", "probs" or None
        As for `audit`. With None, each model's scores are judged on their own.
    class_names : list of length K, or dict by label number, optional
        The names of the scores' columns. The default is their own names, or else the categories of
        `labels` if those are ordered, or else another data frame's column names.
    ignore_index : int, float or str, optional
        Rows with this label, such as -100 for padding, are left out.

    Returns
    -------
    Comparison
        Each model's accuracy and log loss, the rankings, and the differences. Print it for a
        summary.

    Warns
    -----
    UserWarning
        If the mask forbids most true labels, or the chain most true sequences.

    References
    ----------
    - Bonett and Price (2012). Adjusted Wald confidence interval for a difference of binomial
      proportions based on paired data. Journal of Educational and Behavioral Statistics 37(4).

    Examples
    --------
    >>> import itvcore as itv
    >>> a, b = [[1.0, 0.0, -1.0]] * 50, [[1.0, -1.0, 0.0]] * 50
    >>> c = itv.compare({"a": a, "b": b}, [2] * 50, [False, True, True])
    >>> c.ranking_after, c.differences[0].verdict
    (['b', 'a'], 'parted')
    """
    if not isinstance(models, Mapping):
        raise TypeError(
            f'models must be a dict such as {{"small": scores_a, "large": scores_b}}, not a '
            f"{type(models).__name__}"
        )
    if not 2 <= len(models) <= MAX_MODELS:
        raise ValueError(
            f"models must hold from 2 to {MAX_MODELS} models, not {len(models)}; for one, use audit"
        )
    if len(named := {str(name): scores for name, scores in models.items()}) < len(models):
        raise ValueError("two names in models are the same as text: rename one")
    if labels is None:
        raise ValueError("labels is None, but compare needs the true labels")
    given = {"labels": labels, "allowed": allowed}
    data, _ = read(named, scores_are, class_names, ignore_index, **given)
    with data.numbering_errors():
        result = core.compare(data)
    check_mask(result)
    return result
