"""One writer for a checkpoint.

A lease on a marker file guards the path, also on file systems that have no locks or only local
ones. Where the system can, it locks the file itself too, which covers hard links.
"""

import contextlib
import errno
import io
import os
import sys
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

# A marker that nobody has renewed for this long is free.
LEASE_SECONDS = 10.0
_RENEWAL_SECONDS = 0.5
_locked: "weakref.WeakSet[io.FileIO]" = weakref.WeakSet()


def as_path(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"a checkpoint must be given by its path, not {path!r:.60}")
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"the checkpoint {os.fspath(path)} must be an ordinary file")
    return os.fspath(path)


def in_use(path: str) -> ValueError:
    return ValueError(
        f"the checkpoint {path} is in use, as another sweep is writing to it: wait for that one, "
        "or give this one its own file"
    )


@contextlib.contextmanager
def lease(path: str) -> Iterator[bool]:
    """Yields whether it is held, which it can't be in a folder that isn't writable.

    After a crash, it is free at once on the same machine, and elsewhere when it runs out.
    """
    from filelock import SoftFileLease, Timeout

    target = Path(os.path.realpath(path))
    # filelock would create the folder.
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "the checkpoint's folder doesn't exist", path)
    marker = target.with_name(f".{target.name}.lock")
    renewals: set[int] = set()
    start = time.monotonic()

    def waiting_is_futile() -> bool:
        """A holder is alive; or there is none, and Windows reports an unwritable folder as busy."""
        with contextlib.suppress(OSError):
            renewals.add(marker.stat().st_mtime_ns)
        return len(renewals) > 1 if renewals else time.monotonic() > start + _RENEWAL_SECONDS

    held = SoftFileLease(marker, lease_duration=LEASE_SECONDS, heartbeat_interval=_RENEWAL_SECONDS)
    try:
        held.acquire(timeout=2 * LEASE_SECONDS, cancel_check=waiting_is_futile)
    except Timeout:
        if renewals:
            raise in_use(path) from None
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise OSError(error.errno, f"{error.strerror} (for its lock file)", path) from None
    try:
        yield held.is_locked
    finally:
        held.release()


@contextlib.contextmanager
def open_locked(path: str, has_lease: bool) -> Iterator[io.FileIO]:
    """The file is created if need be."""
    from filelock import lock_descriptor

    with io.FileIO(path, "a+") as file:
        is_locked = None
        # On Windows the lock would keep readers out.
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                is_locked = lock_descriptor(file.fileno(), blocking=False)
        if is_locked is False:
            raise in_use(path)
        if not (is_locked or has_lease):
            raise PermissionError(
                f"the checkpoint {path} can't be locked, as its folder isn't writable: copy it to "
                "one that is, or read it with load_sweep"
            )
        _locked.add(file)
        yield file


def _close_inherited() -> None:
    """A forked worker would otherwise keep the lock after its parent has been killed."""
    for file in list(_locked):
        file.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited)
