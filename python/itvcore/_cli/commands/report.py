"""`itvcore report`."""

import argparse

from itvcore._cli.sweep_output import add_output, check_output, write_output

HELP = "Show a sweep's checkpoint as a table, CSV, JSON or an HTML report, even while it runs."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="the checkpoint of a sweep")
    add_output(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._sweep import load_sweep

    check_output(options, options.checkpoint)
    write_output(load_sweep(options.checkpoint), options.checkpoint, options)
    return 0
