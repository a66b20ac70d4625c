"""The output that `itvcore sweep` and `itvcore report` share."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from itvcore._cli.options import add_flags, check_report, show
from itvcore._output.files import CSV, HTML

if TYPE_CHECKING:
    from itvcore._sweep.result import Sweep

STANDARD_OUTPUT = "-"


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


def write_output(result: "Sweep", source: str, options: argparse.Namespace) -> None:
    from itvcore._output.html import to_html
    from itvcore._sweep.show import report
    from itvcore._sweep.show.exports import as_csv

    if options.csv not in (None, STANDARD_OUTPUT):
        CSV.write(options.csv, as_csv(result.to_records()))
    if options.out is not None:
        parts = report.outline(result._results, result)
        HTML.write(options.out, to_html(f"Sweep report: {os.path.basename(source)}", parts))
    if options.csv == STANDARD_OUTPUT:
        sys.stdout.write(as_csv(result.to_records()))
    else:
        show(result, options)
