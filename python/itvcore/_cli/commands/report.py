"""`itvcore report`."""

import argparse

from itvcore._cli.grid_commands import add_output, check_output, write_output

HELP = "Show a checkpoint as a table, CSV, JSON or an HTML report, even while it runs."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", nargs="+", help="the checkpoint of a sweep or a curve, or those of its shards"
    )
    add_output(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._sweep.api import load_sweep

    paths = options.checkpoint
    check_output(options, *paths)
    write_output(load_sweep(paths if paths[1:] else paths[0]), paths[0], options)
    return 0
