"""A cell of a grid, as structured data with a key that is derived from it."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from itvcore._core.losses import same_fingerprint


class Setting:
    """A setting that is more than a number, such as a loss, a sampler or an array.

    The name and the parameters, which are values for strict JSON, identify it. The text is only for
    display. The fingerprint is the values of a user's function on fixed inputs. Their last bits
    differ between CPUs, so they are compared with a tolerance, and are no part of the key.
    """

    def __init__(
        self, name: str, parameters: Mapping[str, Any], text: str, fingerprint: Sequence[float] = ()
    ) -> None:
        self.name, self.parameters, self.text = name, parameters, text
        self.fingerprint = tuple(fingerprint)
        self.key = repr((name, sorted(parameters.items())))

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Setting) or self.key != other.key:
            return False
        pair = self.fingerprint, other.fingerprint
        return pair[0] == pair[1] or same_fingerprint(*pair)

    def to_record(self) -> dict[str, Any]:
        record = {"name": self.name, "parameters": self.parameters, "text": self.text}
        return record | ({"fingerprint": list(self.fingerprint)} if self.fingerprint else {})


class Cell:
    """Settings by name, each a `Setting`, an int or a float. Those that are None are left out.

    Two cells with one key differ only if a user's function has changed.
    """

    __slots__ = ("key", "settings")

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = {name: value for name, value in settings.items() if value is not None}
        self.key = frozenset([(name, getattr(x, "key", x)) for name, x in self.settings.items()])

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self.settings == other.settings

    def to_record(self) -> dict[str, Any]:
        return {name: _encode(value) for name, value in self.settings.items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], known: dict[str, Any]) -> Self:
        """Calls that share `known` share their equal settings, which saves time and memory."""
        return cls({name: _decode(value, known) for name, value in record.items()})


def _encode(value: Setting | float) -> object:
    """A float becomes text, as it may be infinite."""
    if isinstance(value, Setting):
        return value.to_record()
    return repr(value) if isinstance(value, float) else value


def _decode(value: Any, known: dict[str, tuple[Any, Setting]]) -> Setting | float:
    if not isinstance(value, dict):
        return float(value) if isinstance(value, str) else int(value)
    text = value["text"]
    if text not in known or known[text][0] != value:
        known[text] = value, Setting(**value)
    return known[text][1]
