"""The flags and the output that the commands share."""

import argparse
import contextlib
import math
import sys
import warnings
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

from itvcore._output.files import HTML, AnyPath
from itvcore._output.json import dumps
from itvcore._runtime.extras import require

LOSS_HELP = "a name such as cross_entropy or 'pairwise:ramp(0.5)'; `itvcore losses` lists them"


def count(text: str) -> int:
    """A whole number, which may be written 1e8."""
    try:
        number = Decimal(text)
        if number.is_finite() and number.adjusted() < 100 and number == number.to_integral_value():
            return int(number)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"expected a whole number such as 1000 or 1e8, not {text!r}")


def add_seed(parser: argparse.ArgumentParser, default: int | None = None) -> None:
    shown = "a new one" if default is None else default
    parser.add_argument(
        "--seed", type=count, default=default, help=f"the random seed (default: {shown})"
    )


def add_fill(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fill",
        type=float,
        default=-math.inf,
        help="the score given to forbidden labels (default: -inf)",
    )


def add_class_weights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class-weights", type=_numbers, help="a weight for each label, such as 1,2,4"
    )


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 1,2,4, not {text!r}") from None


def add_progress(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show a progress bar on standard error (default: on a terminal)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="FILE.html", help="also write a self-contained HTML report"
    )


def check_report(options: argparse.Namespace, *in_use: AnyPath | None, plots: bool = True) -> None:
    """Fails before the work, not after it, if --out can't or mustn't be written."""
    if options.out is not None:
        HTML.check(options.out, in_use, "--out")
        if plots:
            require("matplotlib", "plot")


@contextlib.contextmanager
def warnings_as_notes() -> Iterator[None]:
    def show_note(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"itvcore: note: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show_note
        yield


def show(result: Any, options: argparse.Namespace) -> None:
    """Print a result that has `to_dict` and a readable `str`."""
    print(dumps(result.to_dict()) if options.json else result)
