"""`CustomSampler`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from itvcore._stored.pickles import Stored


@dataclass(frozen=True, repr=False)
class CustomSampler(Stored):
    """Instances from a function of your own, to pass as `instances`.

    Parameters
    ----------
    function : callable
        `function(rng, n, K)` returns `scores`, `probs` and `allowed`, each of shape (n, K).
        `allowed` may also be one mask of shape (K,), or None. Each call draws a whole block of n
        independent instances, from 8 to 4,096 depending on K. `rng` is a numpy Generator that
        depends only on the seed and the block, and must be the only source of randomness. A run
        first tries the function on a few blocks, and refuses it if they are copies of each other.
    key : str, optional
        Names the function in a checkpoint. `sweep` requires it. A stored cell is reused only if the
        key is the same, and so is the function's first block for the seed 0.

    Examples
    --------
    >>> import numpy as np
    >>> import itvcore as itv
    >>> def overconfident(rng, n, k):
    ...     probs = rng.dirichlet(np.ones(k), n)
    ...     return 3 * np.log(probs), probs, probs >= np.median(probs, axis=1, keepdims=True)
    >>> own = itv.CustomSampler(overconfident)
    >>> itv.estimate("cross_entropy", n_classes=4, instances=own, n_samples=1e4).n_violations
    0
    """

    __module__ = "itvcore"

    function: Callable[["np.random.Generator", int, int], Any]
    key: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(
                f"function must be callable with (rng, n, K), not {self.function!r:.60}"
            )
        if not isinstance(self.key, str | None):
            raise TypeError(f"key must be a string, not {self.key!r:.60}")
        if self.key == "":
            raise ValueError("key is empty: give a name and a version, such as 'my-instances-1'")

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "function")
        return f"CustomSampler({f'key={self.key!r}' if self.key else name})"
