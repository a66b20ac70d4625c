from typing import final

from itvcore._search.problem import Problem

__all__ = ["MAX_CLASSES", "POPULATION", "Instance", "search"]

MAX_CLASSES: int
POPULATION: int

@final
class Instance:
    @property
    def scores(self) -> list[float]: ...
    @property
    def probs(self) -> list[float]: ...
    @property
    def allowed(self) -> list[bool]: ...

def search(settings: Problem, seed: int) -> Instance: ...
