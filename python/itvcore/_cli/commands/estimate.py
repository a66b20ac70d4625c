"""`itvcore estimate`."""

import argparse
from pathlib import Path
from typing import Any

from itvcore._cli.options import (
    LOSS_HELP,
    add_class_weights,
    add_fill,
    add_json,
    add_progress,
    add_seed,
    count,
    show,
    warnings_as_notes,
)
from itvcore._cli.readers.array_files import with_files_read
from itvcore._montecarlo.run import estimate
from itvcore._montecarlo.run_settings import DEFAULT_ALLOWED, DEFAULT_PROBS, DEFAULT_SCORES
from itvcore._montecarlo.sampler_text import samplers_help

HELP = "Estimate how often masking raises a loss's relative error, and by how much."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--loss", required=True, help=LOSS_HELP)
    parser.add_argument("--n-classes", type=count, help="the number of labels (default: 10)")
    parser.add_argument(
        "--n-samples",
        type=count,
        default=1_000_000,
        help="the number of random instances (default: 1e6)",
    )
    parts = {
        "probs": (DEFAULT_PROBS, "the true probabilities"),
        "scores": (DEFAULT_SCORES, "the model's scores"),
        "allowed": (DEFAULT_ALLOWED, "the masks, or one such as [1,0,1]"),
    }
    for name, (default, subject) in parts.items():
        kinds = f"{subject}: {samplers_help(name)}; or a .npy file"
        parser.add_argument(f"--{name}", default=default, help=f"{kinds} (default: %(default)s)")
    parser.add_argument("--judge", help="a second loss, evaluated on the same instances")
    parser.add_argument(
        "--target-stderr", type=float, help="stop once the gap's standard error is this small"
    )
    parser.add_argument(
        "--stop-after-violations", type=count, help="stop once this many violations are found"
    )
    add_fill(parser)
    add_class_weights(parser)
    add_seed(parser)
    add_progress(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    with warnings_as_notes():
        parts: dict[str, Any] = {
            name: with_files_read(getattr(options, name), name, Path())
            for name in ("probs", "scores", "allowed")
        }
        result = estimate(
            options.loss,
            n_classes=options.n_classes,
            n_samples=options.n_samples,
            **parts,
            fill=options.fill,
            rng=options.seed,
            progress=options.progress,
            class_weights=options.class_weights,
            judge=options.judge,
            target_stderr=options.target_stderr,
            stop_after_violations=options.stop_after_violations,
        )
    show(result, options)
    return 0
