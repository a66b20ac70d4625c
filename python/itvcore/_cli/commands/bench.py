"""`itvcore bench`."""

import argparse
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

HELP = (
    "Time itvcore against plain numpy, tuned numpy and the installed peers, and write a report. "
    "The exit status is 1 if one of them fails or gives another answer."
)
# Peers that compile are set up only for so many seconds, which keeps a run within five minutes.
_COMPILE_UNTIL = 120.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    pattern: dict[str, Any] = {"type": _pattern, "default": "", "metavar": "REGEX"}
    add("--quick", action="store_true", help="a rough run: small cases, each timed once")
    add("--only", **pattern, help="run only the cases whose names match")
    add("--contenders", **pattern, help="run only these contenders, as in 'itvcore$|numpy'")
    add("--list", action="store_true", help="print the names of the cases")
    add(
        "--against",
        type=_release,
        metavar="DIRECTORY",
        help="also time the release that `pip install --no-deps --target DIRECTORY` put there",
    )
    add("--from", dest="saved", type=Path, metavar="JSON", help="report on a saved run instead")
    add(
        "--out",
        type=Path,
        default=Path("benchmark-report"),
        metavar="DIRECTORY",
        help="for report.html, report.json, tables.md and headline.svg (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    from itvcore._bench import cases, measure

    def measure_in_time(options: argparse.Namespace) -> dict[str, Any]:
        chosen = options.quick, options.only, options.contenders, options.against
        return measure.run(cases.MODULES, *chosen, 0 if options.quick else _COMPILE_UNTIL)

    return report_on(cases.MODULES, measure_in_time, options)


def report_on(
    modules: Sequence[str],
    measure: Callable[[argparse.Namespace], dict[str, Any]],
    options: argparse.Namespace,
) -> int:
    from itvcore._bench.case import load
    from itvcore._bench.report import files, tables

    names = [name for module in modules for name in load(module, options.quick)]
    names = [name for name in names if re.search(options.only, name)]
    if options.list:
        print("\n".join(names))
        return 0
    if not (names or options.saved):
        raise ValueError(f"no case matches {options.only!r}; --list shows their names")
    saved = options.saved and _read(options.saved)
    files.prepare(options.out)
    report = saved or measure(options)
    files.write(report, options.out, options.saved)
    print(files.as_text(report, details=bool(options.only)))
    print(f"The report is {options.out / 'report.html'}")
    return 1 if tables.failures(report) else 0


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def _release(text: str) -> str:
    if not Path(text, "itvcore", "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text!r} holds no installed package itvcore")
    return str(Path(text).resolve())


def _read(path: Path) -> dict[str, Any]:
    from itvcore._bench.measure import FORMAT

    try:
        report = json.loads(path.read_bytes())
    except ValueError:
        report = None
    if not isinstance(report, dict) or report.get("format") != FORMAT or "cases" not in report:
        raise ValueError(f"{path} is not the report.json of a run in format {FORMAT}")
    return report
