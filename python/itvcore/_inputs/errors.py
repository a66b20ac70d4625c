"""The library's exceptions, and the pieces that its messages share."""

from collections.abc import Iterable
from typing import Any, Literal, Self, TypeAlias

Axis: TypeAlias = Literal["rows", "columns"]


class InfeasibleError(ValueError):
    """Raised when a constraint leaves a row with nothing to output.

    It is a `ValueError`. Where a function has the argument `infeasible`, passing `"reject"` marks
    such rows in the result instead.

    Parameters
    ----------
    message : str
        The error message.
    row : int
        The flat index of the first such row, which is kept as the attribute `row`.

    Examples
    --------
    >>> import itvcore as itv
    >>> try:
    ...     itv.predict([[1.0, 2.0], [3.0, 4.0]], [[True, False], [False, False]])
    ... except itv.InfeasibleError as error:
    ...     error.row
    1
    """

    __module__ = "itvcore"

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.row = row

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (str(self), self.row)


class MismatchError(ValueError):
    """Two inputs' names don't line up. A command replaces the advice by one about its flags."""

    def __init__(self, cause: str, axis: Axis, advice: str) -> None:
        super().__init__(cause, axis, advice)
        self.cause, self.axis, self.advice = cause, axis, advice

    def __str__(self) -> str:
        return f"{self.cause}. {self.advice}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or all of them if none is near."""
    import difflib

    choices = list(known)
    nearest = difflib.get_close_matches(word[:100], choices, n=1, cutoff=0.5)
    listed = ", ".join(x if x.isprintable() else repr(x) for x in choices)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listed}."
