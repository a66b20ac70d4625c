"""`itvcore sweep`."""

import argparse

from itvcore._cli.grid_commands import add_output, add_running, check_output, connect, write_output
from itvcore._cli.options import add_flags, as_arguments

HELP = "Run a grid of estimates from a study file, with a checkpoint, locally or on Dask."
_OVERRIDES = ("--n-samples", "--stop-after-violations", "--target-stderr", "--judge", "--seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study",
        help="a TOML file with the keys loss, n_classes, probs, scores, allowed, fill, "
        "class_weights and judge, each a value or a list, and n_samples, stop_after_violations, "
        "target_stderr and seed; or with a table [[cells]] for each cell",
    )
    add_flags(parser, *_OVERRIDES, help="overrides the study file")
    add_running(parser)
    add_output(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._cli.readers.study import read_study
    from itvcore._sweep.api import sweep

    arguments, array_files = read_study(options.study)
    arguments |= as_arguments(options, *_OVERRIDES, "--shard", "--checkpoint", "--progress")
    for cell in arguments.get("cells", ()) if options.judge else ():
        cell.pop("judge", None)
    check_output(options, options.study, options.checkpoint, *array_files)
    with connect(options.scheduler) as client:
        result = sweep(**arguments, executor=client)
    write_output(result, options.study, options)
    return 0
