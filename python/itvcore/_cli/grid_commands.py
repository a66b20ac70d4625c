"""The flags and the output that `itvcore sweep`, `curve` and `report` share."""

import argparse
import contextlib
import os
import re
import sys
from typing import TYPE_CHECKING, Any

from itvcore._cli.options import add_flags, check_report, show
from itvcore._output.files import CSV, HTML
from itvcore._runtime.extras import require

if TYPE_CHECKING:
    from itvcore._curve.result import LearningCurve
    from itvcore._sweep.result import Sweep

STANDARD_OUTPUT = "-"


def add_running(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="PATH", help="the file to save to and resume from")
    parser.add_argument("--scheduler", metavar="tcp://HOST:8786", help="run on this Dask cluster")
    parser.add_argument(
        "--shard", type=_shard, metavar="I/N", help="run only shard I of N, counted from 0"
    )
    add_flags(parser, "--progress")


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"expected a shard such as 3/16, not {text!r}")
    return int(match[1]), int(match[2])


def connect(address: str | None) -> Any:
    if address is None:
        return contextlib.nullcontext()
    distributed = require("distributed", "dask")
    # Made in two steps, so that a client that fails to connect can be closed. Left to its
    # finaliser, it delays the exit for a minute, waiting for a thread that has ended.
    client = distributed.Client.__new__(distributed.Client)
    try:
        client.__init__(address, set_as_default=False)
    except BaseException as error:
        with contextlib.suppress(Exception):
            client.close()
        if isinstance(error, OSError | ValueError):
            raise ConnectionError(f"can't reach a Dask scheduler at {address!r}: {error}") from None
        raise
    return client


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--csv",
        nargs="?",
        const=STANDARD_OUTPUT,
        metavar="PATH",
        help="write CSV to this file; without a path, print it instead of a table",
    )
    add_flags(parser, "--json", "--out")


def check_output(options: argparse.Namespace, *inputs: str | os.PathLike[str] | None) -> None:
    """Fails before a long run, not after it, if an output can't be written or is also an input."""
    if options.json and options.csv == STANDARD_OUTPUT:
        raise ValueError("--json and --csv can't both be printed: give --csv a path")
    csv_path = None if options.csv == STANDARD_OUTPUT else options.csv
    if csv_path is not None:
        CSV.check(csv_path, inputs, "--csv")
    check_report(options, *inputs, csv_path)


def write_output(result: "Sweep | LearningCurve", source: str, options: argparse.Namespace) -> None:
    from itvcore._curve import wording
    from itvcore._output.html import to_html
    from itvcore._sweep.result import Sweep
    from itvcore._sweep.show import report
    from itvcore._sweep.show.exports import as_csv

    if options.csv not in (None, STANDARD_OUTPUT):
        CSV.write(options.csv, as_csv(result.to_records()))
    if options.out is not None:
        if isinstance(result, Sweep):
            title = f"Sweep report: {os.path.basename(source)}"
            page = to_html(title, report.outline(result._results, result))
        else:
            page = to_html(wording.TITLE, wording.outline(result._results, result[:]))
        HTML.write(options.out, page)
    if options.csv == STANDARD_OUTPUT:
        sys.stdout.write(as_csv(result.to_records()))
    else:
        show(result, options)
