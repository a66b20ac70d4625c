"""The arguments of the loss functions, as a family and (n, K) arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._losses.inputs import loss_inputs
from .._losses.parsing import as_loss
from ._arguments import check_feasible, unpacked
from ._arithmetic import Bools, Floats, total, weigh
from ._catalogue import family_of


class LossRows:
    """Scores `h`, probabilities `p` and `allowed`, broadcast together and flattened to (n, K).

    Labels become probabilities that are 1 at the label, so that the risk is the label's loss.
    An ignored label has none.
    Class weights w turn p into w · p, which is held as a distribution and its `scale`.
    """

    def __init__(
        self,
        loss: str,
        allowed: ArrayLike | None = None,
        fill: float = -np.inf,
        infeasible: str = "raise",
        class_weights: ArrayLike | None = None,
        ignore_index: int | None = None,
        **arrays: ArrayLike,
    ) -> None:
        """`arrays` has `probs`, `scores` and `probs`, or `scores` and `labels`."""
        given = loss_inputs(as_loss(loss, class_weights), allowed, fill, infeasible, **arrays)
        self.family, self.fill, self.binary = family_of(loss), given.fill, given.loss.is_binary

        h = np.asarray([0] if given.scores is None else given.scores, np.float64)
        if self.binary:
            h = np.concatenate([np.zeros_like(h), h], axis=-1)
        if given.labels is None:
            p = self._probabilities(np.asarray(given.probs, np.float64))
        else:
            p = self._one_hot(given.labels, given.n_classes, ignore_index)
        h, p, keep = np.broadcast_arrays(h, p, unpacked(given.allowed, given.n_classes))
        self.shape, k = h.shape[:-1], h.shape[-1]
        self.h: Floats = h.reshape(-1, k)
        self.p: Floats = p.reshape(-1, k)
        self.allowed: Bools = keep.reshape(-1, k)
        self.scale = np.ones(len(self.p))
        if given.loss.weight_array is not None:
            weighted = self.p * given.loss.weight_array
            self.scale = total(weighted)
            np.divide(weighted, self.scale[:, None], out=weighted, where=weighted > 0)
            self.p = np.where(self.scale[:, None] > 0, weighted, self.p)

        self.has_scores: Bools = (self.h != -np.inf).any(axis=1)
        if not self.binary:
            self.allowed = self.allowed & (self.allowed & (self.h != -np.inf)).any(axis=1)[:, None]
        self.rejected: Bools = self.allowed.sum(axis=1) == 0
        check_feasible(~self.rejected, infeasible)
        if given.scores is not None:
            self._check_masked_scores()

    def check_scores(self, needed: Bools) -> None:
        """Refuse NaN and +inf among the scores that are needed."""
        _refuse(needed & ~(self.h < np.inf), "scores has NaN or +inf", "pass numbers or -inf")

    def shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each row, in the rows' shape: a numpy scalar for a single row."""
        return values.reshape(self.shape)[()]

    def masked(self, values: Floats) -> Floats:
        """Values under the mask as results: for w · p, 0 in a rejected row, and shaped."""
        return self.shaped(weigh(self.scale * ~self.rejected, values))

    def risk(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.masked(self.family.risk(self.h, self.p, self.allowed, self.fill))

    def _check_masked_scores(self) -> None:
        unconstrained = np.asarray(self.allowed.all(axis=1, keepdims=True))
        self.check_scores(unconstrained if self.binary else self.allowed)
        if self.fill > -np.inf and not self.binary:
            too_low = self.allowed & ~unconstrained & (self.h <= self.fill)
            _refuse(too_low, "scores has an allowed score at or below the fill", "lower the fill")

    def _probabilities(self, p: Floats) -> Floats:
        if self.binary:
            p = np.concatenate([1 - p, p], axis=-1)
        sums = p.sum(axis=-1, keepdims=True)
        _refuse(~(p >= 0), "probs has an entry outside [0, 1]", "pass probabilities")
        _refuse(np.abs(sums - 1) > 1e-2, "probs does not sum to 1", "divide it by its sum")
        normalised: Floats = p / sums
        return normalised

    def _one_hot(self, labels: NDArray[Any], k: int, ignore_index: int | None) -> Floats:
        counts = np.asarray(labels != ignore_index)[..., None]
        if self.binary:
            labels = np.where(labels == -1, 0, labels)
        hits: Bools = counts & (labels[..., None] == np.arange(k))
        missed = counts & (hits.sum(axis=-1, keepdims=True) == 0)
        _refuse(missed, "labels is out of range", f"pass integers from 0 to {k - 1}")
        return hits.astype(np.float64)


def _refuse(bad: Bools, fault: str, remedy: str) -> None:
    if bad.any():
        raise ValueError(f"{fault} in row {bad.any(axis=-1).argmax()}; {remedy}")
