"""The command `itvcore`."""

import argparse
import contextlib
import errno
import importlib
import io
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

from itvcore._cli import commands
from itvcore._core import VERSION
from itvcore._output.tables import one_line

BAD_INPUT = 2
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _parser() -> _Parser:
    parser = _Parser(
        prog="itvcore", description="Classifiers under hard constraints.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"itvcore {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{name}")
        subparser = subparsers.add_parser(
            name, help=command.HELP, description=command.HELP, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run, warning=getattr(command, "WARNING", "note"))
    return parser


def _attach_negative_numbers(arguments: Sequence[str]) -> list[str]:
    """argparse takes "-1e9" and "-inf" for flags, unless they follow an equals sign."""
    attached: list[str] = []
    for argument in arguments:
        follows_flag = attached and re.fullmatch(r"--[\w-]+", attached[-1])
        if follows_flag and re.match(r"-(\.?\d|inf)", argument, re.IGNORECASE):
            attached[-1] += f"={argument}"
        else:
            attached.append(argument)
    return attached


def _tell(kind: str, message: object) -> None:
    """One line. A file's name or contents may be in it, so it is made safe for a terminal."""
    print(f"itvcore: {kind}: {one_line(message):.2000}", file=sys.stderr)


@contextlib.contextmanager
def _printing_last() -> Iterator[None]:
    """Holds the output back, so that a closed pipe is told from a failure of the command."""
    try:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            yield
    finally:
        try:
            if isinstance(sys.stdout, io.TextIOWrapper):
                # A name that the terminal's encoding lacks is printed as an escape.
                sys.stdout.reconfigure(errors="backslashreplace")
            print(output.getvalue(), end="", flush=True)
        except OSError as error:
            # Python would flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            # A reader such as `head` has all that it wants. Windows reports that as EINVAL.
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _attach_negative_numbers(sys.argv[1:] if argv is None else argv)
    try:
        with _printing_last(), warnings.catch_warnings():
            options = _parser().parse_args(arguments)
            # Python's own form of a warning would show a line of our source.
            warnings.showwarning = lambda message, *_, **__: _tell(options.warning, message)
            status: int = options.run(options)
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        _tell("error", f"out of memory. {error}" if isinstance(error, MemoryError) else error)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("itvcore: interrupted", file=sys.stderr)
        return INTERRUPTED
    return status
