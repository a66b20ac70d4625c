"""`itvcore audit`."""

import argparse
import re
from typing import Any

import numpy as np

from itvcore._cli.options import add_flags, check_report, show
from itvcore._inputs.arrays import Array
from itvcore._inputs.errors import MismatchError
from itvcore._inputs.frames import Named, loose_name
from itvcore._output.files import HTML

WARNING = "warning"
HELP = "Show what a mask does to a model on a validation set, or compare several models."

_FLAGS = {
    "labels": "the true labels, as numbers or names",
    "allowed": "the masks: true where a label may be predicted",
    "probs": "the true probabilities, if known, as in a simulation",
    "groups": "a group for each row; each group gets its own audit",
    "class_names": "the labels' names, one a line (default: the header of the scores)",
}
_ADVICE = {
    "rows": "To match the rows by a column of ids, pass --match-rows COLUMN, with 'index' for one "
    "that has no name; to match them by position, --match-rows position",
    "columns": "Give the columns the same names, or list the names of the scores' columns, in "
    "their order, in a file for --class-names. If all tables have the classes in one order, pass "
    "--match-columns position",
}
_FLAG_OF = {
    "class_names": "--class-names FILE, or FILE:COLUMN if the file has a header",
    "ignore_index": "--ignore-index",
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
        help="the logits or probabilities, without the mask. Repeat the flag to compare models",
    )
    for role, meaning in _FLAGS.items():
        sources.add_argument(f"--{role.replace('_', '-')}", metavar="FILE[:KEY]", help=meaning)
    sources.add_argument(
        "--match-rows",
        metavar="COLUMN",
        help="the column of ids by which tables are matched, or 'position' (default: the ids "
        "that they share)",
    )
    sources.add_argument(
        "--match-columns",
        choices=("position",),
        help="ignore the headers of all tables but the first scores (default: match by header)",
    )
    parser.add_argument(
        "--scores-are",
        choices=("logits", "probs"),
        help="how to read the scores (default: probs if every row is non-negative and sums to 1)",
    )
    parser.add_argument("--ignore-index", metavar="LABEL", help="leave out rows with this label")
    add_flags(parser, "--seed", default=0, help="the seed of the folds for headroom (default: 0)")
    add_flags(parser, "--out", "--json")


def run(options: argparse.Namespace) -> int:
    from itvcore._audit.one_model import audit
    from itvcore._audit.report import report
    from itvcore._audit.several_models import compare

    names = options.files or options.scores
    if not names or (options.files and options.scores):
        raise ValueError("give either FILE.npz, or --scores with --labels and --allowed")
    if len(set(names)) < len(names):
        raise ValueError(f"{max(names, key=names.count)} is given twice: name each model once")
    flags = {role: text for role in _FLAGS if (text := getattr(options, role)) is not None}
    models, arrays = _read(options, flags)
    arrays |= {"ignore_index": options.ignore_index, "scores_are": options.scores_are}
    try:
        result = (
            compare(models, **arrays)
            if names[1:]
            else audit(models[names[0]], **{"labels": None, **arrays}, rng=options.seed)
        )
    except MismatchError as error:
        # Advice without code holds for files too.
        advice = _ADVICE[error.axis] if "()" in error.advice else error.advice
        raise ValueError(f"{error.cause}. {advice}") from None
    except ValueError as error:
        message = re.sub(r'scores_are="(\w+)"( \(--[^)]*\))?', r"--scores-are \1", str(error))
        hints = [text for argument, text in _FLAG_OF.items() if argument in message]
        raise ValueError(". The flag is ".join([message, *hints])) from None
    if options.out is not None:
        HTML.write(options.out, report(result, [*dict.fromkeys([*names, *flags.values()])]))
    show(result, options)
    return 0


def _read(
    options: argparse.Namespace, flags: dict[str, str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each model's scores, and the other arrays by their roles."""
    from itvcore._cli.readers.binary_files import array_names
    from itvcore._cli.readers.files import Source, opened, read

    models = {path: Source("scores", path, "scores") for path in options.files}
    models |= {text: Source.parse("scores", text) for text in options.scores}
    others = [Source.parse(role, text) for role, text in flags.items()]
    paths = [source.path for source in (*models.values(), *others)]
    check_report(options, *paths)
    is_comparison = len(models) > 1
    with opened(paths) as files:
        for path in options.files:
            stored = set(map(loose_name, array_names(files[path], path)))
            needed = ["labels", "allowed"]
            if "probs" in stored and not is_comparison:
                needed = [role for role in needed if role in {"allowed", *stored}] + ["probs"]
            others += [Source(role, path, role) for role in needed if role not in flags]
        roles = {source.role for source in others}
        if is_comparison and roles & {"probs", "groups"}:
            raise ValueError("--probs and --groups are for one model, not for a comparison")
        for role in ("allowed",) if "probs" in roles else ("labels", "allowed"):
            if role not in roles:
                raise ValueError(f"--{role} FILE[:KEY] is missing: an audit needs it")
        sources = [*models.values(), *others]
        found = dict(zip(sources, read(sources, files, options.match_rows), strict=True))
    for source in sources[1:] if options.match_columns else ():
        if isinstance(table := found[source], Named):
            found[source] = Named(table.values, table.rows)
    arrays: dict[str, Any] = {}
    for source in others:
        first = arrays.setdefault(source.role, found[source])
        if first is not found[source] and not _same(first, found[source]):
            raise ValueError(
                f"{paths[0]} and {source.path} differ in {source.role!r}: models are compared on "
                "the same rows, in the same order and under the same masks"
            )
    return {name: found[source] for name, source in models.items()}, arrays


def _same(a: Array, b: Array) -> bool:
    """In pieces, as the arrays may be larger than memory."""
    a, b = np.atleast_1d(a.squeeze(), b.squeeze())
    step = 1 << 14
    pieces = (slice(start, start + step) for start in range(0, len(a), step))
    return a.shape == b.shape and all(np.array_equal(a[piece], b[piece]) for piece in pieces)
