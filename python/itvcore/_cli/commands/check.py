"""`itvcore check`."""

import argparse

from itvcore._cli.options import LOSS_HELP, add_flags, show

HELP = "Search for the probabilities, scores and mask that raise a loss's relative error most."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("loss", help=LOSS_HELP)
    described = "the number of labels (default: 3, or 2 for a binary loss)"
    add_flags(parser, "--n-classes", default=3, help=described)
    add_flags(parser, "--fill", "--class-weights", "--seed", "--json")


def run(options: argparse.Namespace) -> int:
    from itvcore._search.run import search

    settings = options.loss, options.n_classes, options.fill, options.seed, options.class_weights
    show(search(*settings), options)
    return 0
