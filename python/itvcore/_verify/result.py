"""What `verify` returns, and its summary."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from itvcore._output.json import jsonable
from itvcore._output.outline import Bullets, Heading, Marked, Part, Table, to_text
from itvcore._stored.pickles import Stored

_PAPER, _SLIDES, _OURS = "Nishino et al. (2024)", "Zombori (2025)", "itvcore"
_SOURCES = (
    "Masaaki Nishino, Kengo Nakamura and Norihito Yasuda (2024). Understanding the Impact of "
    "Introducing Constraints at Inference Time on Generalization Error. ICML, PMLR 235.",
    "Zsolt Zombori (2025). Learning from Constraints. Slides.",
    'itvcore itself, for the claims that start with "Ours".',
)


@dataclass(frozen=True, eq=False)
class Evidence(Stored):
    """One experiment on a claim.

    Attributes
    ----------
    subject : str
        What was tried, such as ``"pairwise:hinge, K = 3"``.
    finding : str
        The result, in one line.
    supports : bool
        Whether the result agrees with the claim.
    figures : dict
        The numbers behind the finding.
    stale : str
        Empty, unless this was stored under a definition of the loss that has since been corrected.
        Then it says what changed.
    """

    __module__ = "itvcore.results"

    subject: str
    finding: str
    supports: bool
    figures: Mapping[str, Any] = field(default_factory=dict)
    stale: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to a dict for strict JSON."""
        return dict(jsonable(vars(self)))


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Stored):
    """Whether a claim holds under one interpretation, with the evidence.

    Attributes
    ----------
    convention : str
        The interpretation that was tested, such as the exact mask.
    evidence : tuple of Evidence
        The experiments and their findings.
    """

    __module__ = "itvcore.results"

    convention: str
    evidence: tuple[Evidence, ...]

    @property
    def holds(self) -> bool:
        """Whether there is evidence, and all of it supports the claim."""
        return bool(self.evidence) and all(item.supports for item in self.evidence)

    @property
    def stale(self) -> str:
        """Why any of the evidence is stale, or an empty string."""
        return " ".join(item.stale for item in self.evidence if item.stale)

    @property
    def word(self) -> str:
        """The verdict as it is printed: "holds" or "does not hold", and "(stale)" if it is."""
        return ("holds" if self.holds else "does not hold") + " (stale)" * bool(self.stale)

    def to_dict(self) -> dict[str, Any]:
        """Convert the verdict and its evidence to a dict for strict JSON."""
        evidence = [item.to_dict() for item in self.evidence]
        verdict = {"convention": self.convention, "holds": self.holds, "stale": self.stale}
        return verdict | {"evidence": evidence}

    def __repr__(self) -> str:
        return f"<{self.convention}: {self.word}>"


@dataclass(frozen=True, eq=False, repr=False)
class Entry(Verdict):
    """A claim, with its verdict under the main interpretation and under others.

    Attributes
    ----------
    name : str
        A short name, such as "Theorem 4.2".
    statement : str
        The claim in words.
    other_readings : tuple of Verdict
        The verdicts under other interpretations. They don't affect `holds`.
    note : str
        A remark on the claim, or an empty string.
    """

    __module__ = "itvcore.results"

    name: str
    statement: str
    other_readings: tuple[Verdict, ...]
    note: str

    @property
    def source(self) -> str:
        """Who makes the claim: "Nishino et al. (2024)", "Zombori (2025)" or "itvcore"."""
        if self.name.startswith(("Theorem", "Proposition", "Section")):
            return _PAPER
        return _OURS if self.name.startswith("Ours") else _SLIDES

    def to_dict(self) -> dict[str, Any]:
        """Convert the claim, its verdicts and their evidence to a dict for strict JSON."""
        claim = {"name": self.name, "statement": self.statement, **super().to_dict()}
        others = [verdict.to_dict() for verdict in self.other_readings]
        return claim | {"other_readings": others, "note": self.note, "source": self.source}

    def __repr__(self) -> str:
        return f"<{self.name}: {self.word}>"

    def __str__(self) -> str:
        return to_text(_entry_outline(self))


