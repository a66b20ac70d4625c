from typing import Self, final

from itvcore._losses.parsing import ParsedLoss

__all__ = ["MAX_CLASSES", "Finalist", "Plan"]

MAX_CLASSES: int

@final
class Finalist:
    @property
    def scores(self) -> list[float]: ...
    @property
    def probs(self) -> list[float]: ...
    @property
    def allowed(self) -> list[bool]: ...

@final
class Plan:
    def __new__(cls, loss: ParsedLoss, n_classes: int, fill: float, budget: int | None) -> Self: ...
    @property
    def box(self) -> tuple[float, float]: ...
    @property
    def n_evaluations(self) -> int: ...
    def run(self, seed: int) -> Finalist: ...
