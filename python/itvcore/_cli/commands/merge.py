"""`itvcore merge`."""

import argparse

from itvcore._cli.options import add_flags, show

HELP = "Merge the shards of a sweep or a curve into one. The status is 1 if any is missing."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parts", nargs="+", help="the shards' checkpoints, in any order")
    parser.add_argument("--out", required=True, metavar="PATH", help="the checkpoint to write")
    add_flags(parser, "--json")


def run(options: argparse.Namespace) -> int:
    from itvcore._sweep.api import merge

    result = merge(options.parts, options.out)
    show(result, options)
    return 1 if result.missing_shards else 0
