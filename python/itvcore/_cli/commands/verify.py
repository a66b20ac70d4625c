"""`itvcore verify`."""

import argparse

from itvcore._cli.options import add_flags, check_report, show
from itvcore._core import VERSION
from itvcore._output.files import HTML
from itvcore._output.html import to_html
from itvcore._output.outline import Code

HELP = "Test published claims and itvcore's own by experiment. The exit status is 1 if one fails."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "--n-samples", default=1_000_000)
    add_flags(parser, "--seed", default=0, help="the random seed (default: 0)")
    add_flags(parser, "--out", "--progress", "--json")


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
