"""What a search finds."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from itvcore._inputs.arrays import Array
from itvcore._output.json import jsonable
from itvcore._output.outline import Part, Table, to_text
from itvcore._stored.pickles import Stored

_MAX_LISTED = 6
_NO_PROOF = "This is no proof: a search can miss a violation, and there may be one outside the box."


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Stored):
    """An instance whose relative error the mask raises, from `find_counterexample`.

    Printing the object gives a summary.

    Attributes
    ----------
    scores, probs, allowed : ndarray of shape (K,)
        The instance, ready for `relative_error`.
    unconstrained : float
        u, the relative error without the mask.
    constrained : float
        c, the relative error with the mask.
    gap : float
        c - u.
    box : tuple of float
        The lowest and the highest score that the search tried.
    growing_at_edge : bool
        Whether scores outside `box` give a still larger gap.
    loss : str
        The name of the loss.
    fill : float
        The score of forbidden labels.
    class_weights : tuple of float or None
        The class weights, if any.
    seed : int
        The seed. Pass it as `rng` to repeat the search.
    tolerance : float or None
        For a `CustomLoss`, the accuracy that the optimiser aims for, as a share of the scale.
    note : str
        How to read a failure under a finite fill, or an empty string.
    stale : str
        Empty, unless this was stored under a definition of the loss that has since been corrected.
        Then it says what changed.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.find_counterexample("zero_one", rng=0)
    <Counterexample for margin:zero_one: gap 0.5 at p = (0.5, 0.5, 0), ...>
    """

    __module__ = "itvcore"

    scores: Array
    probs: Array
    allowed: Array
    unconstrained: float
    constrained: float
    gap: float
    growing_at_edge: bool
    loss: str
    fill: float
    box: tuple[float, float]
    seed: int
    tolerance: float | None
    class_weights: tuple[float, ...] | None = None
    note: str = ""
    stale: str = ""

    @property
    def numerical(self) -> bool:
        """Whether best risks came from an optimiser, as for a `CustomLoss`, not a closed form."""
        return self.tolerance is not None

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to a dict.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        return dict(jsonable({**vars(self), "numerical": self.numerical}))

    def __repr__(self) -> str:
        return f"<Counterexample for {self.loss}{' (stale)' * bool(self.stale)}: {describe(self)}>"

    def __str__(self) -> str:
        return to_text(_outline(self))


class SearchReport(NamedTuple):
    """A search's settings, and its counterexample if it found one."""

    loss: str
    n_classes: int
    fill: float
    seed: int
    box: tuple[float, float]
    n_evaluations: int
    counterexample: Counterexample | None

    def to_dict(self) -> dict[str, Any]:
        found = self.counterexample and self.counterexample.to_dict()
        ending = {
            "counterexample": found,
            "found": bool(found),
            "note": None if found else _NO_PROOF,
        }
        return dict(jsonable(self._asdict() | ending))

    def __str__(self) -> str:
        nothing = (
            f"No counterexample was found for {self.loss} under {_convention(self.fill)}, with "
            f"{self.n_classes} labels, in {self.n_evaluations:,} instances with scores "
            f"{_span(self.box)} (seed {self.seed}). {_NO_PROOF}"
        )
        return to_text(_outline(self.counterexample) if self.counterexample else [nothing])


def describe(found: Counterexample) -> str:
    """The counterexample in a line."""
    if len(found.scores) > _MAX_LISTED:
        return f"gap {found.gap:.6g} with {len(found.scores)} labels"
    probs, scores = (", ".join(f"{x:.4g}" for x in row) for row in (found.probs, found.scores))
    forbidden = [str(j) for j, allowed in enumerate(found.allowed) if not allowed]
    return (
        f"gap {found.gap:.6g} at p = ({probs}), h = ({scores}), "
        f"label{'s' * (len(forbidden) > 1)} {', '.join(forbidden)} forbidden"
    )


def _outline(found: Counterexample) -> Iterator[Part]:
    if found.stale:
        yield f"This result is stale. {found.stale} Run find_counterexample again."
    yield (
        f"{found.loss} does not preserve the relative error under {_convention(found.fill)}, "
        f"with {len(found.scores)} labels (seed {found.seed})."
    )
    yield Table(("label", "probability", "score", "allowed"), list(_label_rows(found)))
    names = "relative error without the mask (u)", "relative error with the mask (c)", "gap (c - u)"
    errors = (f"{x:.6g}" for x in (found.unconstrained, found.constrained, found.gap))
    yield Table((), list(zip(names, errors, strict=True)))
    remarks = [f"This is the largest gap found with scores {_span(found.box)}."]
    if found.growing_at_edge:
        remarks.append("It is still growing at the edge of that box: wider scores give more.")
    if found.class_weights:
        remarks.append(f"The class weights are {textwrap.shorten(str(found.class_weights), 60)}.")
    if found.numerical:
        remarks.append(f"It is numerical: best risks are optimised to {found.tolerance:g}.")
    yield from (" ".join(remarks), found.note)


def _label_rows(found: Counterexample) -> Iterator[tuple[str, ...]]:
    """A row for each label, or among many, for each run of labels that are alike."""
    labels = list(zip(found.probs, found.scores, found.allowed, strict=True))
    k = len(labels)
    firsts = [j for j in range(k) if k <= _MAX_LISTED or j == 0 or labels[j] != labels[j - 1]]
    for first, end in zip(firsts, [*firsts[1:], k], strict=True):
        prob, score, is_allowed = labels[first]
        numbers = f"{first} to {end - 1}" if end > first + 1 else str(first)
        yield numbers, f"{prob:.10g}", f"{score:.10g}", "yes" if is_allowed else "no"


def _convention(fill: float) -> str:
    return "the exact mask" if fill == -math.inf else f"the fill {fill:g}"


def _span(box: tuple[float, float]) -> str:
    return f"from {box[0]:.10g} to {box[1]:.10g}"
