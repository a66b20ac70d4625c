"""The distributions that Monte Carlo draws from. The core's registry has their ranges."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from itvcore._core import montecarlo
from itvcore._inputs.arrays import Array, as_numbers
from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.masks import Bitmask
from itvcore._inputs.names import by_number
from itvcore._inputs.scalars import as_count, as_float
from itvcore._stored.pickles import Stored

if TYPE_CHECKING:
    from itvcore._core.montecarlo import Entry

_REGISTRY = {entry["name"]: entry for entry in montecarlo.SAMPLERS}
# The classes for "probs", "scores" and "allowed".
SAMPLERS: dict[str, list[type["Sampler"]]] = {}


@dataclass(frozen=True, repr=False)
class Sampler(Stored):
    """A sampler's repr is also how it is written on the command line and in files.

    Only its first argument may have a value for each label.
    """

    needs_loss: ClassVar[bool]
    """Whether the draws depend on the loss."""
    _entry: ClassVar["Entry"]
    # The labels' names, if the first argument came with any. It is no field, so it isn't compared.
    _names = None

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "_entry"):
            cls._entry, cls.__module__ = _REGISTRY[cls.__name__], "itvcore"
            cls.needs_loss = cls._entry["needs_loss"]
            SAMPLERS.setdefault(cls._entry["part"], []).append(cls)

    def __post_init__(self) -> None:
        first, names = by_number(self._first, type(self).__name__)
        if names is not None:
            vars(self).update({next(iter(self._arguments())): first, "_names": names})
        for own in self._entry["parameters"]:
            field, read = own["name"], _READERS[own["kind"]]
            name = f"the {field} of {type(self).__name__}"
            vars(self)[field] = read(getattr(self, field), name, own["low"], own["high"])

    def _arguments(self) -> dict[str, Any]:
        return {own["name"]: getattr(self, own["name"]) for own in self._entry["parameters"]}

    @property
    def _first(self) -> Any:
        parameters = self._entry["parameters"]
        return getattr(self, parameters[0]["name"]) if parameters else None

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_text"}

    def __repr__(self) -> str:
        return self._text

    @functools.cached_property
    def _text(self) -> str:
        """Kept, as every estimate asks for it."""
        fields = dataclasses.fields(self)
        arguments = [part_as_text(self._first)] if fields else []
        for field in fields[1:]:
            if getattr(self, field.name) != field.default:
                arguments.append(f"{field.name}={getattr(self, field.name)!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"


def part_as_text(part: object) -> str:
    """A table is given by its shape."""
    if not isinstance(part, np.ndarray):
        return repr(list(part) if isinstance(part, tuple) else part)
    if part.ndim != 1:
        return f"array{part.shape}"
    return str(part.astype(int if part.dtype == bool else float).tolist())


def as_masks(value: Any) -> Array:
    return (value if isinstance(value, Bitmask) else Bitmask._by_position(value)).to_bool()


def check_feasible(masks: Array, name: str) -> None:
    feasible = masks.any(axis=-1)
    if not feasible.all():
        row = int(np.argmin(feasible))
        raise InfeasibleError(
            f"{name} forbids every label in row {row}: allow one, or leave the row out", row
        )


def _read_per_label(value: object, name: str, low: float, high: float) -> object:
    values = as_numbers(value, name)
    if values.ndim > 1 or (values.ndim == 1 and not 2 <= values.size <= montecarlo.MAX_CLASSES):
        raise ValueError(
            f"{name} must be a number or one for each of 2 to {montecarlo.MAX_CLASSES} labels, "
            f"but its shape is {values.shape}"
        )
    checked = [as_float(x, name, low, high) for x in values.astype(np.float64).ravel().tolist()]
    if not any(checked):
        raise ValueError(f"{name} must be above 0, or nothing is allowed")
    return tuple(checked) if values.ndim else checked[0]


def _read_masks(value: object, name: str, *_: float) -> Array:
    masks = as_masks(value)
    if masks.ndim != 2 or not len(masks):
        raise ValueError(f"{name} must have a shape (m, K), with m at least 1, not {masks.shape}")
    check_feasible(masks, "Rows")
    masks.flags.writeable = False
    return masks


_READERS: dict[str, Callable[[Any, str, float, float], object]] = {
    "Number": as_float,
    "Count": lambda value, name, low, high: as_count(value, name, int(low), int(high)),
    "PerLabel": _read_per_label,
    "Masks": _read_masks,
}


@dataclass(frozen=True, repr=False)
class Dirichlet(Sampler):
    """Sampler for `probs`: a Dirichlet distribution.

    Probabilities are raised to at least 1e-100.

    Parameters
    ----------
    alpha : float or array-like of shape (K,)
        The concentration, from 1e-6 to 1e9, for all labels or for each. 1 is uniform on the
        simplex, and less puts most of the probability on a few labels.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.draw("zero_one", probs=itv.Dirichlet([1, 2, 3]), n_samples=5).probs.shape
    (5, 3)
    """

    alpha: float | Sequence[float]


@dataclass(frozen=True, repr=False)
class Zipf(Sampler):
    """Sampler for `probs`: long-tailed probabilities, around Zipf's law.

    It is a Dirichlet distribution whose alphas are proportional to `rank ** -exponent`, where label
    0 has rank 1.

    Parameters
    ----------
    exponent : float
        How fast the probabilities fall with the rank, from 0 to 100.
    concentration : float
        The mean of the alphas, from 1e-6 to 1e9. More keeps the rows closer to Zipf's law.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", n_classes=3, probs=itv.Zipf(1.0, 1e9), n_samples=1, rng=0)
    >>> (11 * d.probs).round(2).tolist()
    [[6.0, 3.0, 2.0]]
    """

    exponent: float
    concentration: float = 1.0


@dataclass(frozen=True, repr=False)
class NoisySoftmax(Sampler):
    """Sampler for `probs`: a noisy softmax of your own model's scores.

    Use it when you have a model's logits but not the true probabilities. Pass the logits as
    `scores`, with the shape (n, K). Each instance takes a random row h of them, and

        p = softmax(h / temperature + noise * N(0, 1))

    Parameters
    ----------
    noise : float
        The standard deviation of the normal noise added to each score, 0 or more.
    temperature : float
        Divides the scores. Above 1, the model is overconfident.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", probs=itv.NoisySoftmax(0.0), scores=[[1.0, 1.0]], n_samples=1)
    >>> d.probs.tolist()
    [[0.5, 0.5]]
    """

    noise: float
    temperature: float = 1.0


@dataclass(frozen=True, repr=False)
class NoisyLogProbs(Sampler):
    """Sampler for `scores`: the true log-probabilities, plus noise.

        h = scale * ln(p) + noise * N(0, 1)

    Parameters
    ----------
    noise : float
        The standard deviation of the normal noise added to each score, 0 or more.
    scale : float
        Multiplies the log-probabilities. 1 is a calibrated model, and more is an overconfident one.

    Examples
    --------
    >>> import numpy as np
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", scores=itv.NoisyLogProbs(0.0, scale=2.0), n_samples=5)
    >>> np.allclose(d.scores, 2 * np.log(d.probs))
    True
    """

    noise: float
    scale: float = 1.0


@dataclass(frozen=True, repr=False)
class NoisyBelief(Sampler):
    """Sampler for `scores`: a model of the same quality for every loss.

        belief = p * exp(noise * N(0, 1)), divided by its sum
        h = best_scores(belief, loss=loss)

    With one seed, every loss gets the same beliefs, so use this to compare losses.

    Parameters
    ----------
    noise : float
        The standard deviation of the normal noise added to each log-probability, 0 or more.

    Examples
    --------
    >>> import itvcore as itv
    >>> model = {"scores": itv.NoisyBelief(0.5), "n_samples": 100, "rng": 0}
    >>> a, b = (itv.draw(loss, **model).scores.argmax(axis=1) for loss in ("brier", "sparsemax"))
    >>> bool((a == b).all())
    True
    """

    noise: float


@dataclass(frozen=True, repr=False)
class NoisyOptimum(Sampler):
    """Sampler for `scores`: a perfect model for the loss, plus noise.

        h = best_scores(p, loss=loss) + noise * N(0, 1)

    The noise is in the units of the loss's own scores. To compare losses, use `NoisyBelief`.

    Parameters
    ----------
    noise : float
        The standard deviation of the normal noise added to each score, 0 or more.

    Examples
    --------
    >>> import itvcore as itv
    >>> e = itv.estimate("zero_one", scores=itv.NoisyOptimum(0.0), n_samples=1000, rng=0)
    >>> e.unconstrained.mean
    0.0
    """

    noise: float


@dataclass(frozen=True, repr=False)
class RandomMask(Sampler):
    """Sampler for `allowed`: each label is allowed independently.

    The masks are conditioned on allowing at least one label.

    Parameters
    ----------
    p_allow : float or array-like of shape (K,)
        The probability that a label is allowed, for all labels or for each.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", allowed=itv.RandomMask(1e-9), n_samples=3, rng=0)
    >>> d.allowed.sum(axis=1).tolist()
    [1, 1, 1]
    """

    p_allow: float | Sequence[float]


@dataclass(frozen=True, repr=False)
class KeepsLabel(Sampler):
    """Sampler for `allowed`: masks that allow the true label, as real constraints mostly do.

    A true label is drawn from the instance's probabilities, and is allowed unless the constraint
    errs. The other labels are allowed independently, conditioned on the mask not being empty.

    Such a mask is evidence about the label, so the instance's probabilities become the posterior
    given the mask, in `draw` too. The scores are drawn before, as the model never saw the mask.

    Parameters
    ----------
    p_allow : float
        The probability that each other label is allowed.
    error_rate : float
        The probability that the true label is forbidden.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", probs=[0, 1, 0], allowed=itv.KeepsLabel(0.0), n_samples=1)
    >>> d.allowed.tolist()
    [[False, True, False]]
    """

    p_allow: float
    error_rate: float = 0.0


@dataclass(frozen=True, repr=False, eq=False)
class Rows(Sampler):
    """Sampler for `allowed`: a random row of your own masks.

    The row is independent of the probabilities and the scores.

    Parameters
    ----------
    masks : array-like of bool of shape (m, K), or Bitmask
        The masks to choose from. Each must allow at least one label.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", allowed=itv.Rows([[1, 1, 0], [0, 1, 1]]), n_samples=9, rng=0)
    >>> bool(d.allowed[:, 1].all())
    True
    """

    masks: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and np.array_equal(self.masks, other.masks)

    def __hash__(self) -> int:
        return hash(self.masks.shape)


@dataclass(frozen=True, repr=False)
class RandomSubset(Sampler):
    """Sampler for `allowed`: a uniformly random set of labels of a fixed size.

    Parameters
    ----------
    size : int
        The number of allowed labels, from 1 to K.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.draw("zero_one", allowed=itv.RandomSubset(4), n_samples=3).allowed.sum(axis=1).tolist()
    [4, 4, 4]
    """

    size: int


@dataclass(frozen=True, repr=False)
class ForbidTop(Sampler):
    """Sampler for `allowed`: forbid the labels that the model scores highest.

    Of tied labels, the first is forbidden first.

    Parameters
    ----------
    count : int
        The number of forbidden labels, from 0 to K - 1.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("zero_one", allowed=itv.ForbidTop(), n_samples=1)
    >>> bool(d.allowed[0, d.scores[0].argmax()])
    False
    """

    count: int = 1


@dataclass(frozen=True, repr=False)
class WorstMask(Sampler):
    """Sampler for `allowed`: the mask under which each instance loses the most accuracy.

    It is `worst_mask` of the instance's scores and probabilities.

    Examples
    --------
    >>> import itvcore as itv
    >>> d = itv.draw("cross_entropy", allowed=itv.WorstMask(), n_samples=5)
    >>> bool((d.allowed == itv.worst_mask(d.scores, d.probs)).all())
    True
    """
