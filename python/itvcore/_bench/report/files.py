"""The report for the terminal, as one HTML page, and as Markdown."""

import importlib.util
import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from itvcore._bench.case import Record
from itvcore._bench.report import charts, tables
from itvcore._output.files import HTML, FileKind, same_file, write_atomically
from itvcore._output.html import to_html
from itvcore._output.json import dumps
from itvcore._output.outline import Figure, Heading, Part, Table, to_text
from itvcore._output.plotting import to_svg

METHOD = (
    "Every contender is set up and called once, which compiles it, and its answer is compared with "
    "itvcore's. Then a case's contenders are timed in turn, round after round, on the same two "
    "CPUs; each peer has its own process, and the next timing waits until its threads have stopped "
    "spinning. Figures are medians per item, as slow contenders get less work. numpy runs on one "
    "thread, and the others on two unless their names say otherwise. A floor moves the same bytes "
    "with no arithmetic."
)


_KINDS = {
    "report.json": FileKind("benchmark run", "json", rb'\{\s*"format": \d+,\s*"date"'),
    "report.html": HTML,
    "tables.md": FileKind("benchmark table", "md", rb"\*\*The machine was busy|### [^\n]*\n\n\| "),
    "headline.svg": FileKind("benchmark chart", "svg", rb"<\?xml(?!.*<metadata)"),
}


def prepare(folder: Path) -> None:
    """Makes the folder, and raises if `write` would replace anything but an earlier run."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, kind in _KINDS.items():
        if (folder / name).exists() and not (folder / "report.json").exists():
            raise ValueError(
                f"--out would overwrite {folder / name}, which is not from a benchmark run, as "
                "no report.json is beside it: give another folder"
            )
        kind.check(folder / name, flag="--out")


def write(report: Record, folder: Path, source: Path | None) -> None:
    """`source` is the file that the report was read from, which stays as it is."""
    if not (source and same_file(source, folder / "report.json")):
        write_atomically(folder / "report.json", dumps(report))
    markdown = "\n".join(itertools.starmap(_as_markdown, tables.overview(report).items()))
    if notice := tables.busy_notice(report):
        markdown = f"**{notice}**\n\n{markdown}"
    write_atomically(folder / "tables.md", markdown)
    write_atomically(folder / "report.html", to_html("itvcore benchmarks", _page(report)))
    if _can_plot() and (chart := charts.headline(report)):
        write_atomically(folder / "headline.svg", to_svg(chart).decode())
    else:  # An earlier run's chart would pass for this one's.
        (folder / "headline.svg").unlink(missing_ok=True)


def as_text(report: Record, *, details: bool) -> str:
    cases = {case["name"]: tables.details(case) for case in report["cases"] if details}
    parts = _titled(cases | tables.overview(report))
    return to_text([tables.busy_notice(report), *parts, tables.summary(report)])


def _titled(shown: dict[str, Table]) -> Iterator[Part]:
    for title, table in shown.items():
        yield from (Heading(title, in_text=True), table) if table.rows else ()


def _as_markdown(title: str, table: Table) -> str:
    rule = ["---" if i < table.n_left else "---:" for i in range(len(table.header))]
    rows = ([str(c).replace("|", "\\|") for c in row] for row in (table.header, rule, *table.rows))
    return f"### {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _page(report: Record) -> Iterator[Part]:
    yield from filter(None, (tables.busy_notice(report), tables.summary(report)))
    if not _can_plot():
        yield "There are no charts, as matplotlib is not installed."
    elif chart := charts.headline(report):
        yield Figure(lambda: chart, "Speed as a multiple of tuned numpy's. Longer is faster.")
    yield from (*_titled(tables.overview(report)), Heading("Method"), METHOD)
    for area, cases in itertools.groupby(report["cases"], key=lambda case: case["area"]):
        yield Heading(area)
        for case in cases:
            yield from (Heading(case["name"], level=3), case["work"])
            table = tables.details(case)
            if _can_plot() and len(table.rows) > 1 and not report["quick"]:
                caption = f"Median time per {case['unit']}, with a line from fastest to slowest."
                yield Figure(partial(charts.bars, case), caption)
            yield table


def _can_plot() -> bool:
    return importlib.util.find_spec("matplotlib") is not None
