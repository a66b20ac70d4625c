"""A learning curve's summary and page, which lead with the answer."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from itvcore._curve.cells import METHODS, SETTINGS, CurveCell, TrialMean, winner_by
from itvcore._curve.measures import Measure, group_by, varying
from itvcore._curve.plot import plot
from itvcore._engine.results import Results, status
from itvcore._output.outline import Beside, Bullets, Figure, Heading, Marked, Part, Table, facts

TITLE = "Mask at inference, or retrain with the mask?"
_MAX_ANSWERS = 8
_ANSWERS = {
    "training": "Retrain with the mask.",
    "inference": "Mask at inference, and don't retrain.",
    None: "No clear answer on whether to retrain.",
}
_CAPTION = "Both students are tested under the mask. The bars are 95% intervals."


def outline(results: Results, cells: Sequence[CurveCell]) -> Iterator[Part]:
    if not cells:
        yield from ("No cell has results yet.", *status(results, "learning curve"))
        return
    curves = group_by(cells, varying(cells, ("loss", "task", "l2", "judge")))
    yield _tally(cells) if len(curves) > 1 else _answer(*curves.values())
    yield from (*status(results, "learning curve"), *_doubts(cells))
    names = (*SETTINGS, "n_trials")
    differing = varying(cells, names)
    for position, measure in enumerate(_measures(cells)):
        yield f"The {measure.name(cells)} (lower is better):"
        figure = Figure(partial(plot, cells, measure.field, None), _CAPTION)
        yield Beside([_table(cells, measure, differing), figure])
        if position == 0 and 1 < len(curves) <= _MAX_ANSWERS:
            yield Bullets([f"{name}: {_answer(curve)}" for name, curve in curves.items()])
    yield Heading("Settings")
    shared = {name: getattr(cells[0], name) for name in names if name not in differing}
    yield facts(shared | {"seed": results.seed})
    yield "Both students are linear, and the difference is inference less training."
    for task in dict.fromkeys(result.cell.settings["task"] for result in results.cells):
        if n_rows := task.parameters.get("n_rows"):
            yield (
                f"The intervals allow for the data set's size of {n_rows:,} rows, which they take "
                "to be independent. More trials don't remove that part of the error."
            )
        if n_forbidden := task.parameters.get("n_forbidden"):
            yield (
                f"The label is forbidden in {n_forbidden:,} of those rows. Training with the mask "
                "skips them, and a mean leaves them out if their loss is infinite."
            )


def _tally(cells: Sequence[CurveCell]) -> str:
    wins = Counter(cell.winner for cell in cells)
    return (
        f"Retraining with the mask wins in {wins['training']:,} of {len(cells):,} cells, masking "
        f"at inference in {wins['inference']:,}, and there is no clear winner in {wins[None]:,}. "
        "Where the two are equal, up to one cell in 20 shows a winner by chance."
    )


def _answer(curve: Sequence[CurveCell]) -> str:
    """At the most training rows."""
    last = curve[-1]
    by_loss = winner_by(last.difference.error)
    answer, link = _ANSWERS[last.winner], ", and "
    if by_loss and not last.winner:
        answer, link = f"Going by the loss alone, {_ANSWERS[by_loss].lower()}", ", but "
    elif by_loss and by_loss != last.winner:
        answer, link = "Whether to retrain depends on what matters to you.", ", but "
    effects = link.join(_effect(last, measure) for measure in _measures([last]))
    others = [x for x in curve if x.winner not in (None, last.winner)]
    return f"{answer} With {last.n_train:,} training rows, retraining {effects}." + "".join(
        f" With {x.n_train:,} rows it {_effect(x, Measure.of([x]))}." for x in others[-1:]
    )


def _measures(cells: Sequence[CurveCell]) -> dict[Measure, None]:
    """The one that decides, and the loss."""
    return dict.fromkeys([Measure.of(cells), Measure.of(cells, "error")])


def _effect(cell: CurveCell, measure: Measure) -> str:
    """What retraining does to a measure, with a direction only if the interval has one."""
    gain = measure.read(cell, "difference")
    subject = cell.judge if measure.field == "judged" else cell.loss
    what, unit = ("accuracy", " points") if measure.is_accuracy else (f"the loss {subject}", "")
    if not math.isfinite(gain.high):
        return f"has an unknown effect on {what}"
    # The change is a rise in accuracy, or in a loss.
    sign = 1 if measure.is_accuracy else -1
    verb = "changes" if not winner_by(gain) else "raises" if sign * gain.mean > 0 else "lowers"
    sign *= -1 if verb == "lowers" else 1
    mean, *ends = (_rounded(sign * x + 0.0, gain) for x in (gain.mean, gain.low, gain.high))
    return f"{verb} {what} by {mean}{unit} (95% interval {' to '.join(ends[::sign])})"


def _doubts(cells: Sequence[CurveCell]) -> Iterator[str]:
    if n_unconverged := sum(cell.n_unconverged for cell in cells):
        yield (
            f"{n_unconverged:,} of {2 * sum(cell.n_trials for cell in cells):,} fits did not "
            "converge, and count as they ended. A larger l2 usually helps."
        )
    if any(x and not math.isfinite(x.high) for cell in cells for x in cell.difference):
        yield (
            "Some intervals have no ends: there are under 10 trials or too few rows, or a few huge "
            "or infinite test losses dominate, which a larger l2 may prevent."
        )


def _table(cells: Sequence[CurveCell], measure: Measure, settings: Sequence[str]) -> Table:
    failures = ["n_unconverged"] * any(cell.n_unconverged for cell in cells)
    names, rows = [*settings, *failures], []
    for cell in cells:
        gain = measure.read(cell, "difference")
        means = [_rounded(measure.read(cell, method).mean, gain) for method in METHODS]
        interval = f"{_rounded(gain.low, gain)} to {_rounded(gain.high, gain)}"
        winner = Marked(winner_by(gain) or "unclear", "" if winner_by(gain) else "open")
        rows.append([*(getattr(cell, name) for name in names), *means, interval, winner])
    n_left = len({"loss", "task"}.intersection(names))
    return Table([*names, *METHODS, "95% interval", "better"], rows, n_left)


def _rounded(value: float, figure: TrialMean) -> str:
    """To two digits of the interval's margin, but never so that an end looks like 0."""
    margin = figure.high - figure.mean
    if not (1e-7 < margin < 1e5 and abs(value) < 1e7):
        return f"{value:.3g}"
    text = f"{value:z.{max(0, 1 - math.floor(math.log10(margin)))}f}"
    return text if float(text) or abs(value) < 1e-9 * margin else f"{value:.1g}"
