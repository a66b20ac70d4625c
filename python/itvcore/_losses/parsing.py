"""Parses a loss's name into the object that the core takes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from itvcore._core import losses
from itvcore._inputs.arrays import Array, as_numbers
from itvcore._inputs.names import by_number
from itvcore._inputs.spellings import letters, parse_call
from itvcore._losses.custom import CustomLoss, for_core

REGISTRY = {entry.name: entry for entry in losses.REGISTRY}
LOSSES: tuple[str, ...] = tuple(name for name, entry in REGISTRY.items() if not entry.is_partial)
"""The names of the built-in losses. `loss_info` gives each one's formula and properties.

A name may have a parameter, as in `"focal(2)"` or `"focal(gamma=2)"`. `"pairwise:hinge"` is the
pairwise family over the binary hinge loss, and `"zero_one"` is short for `"margin:zero_one"`.
`"softmax:-log(q)"` is a formula of your own in the true label's softmax probability q. Letter
case, spaces and `-` for `_` don't matter.
"""

_SPELLINGS = REGISTRY | {"zero_one": REGISTRY["margin:zero_one"]}


@dataclass(frozen=True, eq=False)
class ParsedLoss:
    # Canonical for a built-in loss, so it identifies the loss in a checkpoint.
    name: str
    formula: str
    parameters: dict[str, float]
    core: losses.Loss
    custom: CustomLoss | None = None
    weight_array: Array | None = None
    # The index of weights that were a pandas Series.
    weight_names: Sequence[Any] | None = None
    source: str = ""
    # A built-in loss's name without its parameters.
    entry_name: str = ""

    @functools.cached_property
    def class_weights(self) -> tuple[float, ...] | None:
        return None if self.weight_array is None else tuple(self.weight_array.tolist())

    @property
    def is_binary(self) -> bool:
        return self.core.is_binary

    def steps(self, n_classes: int) -> int:
        """The rough cost of an instance, in labels of cross-entropy."""
        return n_classes * self.core.label_cost + self.core.is_pairwise * n_classes**2 // 8

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_loss, (self.custom or self.name, self.class_weights)


class PartialLoss(NamedTuple):
    """A name from `itvcore.learn.LOSSES`, and its λ or β."""

    name: str
    parameter: float


def as_loss(loss: object, class_weights: object = None) -> ParsedLoss:
    if isinstance(loss, str):
        parsed = _parse(loss)
    elif isinstance(loss, ParsedLoss):
        parsed = loss
    elif isinstance(loss, CustomLoss):
        parsed = ParsedLoss(loss.name, "a function of your own", {}, for_core(loss), loss)
    elif callable(loss):
        raise TypeError(f"loss is a function: pass itvcore.CustomLoss(function), not {loss!r:.60}")
    else:
        raise TypeError(f"loss must be a name such as 'cross_entropy', not {loss!r:.60}")
    if class_weights is None:
        return parsed
    class_weights, names = by_number(class_weights, "class_weights")
    array = as_numbers(class_weights, "class_weights", booleans=True)
    if array.ndim != 1:
        raise ValueError(f"class_weights must have the shape (K,), not {array.shape}")
    weights = array.astype(float) + 0.0
    return replace(
        parsed, core=parsed.core.weighted(weights), weight_array=weights, weight_names=names
    )


def as_differentiable(loss: object, class_weights: object = None) -> ParsedLoss:
    parsed = as_loss(loss, class_weights)
    if not parsed.core.differentiable:
        advice = f"the nearest loss that has one is {parsed.core.surrogate!r}"
        if parsed.custom:
            advice = "use a built-in loss, or write it as a formula such as 'softmax:-log(q)'"
        raise ValueError(f"the loss {parsed.name} has no gradient to train with: {advice}")
    return parsed


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> ParsedLoss:
    family, colon, rest = text.partition(":")
    if colon and family.strip().lower() == "softmax":
        core, formula = losses.Loss.formula(rest.encode(errors="replace").decode())
        return ParsedLoss(f"softmax:{formula}", f"{formula} at q = q_y", {}, core)
    _check_family_has_loss(family, rest)
    entry, values = _look_up(text)
    core, pairs = entry.loss(values), zip(entry.parameters, values, strict=True)
    # Adding 0 turns −0 into 0.
    given = {p.name: int(value) if p.is_whole else value + 0.0 for p, value in pairs}
    is_bare = all(p.hides_default and given[p.name] == p.default for p in entry.parameters)
    name = entry.name if is_bare else f"{entry.name}({', '.join(map(repr, given.values()))})"
    return ParsedLoss(name, entry.formula, given, core, source=entry.source, entry_name=entry.name)


def as_partial_loss(loss: object) -> PartialLoss:
    if not isinstance(loss, str):
        raise TypeError(f"loss must be a name such as 'libra', not {loss!r:.60}")
    return _parse_partial(loss)


@functools.lru_cache(maxsize=256)
def _parse_partial(text: str) -> PartialLoss:
    entry, values = _look_up(text, partial=True)
    entry.check_partial(values)
    return PartialLoss(entry.name, values[0] if values else 0.0)


def _look_up(text: str, *, partial: bool = False) -> tuple[losses.Entry, list[float]]:
    """The registry's entry for a name, and the values of its parameters.

    A name of the other kind is found too, and its entry says why it doesn't fit. For an unknown
    name, only those of the wanted kind are suggested.
    """
    written = letters(text.partition("(")[0])
    known = {
        name: {parameter.name: parameter.default for parameter in entry.parameters}
        for name, entry in _SPELLINGS.items()
        if entry.is_partial == partial or letters(name) == written
    }
    name, values = parse_call(text, known)
    return _SPELLINGS[name], values


def _check_family_has_loss(family: str, binary: str) -> None:
    """The nearest known name would be a poor hint for a binary loss that this family lacks."""
    members = [name.split(":") for name in REGISTRY if ":" in name]
    families = [own for own, member in members if letters(member) == letters(binary)]
    if families and letters(family) in {letters(own) for own, _ in members if own not in families}:
        raise ValueError(
            f"the loss {family.strip()}:{binary.strip()} has no best risk that we know how to "
            f"compute. Its binary loss exists in the families {', '.join(families)}; or write it "
            "as a CustomLoss"
        )
