"""The HTML report of an audit or a comparison."""

from collections.abc import Sequence

from itvcore._audit import plots, wording
from itvcore._audit.results import Audit, Comparison
from itvcore._core import VERSION
from itvcore._output.html import Page
from itvcore._output.outline import Heading

_LISTED_ROWS = 1000


def report(result: Audit | Comparison, files: Sequence[str]) -> Page:
    facts: dict[str, object] = {"input": ", ".join(files), "itvcore": VERSION}
    if isinstance(result, Audit):
        page, parts = Page("Audit of a model under its mask"), list(wording.describe_audit(result))
        figure = plots.plot_audit(result, shown=False)
        facts["seed"] = result.seed
    else:
        page, parts = Page("Models under a mask"), list(wording.describe_comparison(result))
        figure = plots.plot_comparison(result, shown=False)
    n_introduction = next(
        (i for i, part in enumerate(parts) if isinstance(part, Heading)), len(parts)
    )
    page.add(parts[:n_introduction])
    page.figure(figure, "Before masking and after it. The lines are 95% intervals.")
    page.add(parts[n_introduction:])
    if isinstance(result, Audit) and result.n_label_forbidden:
        _add_row_numbers(page, result)
    page.heading("Source")
    page.facts(facts)
    return page


def _add_row_numbers(page: Page, audit: Audit) -> None:
    page.heading("Rows to look at, counted from 0")
    for title, count, rows in (
        ("Broken by the mask", audit.n_broken, audit.broken_rows),
        ("True label forbidden", audit.n_label_forbidden, audit.label_forbidden_rows),
    ):
        if count and rows is not None:
            extent = f"the first {_LISTED_ROWS:,} of " * (count > _LISTED_ROWS)
            with page.folded(f"{title}: {extent}{count:,}"):
                page.paragraph(", ".join(map(str, rows[:_LISTED_ROWS].tolist())))
