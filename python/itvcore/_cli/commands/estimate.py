"""`itvcore estimate`."""

import argparse
from pathlib import Path

from itvcore._cli.options import LOSS_HELP, add_flags, as_arguments, show
from itvcore._cli.readers.array_files import ArrayFiles
from itvcore._montecarlo.run import estimate
from itvcore._montecarlo.run_settings import DEFAULT_ALLOWED, DEFAULT_PROBS, DEFAULT_SCORES
from itvcore._montecarlo.sampler_text import samplers_help

HELP = "Estimate how often masking raises a loss's relative error, and by how much."
_SETTINGS = ("--n-classes", "--fill", "--class-weights", "--judge", "--seed")
_RUNNING = ("--n-samples", "--target-stderr", "--stop-after-violations", "--progress")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--loss", required=True, help=LOSS_HELP)
    parts = {
        "probs": (DEFAULT_PROBS, "the true probabilities"),
        "scores": (DEFAULT_SCORES, "the model's scores"),
        "allowed": (DEFAULT_ALLOWED, "the masks, or one such as [1,0,1]"),
    }
    for name, (default, subject) in parts.items():
        kinds = f"{subject}: {samplers_help(name)}; or a .npy file"
        parser.add_argument(f"--{name}", default=default, help=f"{kinds} (default: %(default)s)")
    add_flags(parser, *_SETTINGS, *_RUNNING, "--json")


def run(options: argparse.Namespace) -> int:
    files = ArrayFiles(Path())
    parts = {x: files.read(getattr(options, x), x) for x in ("probs", "scores", "allowed")}
    show(estimate(options.loss, **parts, **as_arguments(options, *_SETTINGS, *_RUNNING)), options)
    return 0
