"""Writing files atomically, and only over earlier output of the same kind."""

import contextlib
import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

AnyPath: TypeAlias = str | os.PathLike[str]

# The ends of "run.2024" and of mktemp's "tmp.Xk3bQ9aZpL" name no format.
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,6}")
_RECOGNISED_WITHIN_BYTES = 4096


class FileKind(NamedTuple):
    """A kind of output. `extensions` and `start` are regular expressions."""

    name: str
    extensions: str
    # How every such file begins.
    start: bytes

    def check(self, path: AnyPath, in_use: Iterable[AnyPath | None] = (), flag: str = "") -> None:
        """Raises unless `write` can succeed and loses nothing. Call it before the work starts.

        `in_use` has the inputs and the other outputs. `flag` names the option in messages.
        """
        subject, shown = flag or "the output", os.fspath(path)
        if any(other is not None and same_file(path, other) for other in in_use):
            raise ValueError(
                f"{subject} would overwrite {shown}, which is in use: give another path"
            )
        if not os.path.basename(path) or os.path.isdir(path):
            raise ValueError(f"{subject} must be the path of a file, but {shown!r} is a folder")
        if _is_stream(path):
            return
        if os.path.exists(path):
            _check_not_open(path)
            # Opening it for writing also finds a file that is read-only.
            with open(path, "r+b") as file:
                start = file.read(_RECOGNISED_WITHIN_BYTES)
            if start and not re.match(self.start, start, re.DOTALL):
                raise ValueError(
                    f"{subject} would overwrite {shown}, which is not an itvcore {self.name}: "
                    "give another path, or remove that file"
                )
        extension = Path(path).suffix.lower()
        if _EXTENSION.fullmatch(extension) and not re.fullmatch(self.extensions, extension[1:]):
            usual = self.extensions.partition("|")[0]
            raise ValueError(
                f"{subject} is an itvcore {self.name}, not a {extension} file as {shown} says: "
                f"give a path that ends in .{usual}"
            )
        if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise FileNotFoundError(errno.ENOENT, f"the folder for {subject} doesn't exist", shown)
        with _scratch_beside(path) as scratch:
            scratch.touch(exist_ok=False)

    def write(self, path: AnyPath, text: str) -> None:
        """Checks again, as another file may have appeared there during the work."""
        self.check(path)
        write_atomically(path, text)


HTML = FileKind(
    "HTML report", "html|htm", rb"<!DOCTYPE html>.*content=\"default-src 'none'; img-src data:;"
)
CSV = FileKind("CSV of results", "csv|txt", rb"(?=[^\n]*\bnumerics_version\b)[^\n]*\bseed\b")
# People name checkpoints freely, so only the extensions of other formats are refused.
CHECKPOINT = FileKind(
    "checkpoint",
    "jsonl|(?!(html?|[ct]sv|pdf|tex|md|png|svg|np[yz]|parquet|xlsx|toml|gz|zip)$).*",
    rb'.*"itvcore-checkpoint"',
)


def write_atomically(path: AnyPath, text: str) -> None:
    """Write UTF-8 with the text's own line endings. After a failure, an old file is intact."""
    # A file name with bytes that aren't UTF-8 reaches the text as lone surrogates.
    data = text.encode("utf-8", "backslashreplace")
    if _is_stream(path):
        Path(path).write_bytes(data)
        return
    with _scratch_beside(path) as scratch:
        with open(scratch, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(path):
            shutil.copymode(path, scratch)
        os.replace(scratch, os.path.realpath(path))


def same_file(first: AnyPath, second: AnyPath) -> bool:
    """Of two paths that don't exist yet, letter case is ignored, as on Windows and macOS."""
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    if os.path.exists(first) or os.path.exists(second):
        return False
    return os.path.realpath(first).casefold() == os.path.realpath(second).casefold()


def _check_not_open(path: AnyPath) -> None:
    """Windows can't replace a file that is open, nor move it onto itself. Elsewhere both work."""
    try:
        os.replace(path, path)
    except PermissionError as error:
        reason = f"{error.strerror} (if a program has the file open, close it)"
        raise PermissionError(error.errno, reason, os.fspath(path)) from None


def _is_stream(path: AnyPath) -> bool:
    """A pipe or a device is written to, never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def _scratch_beside(path: AnyPath) -> Iterator[Path]:
    """A temporary name in the folder of `path`. Errors name `path` instead."""
    # tempfile retries without end in a folder that Windows doesn't let us write to.
    scratch = Path(os.path.realpath(path)).with_name(f".itvcore-{secrets.token_hex(8)}.tmp")
    try:
        yield scratch
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
