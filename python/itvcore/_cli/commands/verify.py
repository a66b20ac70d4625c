"""`itvcore verify`."""

import argparse

from itvcore._cli.options import (
    add_json,
    add_progress,
    add_report,
    add_seed,
    check_report,
    count,
    show,
)
from itvcore._core import VERSION
from itvcore._output.files import HTML
from itvcore._output.html import to_html
from itvcore._output.outline import Code

HELP = "Test published claims and itvcore's own by experiment. The exit status is 1 if one fails."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--n-samples",
        type=count,
        default=1_000_000,
        help="the number of random instances for each loss (default: 1e6)",
    )
    add_report(parser)
    add_seed(parser, default=0)
    add_progress(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._verify.result import details, overview
    from itvcore._verify.run import verify

    check_report(options, plots=False)
    entries = verify(n_samples=options.n_samples, rng=options.seed, progress=options.progress)
    if options.out is not None:
        command = f"itvcore verify --n-samples {entries.n_samples} --seed {entries.seed}"
        repeat = f"To repeat this run of itvcore {VERSION}:", Code(command)
        parts = *overview(entries), *repeat, *details(entries)
        HTML.write(options.out, to_html("Published claims and our own, checked by machine", parts))
    show(entries, options)
    return 0 if entries.holds else 1
