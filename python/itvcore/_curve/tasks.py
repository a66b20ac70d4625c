"""Where a trial's rows come from."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import train
from itvcore._engine.cell import Setting
from itvcore._engine.settings import content_hash
from itvcore._inputs.batch import Allowed
from itvcore._inputs.errors import suggest
from itvcore._inputs.scalars import as_count, as_float
from itvcore._stored.pickles import Stored
from itvcore._train.inputs import fit_inputs

Masks = Literal["random", "keeps_label", "halfspaces", "obeyed"]


@dataclass(frozen=True, repr=False)
class Teacher(Stored):
    """Random learning problems whose true probabilities are known, for `learning_curve`.

    Each trial draws a new teacher. A row's features x are standard normals, and its logits are
    signal · (√(1 - s) xW + √s φV), where s is `nonlinearity` and φ is 32 standardised units |xU|.
    The matrices are normal, with the variance 1 over their number of rows.

    Parameters
    ----------
    n_features : int
        d, up to 1,024.
    n_classes : int
        K, up to 1,024. The product of d and K may be up to 100,000.
    signal : float
        The size of the logits, from 0 to 1e6.
    nonlinearity : float
        The share of their variance that no linear student can fit, from 0 to 1.
    masks : {"random", "keeps_label", "halfspaces", "obeyed"}
        - "random" allows each label by chance, but never none.
        - "keeps_label" allows the true label, and each other by chance.
        - "halfspaces" allows the labels where xM is above a threshold, and always the highest.
        - "obeyed" has the same masks, and draws the label from those allowed, as when people
          choose among what is available.

        Under "random" and "halfspaces" the true label may be forbidden.
    p_allow : float
        The chance of each label to be allowed, above 0 and up to 1.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.Teacher(5, 4, masks="obeyed")
    Teacher(5, 4, masks='obeyed')
    """

    __module__ = "itvcore"

    n_features: int = 10
    n_classes: int = 10
    _: KW_ONLY
    signal: float = 2.0
    nonlinearity: float = 0.0
    masks: Masks = "random"
    p_allow: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.masks, str) or self.masks not in get_args(Masks):
            advice = suggest(str(self.masks), get_args(Masks))
            raise ValueError(f"masks can't be {self.masks!r:.60}. {advice}")
        vars(self).update(
            n_features=as_count(self.n_features, "n_features", 1, train.MAX_FEATURES),
            n_classes=as_count(self.n_classes, "n_classes", 2, train.MAX_CLASSES),
            # Adding 0 turns -0 into 0.
            signal=as_float(self.signal, "signal", 0, 1e6) + 0.0,
            nonlinearity=as_float(self.nonlinearity, "nonlinearity", 0, 1) + 0.0,
            masks=str(self.masks),
            p_allow=as_float(self.p_allow, "p_allow", 0, 1),
        )
        if not self.p_allow:
            raise ValueError("p_allow must be above 0, as every row allows some label")

    @property
    def _setting(self) -> Setting:
        return Setting("Teacher", dict(vars(self)), repr(self))

    def __repr__(self) -> str:
        named = list(vars(self).items())[2:]
        shown = [f"{k}={x!r}" for k, x in named if k == "masks" or x != getattr(Teacher, k)]
        return f"Teacher({self.n_features}, {self.n_classes}, {', '.join(shown)})"


class Dataset(Stored):
    """Your own rows, for `learning_curve`.

    A trial trains on `n_train` random rows, and tests on up to `n_test` of the others. The standard
    errors take the rows for an independent sample, and are about other rows like them. The arrays
    are copied, and a checkpoint knows them by their content.

    A row's label may be forbidden. The student that trains with the mask then skips the row. In a
    test it counts wherever its loss is finite, so it is misclassified by both students, and is left
    out of their masked cross-entropy.

    Parameters
    ----------
    x : array-like of shape (n, d)
        The features, all finite. The penalty `l2` depends on their units, so standardise them. A
        curve names no winner if the penalty all but removes a feature.
    labels : array-like of shape (n,)
        The true labels, from 0 to K - 1, or the names of the columns of `allowed`.
    allowed : array-like of bool of shape (n, K), or Bitmask
        True where a label is allowed. Each row must allow one.

    Attributes
    ----------
    x, labels, allowed : ndarray
        The copies, with the labels as numbers.
    n_features, n_classes : int
        d and K.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.Dataset([[0.1], [0.7], [2.0]], [0, 1, 1], [[1, 1], [0, 1], [1, 1]])
    Dataset(3 rows, d=1, K=2, sha256=...)
    """

    __module__ = "itvcore"

    def __init__(self, x: ArrayLike, labels: ArrayLike, allowed: Allowed) -> None:
        if allowed is None:
            raise TypeError("allowed must be a mask: without one, the two methods are the same")
        given = fit_inputs(x, labels, allowed, None, "cross_entropy", 0.0, "raise")
        if len(given.shape) > 1 or given.shape[0] < 2:
            raise ValueError(
                "a Dataset takes x (n, d), labels (n,) and allowed (n, K), with at least 2 rows, "
                f"but these have rows in the shape {given.shape}"
            )
        features, self.labels, flags = train.read_rows(given)
        n, d, k = len(self.labels), given.x.shape[-1], given.n_classes
        self.x, self.allowed = features.reshape(n, d), flags.reshape(n, k)
        self.n_features, self.n_classes = d, k
        for array in self.x, self.labels, self.allowed:
            array.flags.writeable = False
        digest = content_hash(self.x, self.labels[:, None], self.allowed)
        n_forbidden = int(n - self.allowed[np.arange(n), self.labels].sum())
        sizes = {"n_rows": n, "n_features": d, "n_classes": k, "n_forbidden": n_forbidden}
        doubts = {"n_repeated": self._count_repeated(), "least_spread": self._least_spread()}
        text = f"Dataset({n:,} rows, d={d}, K={k}, sha256={digest[:8]})"
        self._setting = Setting("Dataset", sizes | doubts | {"sha256": digest}, text)

    def _count_repeated(self) -> int:
        """The rows that equal an earlier one, found by a hash that needs no copy of them."""
        hashes = np.zeros(len(self.labels), np.uint64)
        for column in (*self.x.view(np.uint64).T, self.labels, *np.packbits(self.allowed, 1).T):
            hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(32)
        hashes.sort()
        return int(np.count_nonzero(hashes[1:] == hashes[:-1]))

    def _least_spread(self) -> float:
        """The least range of a feature that varies, up to 1.

        Far from 0 it is a share of that distance, as the intercept is penalised too.
        """
        low, high = self.x.min(axis=0), self.x.max(axis=0)
        with np.errstate(over="ignore"):
            spreads = (high - low) / np.maximum(1, np.maximum(low, -high))
        return float(spreads.min(initial=1, where=high > low))

    def _state(self) -> dict[str, Any]:
        return {"x": self.x, "labels": self.labels, "allowed": self.allowed}

    def _restore(self, state: dict[str, Any]) -> None:
        Dataset.__init__(self, **state)

    def __repr__(self) -> str:
        return self._setting.text
