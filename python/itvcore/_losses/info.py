"""What is known of a loss."""

import math
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from itvcore._inputs.scalars import as_fill
from itvcore._losses.custom import CustomLoss
from itvcore._losses.parsing import as_loss
from itvcore._output.json import jsonable
from itvcore._output.outline import to_text
from itvcore._stored.pickles import Stored

NO_THEORY = (
    "Theory says nothing of whether this loss preserves the relative error, or a perfect model "
    "stays perfect or keeps the best accuracy: try find_counterexample."
)
FINITE_FILL = (
    "A finite fill changes the baseline, not what the model predicts: the best model may lower its "
    "scores to the fill, to give the forbidden labels their probability back. Code such as "
    "masked_fill(~allowed, -1e9) is the exact mask, so study it with fill=-inf."
)


@dataclass(frozen=True)
class LossInfo(Stored):
    """A loss's formula and its properties under masking, as `loss_info` returns them.

    Each property is for three or more labels, or k + 2 for `top_k_error(k)`, and is True, False, or
    None if it is unknown. Printing the object gives them in words.

    Attributes
    ----------
    name : str
        The canonical name, with its parameters.
    formula : str
        L(h, y), for the scores h, q = softmax(h) and the true label y.
    parameters : dict
        The value of each parameter, by name.
    fill : float
        The score of forbidden labels that the properties are for.
    preserves : bool or None
        Whether masking never raises the relative error: c ≤ u.
    stays_optimal : bool or None
        Whether a perfect model stays perfect under every mask: u = 0 implies c = 0.
    keeps_accuracy : bool or None
        Whether a perfect model has the best possible accuracy under every mask.
    note : str
        How to read a failure under a finite fill, or an empty string.
    source : str
        The authors and year of a paper that defines the loss or its family, or an empty string.
    differentiable : bool
        Whether `loss_and_grad` and `risk_and_grad` can train with it.
    stale : str
        Empty, unless this was stored under a definition of the loss that has since been corrected.
        Then it says what changed.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.loss_info("Pairwise:Ramp(t=2)").parameters
    {'t': 2.0}
    """

    __module__ = "itvcore"
    _FORMAT = 2

    name: str
    formula: str
    parameters: dict[str, float] = field(hash=False)
    fill: float
    preserves: bool | None
    stays_optimal: bool | None
    keeps_accuracy: bool | None
    note: str
    source: str
    differentiable: bool
    stale: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to a dict.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        return dict(jsonable(vars(self)))

    def __str__(self) -> str:
        warning = self.stale and f"These verdicts are stale. {self.stale} Call loss_info again."
        return to_text([warning, f"{self.name}: {self.formula}", theory_in_words(self), self.note])


def loss_info(
    loss: str | CustomLoss, fill: float = -math.inf, *, class_weights: ArrayLike | None = None
) -> LossInfo:
    """Look up a loss's formula, and what theory says about masking a model trained with it.

    Parameters
    ----------
    loss : str or CustomLoss
        A name from `LOSSES`, with any parameter as in `"focal(2)"`, or a loss of your own.
    fill : float
        The score of forbidden labels. The default, -inf, is the exact mask, which also describes
        code such as `masked_fill(~allowed, -1e9)`. Under a finite fill, the best model may lower
        its scores to the fill, so fewer losses preserve.
    class_weights : array-like of shape (K,), optional
        Non-negative weights w, which make the loss `w[y] * L(h, y)`.

    Returns
    -------
    LossInfo
        The formula, the parameters, three properties, and whether it has a gradient.

    Raises
    ------
    ValueError
        If the name is unknown or a parameter is out of range.

    See Also
    --------
    - `find_counterexample`, to test a loss whose properties are unknown.

    References
    ----------
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.

    Examples
    --------
    >>> import itvcore as itv
    >>> info = itv.loss_info("one_vs_rest:hinge")
    >>> info.preserves, info.stays_optimal, info.keeps_accuracy
    (True, True, False)
    >>> itv.loss_info("cross_entropy", fill=-10).preserves
    False
    """
    parsed, checked = as_loss(loss, class_weights), as_fill(fill)
    verdicts = parsed.core.verdicts(checked)
    return LossInfo(
        parsed.name,
        parsed.formula,
        dict(parsed.parameters),
        checked,
        verdicts.preserves,
        verdicts.stays_optimal,
        verdicts.keeps_accuracy,
        note=FINITE_FILL if verdicts.preserves is False and math.isfinite(checked) else "",
        source=parsed.source,
        differentiable=parsed.core.differentiable,
    )


def theory_in_words(info: LossInfo) -> str:
    convention = "the exact mask" if info.fill == -math.inf else "a finite fill"
    if info.preserves is info.stays_optimal is info.keeps_accuracy is None:
        return NO_THEORY
    preserves = {
        True: f"Theory says: under {convention}, it preserves the relative error",
        False: f"Theory says that with {as_loss(info.name).core.labels_to_violate} or more labels "
        f"this loss does not preserve the relative error under {convention}",
        None: f"It is unknown whether this loss preserves the relative error under {convention}",
    }
    stays_optimal = {
        True: f", {'and' if info.preserves else 'but'} a perfect model stays perfect.",
        False: ", and even a perfect model may not stay perfect.",
        None: "; whether a perfect model stays perfect is unknown.",
    }
    keeps_accuracy = {
        True: "A perfect model keeps the best accuracy under every mask.",
        False: ("But a" if info.preserves else "A") + " perfect model can lose accuracy if masked.",
        None: "Whether a perfect model keeps the best accuracy is unknown.",
    }
    return (
        f"{preserves[info.preserves]}{stays_optimal[info.stays_optimal]} "
        f"{keeps_accuracy[info.keeps_accuracy]}"
    )
