"""`itvcore curve`."""

import argparse

from itvcore._cli.grid_commands import add_output, add_running, check_output, connect, write_output
from itvcore._cli.options import LOSS_HELP, add_flags, as_arguments, count

HELP = "Say whether to retrain with the mask or only mask at inference, from many small fits."
_TASK_HELP = "\"Teacher(masks='obeyed')\", or an .npz file with the arrays x, labels and allowed"
_SETTINGS = ("--n-train", "--l2", "--n-trials", "--n-test", "--judge", "--seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, text in ("--loss", LOSS_HELP), ("--task", _TASK_HELP):
        parser.add_argument(flag, nargs="+", action="extend", required=True, help=text)
    for flag, kind, text in (
        ("--n-train", count, "the training rows (default: 50 500 5000, ending at 80%% of a file)"),
        ("--l2", float, "the strengths of the penalty (default: 1)"),
    ):
        parser.add_argument(flag, nargs="+", action="extend", type=kind, help=text)
    parser.add_argument("--n-trials", type=count, help="the trials in each cell (default: 1000)")
    parser.add_argument("--n-test", type=count, help="the test rows in each trial (default: 1000)")
    add_flags(parser, "--judge", help="the loss that decides (default: misclassification)")
    add_flags(parser, "--seed")
    add_running(parser)
    add_output(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._cli.readers.tasks import read_task
    from itvcore._curve.api import learning_curve

    check_output(options, options.checkpoint, *options.task)
    tasks = list(map(read_task, options.task))
    arguments = as_arguments(options, *_SETTINGS, "--shard", "--checkpoint", "--progress")
    with connect(options.scheduler) as client:
        result = learning_curve(options.loss, tasks, **arguments, executor=client)
    write_output(result, options.task[0], options)
    return 0
