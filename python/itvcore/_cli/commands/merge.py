"""`itvcore merge`."""

import argparse

from itvcore._cli.options import add_json, show, warnings_as_notes

HELP = "Merge the checkpoints of a sweep's shards into one. The status is 1 if any is missing."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parts", nargs="+", help="the shards' checkpoints, in any order")
    parser.add_argument("--out", required=True, metavar="PATH", help="the checkpoint to write")
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._sweep.api import merge

    with warnings_as_notes():
        result = merge(options.parts, options.out)
    show(result, options)
    return 1 if result.missing_shards else 0
