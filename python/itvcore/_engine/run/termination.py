"""Lets a run save itself on SIGTERM, which schedulers send before they kill a job."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Within it SIGTERM raises `SystemExit`, unless the program has a handler of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    owner = os.getpid()

    def leave(number: int, _: object) -> None:
        if os.getpid() != owner:  # A forked worker has nothing to save.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # A second signal mustn't interrupt the save.
        signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
