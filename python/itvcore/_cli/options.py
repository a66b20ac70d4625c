"""The flags and the output that the commands share."""

import argparse
import contextlib
import math
from decimal import Decimal, InvalidOperation
from typing import Any

from itvcore._output.files import HTML, AnyPath
from itvcore._output.json import dumps
from itvcore._runtime.extras import require

LOSS_HELP = "a name such as cross_entropy or 'pairwise:ramp(0.5)'; `itvcore losses` lists them"


def count(text: str) -> int:
    """A whole number, which may be written 1e8."""
    with contextlib.suppress(InvalidOperation):
        number = Decimal(text)
        if number.is_finite() and number.adjusted() < 100 and number == number.to_integral_value():
            return int(number)
    raise argparse.ArgumentTypeError(f"expected a whole number such as 1000 or 1e8, not {text!r}")


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 1,2,4, not {text!r}") from None


_SHARED: dict[str, dict[str, Any]] = {
    "--n-classes": {"type": count, "help": "the number of labels (default: 10)"},
    "--n-samples": {"type": count, "help": "the number of random instances (default: 1e6)"},
    "--judge": {"metavar": "LOSS", "help": "a second loss, evaluated on the same instances"},
    "--target-stderr": {"type": float, "help": "stop once the gap's standard error is this small"},
    "--stop-after-violations": {"type": count, "help": "stop once this many violations are found"},
    "--fill": {
        "type": float,
        "default": -math.inf,
        "help": "the score given to forbidden labels (default: -inf)",
    },
    "--class-weights": {"type": _numbers, "help": "a weight for each label, such as 1,2,4"},
    "--seed": {"type": count, "help": "the random seed (default: a new one)"},
    "--progress": {
        "action": argparse.BooleanOptionalAction,
        "help": "show a progress bar on standard error (default: on a terminal)",
    },
    "--json": {"action": "store_true", "help": "print JSON instead of a table"},
    "--out": {"metavar": "FILE.html", "help": "also write a self-contained HTML report"},
}


def add_flags(parser: argparse.ArgumentParser, *flags: str, **changes: Any) -> None:
    """Adds shared flags. `changes` replace their settings, such as the default."""
    for flag in flags:
        parser.add_argument(flag, **_SHARED[flag] | changes)


def as_arguments(options: argparse.Namespace, *flags: str) -> dict[str, Any]:
    """Those of the flags that have a value, by the names of the arguments in Python."""
    values = {name: getattr(options, name) for name in (x[2:].replace("-", "_") for x in flags)}
    return {"rng" if name == "seed" else name: x for name, x in values.items() if x is not None}


def check_report(options: argparse.Namespace, *in_use: AnyPath | None, plots: bool = True) -> None:
    """Fails before the work, not after it, if --out can't or mustn't be written."""
    if options.out is not None:
        HTML.check(options.out, in_use, "--out")
        if plots:
            require("matplotlib", "plot")


def show(result: Any, options: argparse.Namespace) -> None:
    """Print a result that has `to_dict` and a readable `str`."""
    print(dumps(result.to_dict()) if options.json else result)
