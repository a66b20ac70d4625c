"""Peak anonymous memory: what a call allocates, and not the pages of a file that it maps."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benches.harness.case import Skip


def extra_memory(call: Callable[[], Any]) -> float:
    """How far, in MB, the process's anonymous memory rises during a call, its result included."""
    try:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
        before = peak = _status()["RssAnon"]
    except (OSError, KeyError):
        raise Skip("peak memory is read from Linux's /proc") from None
    finished = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.002):
            peak = max(peak, _status()["RssAnon"])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = call()
        after = _status()
        del result
    finally:
        finished.set()
        watcher.join()
    # Polling misses a brief peak, and the high-water mark one that precedes a file's pages.
    high_water = after["VmHWM"] - after["RssFile"] - after["RssShmem"]
    return (max(peak, high_water, after["RssAnon"]) - before) / 1e6


def _status() -> dict[str, int]:
    lines = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
    return {words[0].rstrip(":"): int(words[1]) * 1024 for words in lines if words[-1] == "kB"}
