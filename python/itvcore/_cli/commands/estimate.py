"""`itvcore estimate`."""

import argparse
from pathlib import Path

from itvcore._cli.options import LOSS_HELP, add_flags, as_arguments, count, show
from itvcore._cli.readers.array_files import ArrayFiles
from itvcore._montecarlo.rare import estimate_rare
from itvcore._montecarlo.run import estimate
from itvcore._montecarlo.run_settings import DEFAULT_ALLOWED, DEFAULT_PROBS, DEFAULT_SCORES
from itvcore._montecarlo.sampler_text import samplers_help

HELP = "Estimate how often masking raises a loss's relative error, and by how much."
_SETTINGS = ("--n-classes", "--fill", "--class-weights", "--seed", "--progress")
_PLAIN = ("--judge", "--n-samples", "--target-stderr", "--stop-after-violations")
_RARE = {
    "--target-error": (float, "the standard error to reach, as a share of the rate (default: 0.1)"),
    "--max-evaluations": (count, "give up on the target at about this many instances"),
}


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
    add_flags(parser, *_SETTINGS, *_PLAIN, "--json")
    parser.add_argument("--rare", action="store_true", help="measure a rate as low as 1e-15")
    for flag, (kind, text) in _RARE.items():
        parser.add_argument(flag, type=kind, help=f"with --rare: {text}")


def run(options: argparse.Namespace) -> int:
    for flag in _PLAIN if options.rare else _RARE:
        if as_arguments(options, flag):
            raise ValueError(f"{flag} applies only {'without' if options.rare else 'with'} --rare")
    files = ArrayFiles(Path())
    parts = {x: files.read(getattr(options, x), x) for x in ("probs", "scores", "allowed")}
    arguments = parts | as_arguments(options, *_SETTINGS, *_PLAIN, *_RARE)
    show((estimate_rare if options.rare else estimate)(options.loss, **arguments), options)
    return 0