class Verification(Stored, list[Entry]):
    """What `verify` returns: a list of entries, with the run's `n_samples` and `seed`."""

    __module__ = "itvcore.results"

    def __init__(self, entries: Iterable[Entry], n_samples: int, seed: int) -> None:
        super().__init__(entries)
        self.n_samples, self.seed = n_samples, seed

    @property
    def holds(self) -> bool:
        """Whether every claim holds."""
        return all(entry.holds for entry in self)

    @property
    def stale(self) -> str:
        """Why any of the entries is stale, or an empty string."""
        return " ".join(entry.stale for entry in self if entry.stale)

    def to_dict(self) -> dict[str, Any]:
        """Convert the settings and every entry to a dict for strict JSON."""
        claims = [entry.to_dict() for entry in self]
        return vars(self) | {"holds": self.holds, "stale": self.stale, "claims": claims}

    def __str__(self) -> str:
        # A terminal shows the end of a long text, so the overview comes last.
        return to_text([*details(self), *overview(self)])


def overview(entries: Verification) -> Iterator[Part]:
    yield (
        f"{sum(entry.holds for entry in entries)} of {len(entries)} claims hold as we read them "
        f"(n_samples = {entries.n_samples:,}, seed = {entries.seed}). A counterexample settles a "
        "claim. Finding none, in any number of instances, is evidence and no proof."
    )
    groups = {x: [e for e in entries if e.source == x] for x in (_PAPER, _SLIDES, _OURS)}
    tallies = [[name, *_tallies(own)] for name, own in (groups | {"all": entries}).items()]
    readings = "as we read them", "read otherwise", "under the exact mask", "under a finite fill"
    yield Table(("claims that hold", *readings), tallies)
    yield "Each count is out of the claims that were tested under that reading. The sources are:"
    yield Bullets(_SOURCES)
    rows = [
        (Marked(e.name, anchor=_anchor(e)), e.source, _marked([e], e.word), _otherwise(e))
        for e in entries
    ]
    yield Table(("claim", "source", "as we read it", "read otherwise"), rows, n_left=4)
    if entries.stale:
        yield "The entries that are marked as stale are wrong today. Run verify again."


def _tallies(entries: Sequence[Entry]) -> Iterator[str]:
    """If a claim has two readings under one mask, the first counts."""
    yield _tally([[e] for e in entries])
    yield _tally([e.other_readings for e in entries])
    for mask in "exact mask", "finite fill":
        yield _tally(
            [[v for v in (e, *e.other_readings) if mask in v.convention][:1] for e in entries]
        )


def _tally(claims: Iterable[Sequence[Verdict]]) -> str:
    holds = [all(verdict.holds for verdict in verdicts) for verdicts in claims if verdicts]
    return f"{sum(holds)} of {len(holds)}" if holds else "-"


def _marked(verdicts: Sequence[Verdict], text: str) -> Marked | str:
    return text and Marked(text, "good" if all(verdict.holds for verdict in verdicts) else "bad")


def _otherwise(entry: Entry) -> Marked | str:
    others = entry.other_readings
    return _marked(others, "; ".join(f"{other.word} ({other.convention})" for other in others))


def _anchor(entry: Entry) -> str:
    return re.sub(r"\W+", "-", entry.name.lower()).strip("-")


def details(entries: Verification) -> Iterator[Part]:
    yield (
        "The relative error is a hypothesis's risk less the best risk: u without the mask, and c "
        "with it. The gap is c - u, and a positive one is a violation. p stands for the true "
        "probabilities and h for the scores."
    )
    for entry in entries:
        yield from _entry_outline(entry)


def _entry_outline(entry: Entry) -> Iterator[Part]:
    yield Heading(f"{entry.name}: {entry.word}", in_text=True, anchor=_anchor(entry))
    yield f"{entry.statement} Source: {entry.source}."
    for verdict in (entry, *entry.other_readings):
        lead = "As we read it" if verdict is entry else "Read otherwise"
        yield Heading(f"{lead} ({verdict.convention}): {verdict.word}", level=3, in_text=True)
        yield Bullets([_finding(item) for item in verdict.evidence])
    if entry.note:
        yield f"Note: {entry.note}"


def _finding(item: Evidence) -> str:
    against = "" if item.supports else " (against the claim)"
    return f"{item.subject}{against}: {item.finding}" + (item.stale and f". Stale: {item.stale}")
