"""`itvcore sweep`."""

import argparse
import contextlib
import re
from typing import Any

from itvcore._cli.options import add_flags, as_arguments
from itvcore._cli.sweep_output import add_output, check_output, write_output
from itvcore._runtime.extras import require

HELP = "Run a grid of estimates from a study file, with a checkpoint, locally or on Dask."
_OVERRIDES = ("--n-samples", "--stop-after-violations", "--target-stderr", "--judge", "--seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study",
        help="a TOML file with the keys loss, n_classes, probs, scores, allowed, fill, "
        "class_weights and judge, each a value or a list, and n_samples, stop_after_violations, "
        "target_stderr and seed; or with a table [[cells]] for each cell",
    )
    parser.add_argument("--checkpoint", metavar="PATH", help="the file to save to and resume from")
    parser.add_argument("--scheduler", metavar="tcp://HOST:8786", help="run on this Dask cluster")
    add_flags(parser, *_OVERRIDES, help="overrides the study file")
    parser.add_argument(
        "--shard", type=_shard, metavar="I/N", help="run only shard I of N, counted from 0"
    )
    add_flags(parser, "--progress")
    add_output(parser)


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"expected a shard such as 3/16, not {text!r}")
    return int(match[1]), int(match[2])


def run(options: argparse.Namespace) -> int:
    from itvcore._cli.readers.study import read_study
    from itvcore._sweep.api import sweep

    arguments, array_files = read_study(options.study)
    arguments |= as_arguments(options, *_OVERRIDES, "--shard", "--checkpoint", "--progress")
    for cell in arguments.get("cells", ()) if options.judge else ():
        cell.pop("judge", None)
    check_output(options, options.study, options.checkpoint, *array_files)
    with _client(options.scheduler) as client:
        result = sweep(**arguments, executor=client)
    write_output(result, options.study, options)
    return 0


def _client(address: str | None) -> Any:
    if address is None:
        return contextlib.nullcontext()
    distributed = require("distributed", "dask")
    # Made in two steps, so that a client that fails to connect can be closed. Left to its
    # finaliser, it delays the exit for a minute, waiting for a thread that has ended.
    client = distributed.Client.__new__(distributed.Client)
    try:
        client.__init__(address, set_as_default=False)
    except BaseException as error:
        with contextlib.suppress(Exception):
            client.close()
        if isinstance(error, OSError | ValueError):
            raise ConnectionError(f"can't reach a Dask scheduler at {address!r}: {error}") from None
        raise
    return client
