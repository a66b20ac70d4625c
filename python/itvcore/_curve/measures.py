"""How summaries and plots name the cells and what is measured in them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from itvcore._curve.cells import CurveCell, StudentErrors, TrialMean


class Measure(NamedTuple):
    """A field of `StudentErrors`. Misclassification is shown in points."""

    field: str
    is_accuracy: bool

    @classmethod
    def of(cls, cells: Sequence[CurveCell], field: str | None = None) -> Self:
        """By default the one that decides. A checkpoint may have cells of several judges."""
        judges = {cell.judge for cell in cells}
        fields = StudentErrors._fields[: 2 if None in judges else 3]
        if field not in (None, *fields):
            raise ValueError(f"measure must be one of {', '.join(fields)}, not {field!r:.60}")
        field = field or ("error" if None in judges else "judged")
        return cls(field, field == "judged" and judges == {"misclassification"})

    def read(self, cell: CurveCell, method: str) -> TrialMean:
        figure = getattr(getattr(cell, method), self.field)
        return TrialMean(*(x * (100 if self.is_accuracy else 1) for x in figure))

    def name(self, cells: Sequence[CurveCell]) -> str:
        """A teacher's errors are measured from the best possible one."""
        relative = {cell.task.startswith("Teacher") for cell in cells}
        if self.is_accuracy:
            kinds = {"accuracy regret" if x else "error rate" for x in relative}
            return f"{' or '.join(sorted(kinds))} in points"
        kinds = {"relative error" if x else "test loss" for x in relative}
        whose = {"error": "masked", "unmasked_error": "unmasked", "judged": "judge's"}[self.field]
        return f"{whose} {' or '.join(sorted(kinds))}"


def varying(cells: Sequence[CurveCell], names: Sequence[str]) -> list[str]:
    return [name for name in names if len({getattr(cell, name) for cell in cells}) > 1]


def group_by(cells: Sequence[CurveCell], names: Sequence[str]) -> dict[str, list[CurveCell]]:
    """By the text of these settings, each with its fewest training rows first."""
    groups: dict[str, list[CurveCell]] = {}
    for cell in cells:
        words = (f"{x}=" * (x not in ("loss", "task")) + str(getattr(cell, x)) for x in names)
        groups.setdefault(", ".join(words), []).append(cell)
    return {text: sorted(own, key=lambda cell: cell.n_train) for text, own in groups.items()}
