"""`itvcore audit`."""

import argparse
import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from itvcore._cli.options import add_json, add_report, add_seed, check_report, show
from itvcore._inputs.arrays import Array
from itvcore._output.files import HTML

if TYPE_CHECKING:
    from itvcore._audit.results import Audit, Comparison

HELP = "Show what a mask does to a model on a validation set, or compare several models."

_FLAGS = {
    "labels": "the true labels, as numbers or names",
    "allowed": "the masks: true where a label may be predicted",
    "probs": "the true probabilities, if known, as in a simulation",
    "groups": "a group for each row; each group gets its own audit",
    "class_names": "the labels' names, one a line (default: the header of the scores)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE.npz",
        help="a file with the arrays scores, labels, allowed and optionally probs. Several files "
        "with the same labels and masks are compared",
    )
    sources = parser.add_argument_group(
        "separate arrays",
        "FILE is .npy, .npz, .csv or .parquet. KEY names an array in an .npz file, or one or "
        "more columns of a table, separated by commas",
    )
    sources.add_argument(
        "--scores",
        action="append",
        default=[],
        metavar="FILE[:KEY]",
        help="the logits, without the mask. Repeat the flag to compare models",
    )
    for role, meaning in _FLAGS.items():
        sources.add_argument(f"--{role.replace('_', '-')}", metavar="FILE[:KEY]", help=meaning)
    parser.add_argument("--ignore-index", metavar="LABEL", help="leave out rows with this label")
    add_report(parser)
    add_seed(parser, default=0)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    from itvcore._audit.report import report
    from itvcore._cli.readers.files import Reader, Source

    names = options.files or options.scores
    if not names or (options.files and options.scores):
        raise ValueError("give either FILE.npz, or --scores with --labels and --allowed")
    if len(set(names)) < len(names):
        raise ValueError(f"{max(names, key=names.count)} is given twice: name each model once")
    flags = {role: text for role in _FLAGS if (text := getattr(options, role)) is not None}
    sources = {text: Source.parse(text) for text in (*options.scores, *flags.values())}
    check_report(options, *options.files, *(source.path for source in sources.values()))

    # Python's own form of a warning would show a line of this file.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        reader = Reader(sources.values())
        models, arrays = _read_predictions(options.files)
        models |= {text: reader.read(sources[text], "scores") for text in options.scores}
        first = models[names[0]]
        arrays |= {role: reader.read(sources[text], role, first) for role, text in flags.items()}
        result = _audit_or_compare(models, arrays, options)
    if options.out is not None:
        HTML.write(options.out, report(result, [*options.files, *sources]))
    for warning in caught:
        print(f"itvcore: warning: {warning.message}", file=sys.stderr)
    show(result, options)
    return 0


def _read_predictions(paths: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The scores of each file, and the other arrays, which the files must share."""
    from itvcore._cli.readers import npz

    files = {path: npz.read_predictions(path) for path in paths}
    models = {path: arrays.pop("scores") for path, arrays in files.items()}
    if len(paths) < 2:
        return models, files[paths[0]] if paths else {}
    first = files[paths[0]]
    for path, arrays in files.items():
        if "labels" not in arrays:
            raise ValueError(f"{path} has no array 'labels', which a comparison needs")
        for name in ("labels", "allowed"):
            if arrays is not first and not _same(arrays[name], first[name]):
                raise ValueError(
                    f"{paths[0]} and {path} differ in {name!r}: models are compared on the same "
                    "rows, in the same order and under the same masks"
                )
    return models, {name: first[name] for name in ("labels", "allowed")}


def _audit_or_compare(
    models: dict[str, Any], arrays: dict[str, Any], options: argparse.Namespace
) -> "Audit | Comparison":
    from itvcore._audit import audit, compare

    for role in ("allowed",) if "probs" in arrays else ("labels", "allowed"):
        if role not in arrays:
            raise ValueError(f"--{role} FILE[:KEY] is missing: an audit needs it")
    arrays = {"labels": None, **arrays, "ignore_index": options.ignore_index}
    if len(models) == 1:
        return audit(next(iter(models.values())), **arrays, rng=options.seed)
    if "probs" in arrays or "groups" in arrays:
        raise ValueError("--probs and --groups are for one model, not for a comparison")
    return compare(models, **arrays)


def _same(a: Array, b: Array) -> bool:
    """In pieces, as the arrays may be larger than memory."""
    a, b = np.atleast_1d(a.squeeze(), b.squeeze())
    step = 1 << 14
    pieces = (slice(start, start + step) for start in range(0, len(a), step))
    return a.shape == b.shape and all(np.array_equal(a[piece], b[piece]) for piece in pieces)
