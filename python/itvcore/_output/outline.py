"""The parts of a summary or a page, and their form as plain text. `html` renders the same parts.

A string is a paragraph. Every text may come from a user, so each renderer makes it harmless.
"""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from itvcore._output.tables import format_table, one_line

if TYPE_CHECKING:
    import matplotlib.figure

_WIDTH = 88


class Heading(NamedTuple):
    """A terminal shows it only if `in_text`, as a short summary reads well without."""

    text: str
    level: int = 2
    in_text: bool = False
    anchor: str = ""


class Marked(NamedTuple):
    """A table's cell. A page shows its `tone`, and links it to the heading with that `anchor`."""

    text: str
    tone: Literal["", "good", "bad", "open"] = ""
    anchor: str = ""

    def __str__(self) -> str:
        return self.text


class Table(NamedTuple):
    """The first `n_left` columns go to the left, the others right. `header` may be empty."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    n_left: int = 1


class Bullets(NamedTuple):
    items: Sequence[str]


class Code(NamedTuple):
    """Text whose spaces and lines matter, such as a command."""

    text: str


class Figure(NamedTuple):
    """Only a page shows it, and only then is it drawn."""

    draw: Callable[[], "matplotlib.figure.Figure"]
    caption: str


class Folded(NamedTuple):
    """Only a page shows these parts, after a click on the title."""

    title: str
    parts: Iterable["Part"]


class Beside(NamedTuple):
    """A wide page shows these parts two in a row, such as a table and its figure."""

    parts: Iterable["Part"]


Part: TypeAlias = str | Heading | Table | Bullets | Code | Figure | Folded | Beside


def facts(values: Mapping[str, object]) -> Table:
    """Names beside their values, such as settings."""
    return Table((), list(values.items()), n_left=2)


def to_text(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(_as_text, parts)))


def _as_text(part: Part) -> str:
    match part:
        case str(text) | Heading(text, in_text=True):
            return _wrap(text)
        case Table(header, rows, n_left):
            return format_table([header, *rows] if header else rows, n_left=n_left)
        case Bullets(items):
            return "\n".join(_wrap(item, "- ") for item in items)
        case Code(text):
            return "\n".join(f"    {one_line(line)}" for line in text.split("\n"))
        case Beside(parts):
            return to_text(parts)
    return ""


def _wrap(text: str, lead: str = "") -> str:
    indent = " " * len(lead)
    return textwrap.fill(
        lead + one_line(text), _WIDTH, subsequent_indent=indent, break_on_hyphens=False
    )
