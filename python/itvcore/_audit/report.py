"""The HTML report of an audit or a comparison."""

from collections.abc import Iterator, Sequence
from functools import partial

from itvcore._audit import plots, wording
from itvcore._audit.results import Audit, Comparison
from itvcore._core import VERSION
from itvcore._output.html import to_html
from itvcore._output.outline import Beside, Figure, Folded, Heading, Part, Table, facts

_LISTED_ROWS = 1000


def report(result: Audit | Comparison, files: Sequence[str]) -> str:
    source: dict[str, object] = {"input": ", ".join(files), "itvcore": VERSION}
    if isinstance(result, Audit):
        title, draw = "Audit of a model under its mask", partial(plots.plot_audit, result)
        parts = [*wording.describe_audit(result), *_row_numbers(result)]
        source["seed"] = result.seed
    else:
        title, draw = "Models under a mask", partial(plots.plot_comparison, result)
        parts = list(wording.describe_comparison(result))
    parts += [Heading("Source"), facts(source)]
    caption = "Before masking and after it. The lines are 95% intervals."
    figure = Figure(partial(draw, shown=False), caption)
    first = next(i for i, part in enumerate(parts) if isinstance(part, Table))
    # An audit's figure is as wide as the page, and a comparison's grows with its table.
    parts[first : first + 1] = (
        [figure, parts[first]] if isinstance(result, Audit) else [Beside([parts[first], figure])]
    )
    return to_html(title, parts)


def _row_numbers(audit: Audit) -> Iterator[Part]:
    forbidden = (
        "Sequences whose true tags are invalid" if audit.n_sequences else "True label forbidden"
    )
    if audit.n_broken or audit.n_label_forbidden:
        yield Heading("Rows to look at, counted from 0")
    for title, count, rows in (
        ("Broken by the mask", audit.n_broken, audit.broken_rows),
        (forbidden, audit.n_label_forbidden, audit.label_forbidden_rows),
    ):
        if count and rows is not None:
            extent = f"the first {_LISTED_ROWS:,} of " * (count > _LISTED_ROWS)
            numbers = ", ".join(map(str, rows[:_LISTED_ROWS].tolist()))
            yield Folded(f"{title}: {extent}{count:,}", [numbers])
