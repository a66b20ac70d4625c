"""What the public results of all jobs share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar, overload

from itvcore._engine.results import Results
from itvcore._stored.pickles import Stored

T = TypeVar("T")


class GridResult(Stored, Sequence[T]):
    """A sequence with an item for each cell that has results."""

    def __init__(self, results: Results) -> None:
        self._results = results

    @property
    def seed(self) -> int:
        """The seed of every cell. Pass it as `rng` to repeat the run."""
        return self._results.seed

    @property
    def partial(self) -> bool:
        """Whether results are missing: cells are unfinished, or these are only some shards."""
        return self._results.is_partial

    @property
    def n_unfinished(self) -> int:
        """The number of the grid's cells that are partly done or not yet started."""
        return self._results.n_unfinished

    @property
    def missing_shards(self) -> list[int]:
        """The numbers of the shards that these results lack, or have only unfinished."""
        return list(self._results.missing_shards)

    def __len__(self) -> int:
        return len(self._results.cells)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        try:
            position = range(len(self))[index]
        except IndexError:
            raise IndexError(f"there is no cell {index} among {len(self):,}") from None
        except TypeError:
            raise TypeError(f"results are indexed by a cell's number, not {index!r:.60}") from None
        if isinstance(position, range):
            return list(map(self._cell, position))
        return self._cell(position)

    @abstractmethod
    def _cell(self, position: int) -> T: ...

    def _status(self) -> dict[str, Any]:
        """The part of `to_dict` that says what is missing."""
        return {
            "seed": self.seed,
            "partial": self.partial,
            "shard": self._results.shard and list(self._results.shard),
            "missing_shards": self.missing_shards,
            "n_unfinished": self.n_unfinished,
            "finished": [result.finished for result in self._results.cells],
        }

    def __repr__(self) -> str:
        counts = {"unfinished": self.n_unfinished, "stale": self._results.n_stale}
        notes = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        shard = f", shard {self._results.shard}" * bool(self._results.shard)
        return f"<{type(self).__name__} of {len(self):,} cells{shard}{notes}, seed {self.seed}>"
