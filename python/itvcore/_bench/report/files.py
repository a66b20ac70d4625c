"""The report for the terminal, as one HTML page, and as Markdown."""

import importlib.util
import itertools
from pathlib import Path

from itvcore._bench.case import Record
from itvcore._bench.report import charts, tables
from itvcore._bench.report.tables import Table
from itvcore._output.files import HTML, FileKind, write_atomically
from itvcore._output.html import Page
from itvcore._output.json import dumps
from itvcore._output.plotting import to_svg
from itvcore._output.tables import format_table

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
    "tables.md": FileKind("benchmark table", "md", rb"### [^\n]*\n\n\| "),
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


def write(report: Record, folder: Path) -> None:
    write_atomically(folder / "report.json", dumps(report))
    write_atomically(folder / "tables.md", as_markdown(report))
    as_page(report).write(folder / "report.html")
    if _can_plot() and (chart := charts.headline(report)):
        write_atomically(folder / "headline.svg", to_svg(chart).decode())
    else:  # An earlier run's chart would pass for this one's.
        (folder / "headline.svg").unlink(missing_ok=True)


def as_text(report: Record, *, details: bool) -> str:
    shown = [tables.details(case) for case in report["cases"] if details] + tables.overview(report)
    parts = [
        f"{table.title}\n{format_table([table.header, *table.rows], n_left=table.n_left)}"
        for table in shown
        if table.rows
    ]
    return "\n\n".join([*parts, tables.summary(report)])


def as_markdown(report: Record) -> str:
    def lines(table: Table) -> str:
        rule = ["---" if i < table.n_left else "---:" for i in range(len(table.header))]
        rows = ([c.replace("|", "\\|") for c in row] for row in (table.header, rule, *table.rows))
        return f"### {table.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)

    return "\n".join(map(lines, tables.overview(report)))


def as_page(report: Record) -> Page:
    page = Page("itvcore benchmarks")
    page.paragraph(tables.summary(report))
    if not _can_plot():
        page.paragraph("There are no charts, as matplotlib is not installed.")
    elif chart := charts.headline(report):
        page.figure(chart, "Speed as a multiple of tuned numpy's. Longer is faster.")
    for table in tables.overview(report):
        page.heading(table.title)
        page.table(table.header, table.rows, n_left=table.n_left)
    page.heading("Method")
    page.paragraph(METHOD)
    for area, cases in itertools.groupby(report["cases"], key=lambda case: case["area"]):
        page.heading(area)
        for case in cases:
            page.heading(case["name"], level=3)
            page.paragraph(case["work"])
            table = tables.details(case)
            if _can_plot() and len(table.rows) > 1 and not report["quick"]:
                caption = f"Median time per {case['unit']}, with a line from fastest to slowest."
                page.figure(charts.bars(case), caption)
            page.table(table.header, table.rows)
    return page


def _can_plot() -> bool:
    return importlib.util.find_spec("matplotlib") is not None
