"""One writer for a checkpoint.

A lease on a marker file guards the path, also on file systems that have no locks or only local
ones. Where the system can, it locks the file itself too, which covers hard links.
"""

import contextlib
import errno
import io
import os
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path

# A marker that nobody has renewed for this long is free.
LEASE_SECONDS = 10.0
_RENEWAL_SECONDS = 0.5
_locked: "weakref.WeakSet[io.FileIO]" = weakref.WeakSet()


def in_use(path: str) -> ValueError:
    return ValueError(
        f"the checkpoint {path} is in use, as another sweep is writing to it: wait for that one, "
        "or give this one its own file"
    )


@contextlib.contextmanager
def lease(path: str) -> Iterator[None]:
    """After a crash, it is free at once on the same machine, and elsewhere when it runs out."""
    from filelock import SoftFileLease, Timeout

    target = Path(os.path.realpath(path))
    # filelock would create the folder.
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "the checkpoint's folder doesn't exist", path)
    marker = target.with_name(f".{target.name}.lock")
    renewals: set[int] = set()

    def holder_is_alive() -> bool:
        with contextlib.suppress(OSError):
            renewals.add(marker.stat().st_mtime_ns)
        return len(renewals) > 1

    held = SoftFileLease(marker, lease_duration=LEASE_SECONDS, heartbeat_interval=_RENEWAL_SECONDS)
    try:
        acquired = held.acquire(timeout=2 * LEASE_SECONDS, cancel_check=holder_is_alive)
    except Timeout:
        raise in_use(path) from None
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror} (for its lock file)", path) from None
    with acquired:
        yield


@contextlib.contextmanager
def open_locked(path: str) -> Iterator[io.FileIO]:
    """For the holder of the lease. The file is created if need be."""
    from filelock import lock_descriptor

    with io.FileIO(path, "a+") as file:
        # On Windows the lock would keep readers out.
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and not lock_descriptor(file.fileno(), blocking=False):
                raise in_use(path)
        _locked.add(file)
        yield file


def _close_inherited() -> None:
    """A forked worker would otherwise keep the lock after its parent has been killed."""
    for file in list(_locked):
        file.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited)
