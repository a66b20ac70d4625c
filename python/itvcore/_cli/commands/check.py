"""`itvcore check`."""

import argparse

from itvcore._cli.options import (
    LOSS_HELP,
    add_class_weights,
    add_fill,
    add_json,
    add_seed,
    count,
    show,
)

HELP = "Search for the probabilities, scores and mask that raise a loss's relative error most."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("loss", help=LOSS_HELP)
    parser.add_argument(
        "--n-classes",
        type=count,
        default=3,
        help="the number of labels (default: 3, or 2 for a binary loss)",
    )
    add_fill(parser)
    add_class_weights(parser)
    add_seed(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._search.run import search

    settings = options.loss, options.n_classes, options.fill, options.seed, options.class_weights
    show(search(*settings), options)
    return 0
