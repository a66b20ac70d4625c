"""A pickle holds public names and plain, versioned state, so that any private file can move.

To change a class's state, raise its `_FORMAT` and add a function to `UPGRADES` in its area's module
of this package. The key is the class's name and the format that the function reads, and the
function returns the state in the next format. A state without a number has format 0.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import itvcore._stored

T = TypeVar("T")
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]


class Stored:
    """The base of public classes with a versioned state. By default it is their attributes."""

    _FORMAT: ClassVar[int] = 1

    def _state(self) -> dict[str, Any]:
        """Only Python's own types, arrays and public classes."""
        return dict(vars(self))

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        return {"format": self._FORMAT, **self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        subject = f"this pickled {type(self).__name__}"
        version = state.get("format", 0) if isinstance(state, dict) else 0
        if isinstance(version, int) and version > self._FORMAT:
            raise ValueError(
                f"{subject} has format {version}, but this release reads only up to "
                f"{self._FORMAT}: upgrade itvcore"
            )
        try:
            state = {key: value for key, value in dict(state).items() if key != "format"}
            for older in range(version, self._FORMAT):
                state = _find_upgrade(type(self), older)(state)
            self._restore(state)
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(
                f"{subject} is damaged ({error}): make it again from its source"
            ) from None


@functools.cache
def _upgrades() -> dict[tuple[str, int], Upgrade]:
    upgrades: dict[tuple[str, int], Upgrade] = {}
    for module in pkgutil.iter_modules(itvcore._stored.__path__, "itvcore._stored."):
        upgrades |= getattr(importlib.import_module(module.name), "UPGRADES", {})
    return upgrades


def _find_upgrade(cls: type, version: int) -> Upgrade:
    upgrades = _upgrades()
    for base in cls.__mro__:
        if base.__module__.startswith("itvcore") and (base.__name__, version) in upgrades:
            return upgrades[base.__name__, version]
    raise ValueError("it has no format number")


def publish(module: str, value: T) -> T:
    """Makes pickles refer to a function or a class through the public module that exports it."""
    if inspect.isfunction(value) or inspect.isclass(value):
        value.__module__ = module
    return value


def publish_all(namespace: dict[str, Any]) -> None:
    """`publish` for each name in a module's `__all__`."""
    for name in namespace["__all__"]:
        publish(namespace["__name__"], namespace[name])
