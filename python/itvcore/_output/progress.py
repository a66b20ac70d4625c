"""The progress bar."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import numpy as np


def check_progress(progress: object) -> None:
    if progress is not None and not isinstance(progress, bool | np.bool_):
        raise TypeError(f"progress must be True, False or None, not {progress!r:.60}")


@contextlib.contextmanager
def progress_bar(
    progress: bool | None, total: int | None, *, unit: str = " samples", initial: int = 0
) -> Iterator[Callable[[int], object] | None]:
    """A function that takes the units done so far, or None if no bar is to be shown.

    With `progress=None`, a bar appears on a terminal or in a notebook, if the work takes a while.
    With no `total`, it is a mere count.
    """
    check_progress(progress)
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield None
        return

    from tqdm.auto import tqdm

    with tqdm(
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=total is None or total >= 10_000,
        delay=0 if progress else 0.3,
        leave=bool(progress),
        file=sys.stderr,
    ) as bar:
        yield lambda done: bar.update(done - bar.n)
        bar.update(0 if total is None else total - bar.n)
