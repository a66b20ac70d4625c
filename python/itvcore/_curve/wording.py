"""A learning curve's summary and page, which lead with the answer."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from itvcore._curve.cells import METHODS, SETTINGS, CurveCell, TrialMean, winner_by
from itvcore._curve.measures import Measure, group_by, varying
from itvcore._curve.plot import plot
from itvcore._engine.results import Results, status
from itvcore._output.outline import Beside, Bullets, Figure, Heading, Marked, Part, Table, facts

TITLE = "Mask at inference, or retrain with the mask?"
_MAX_ANSWERS = 8
_ADVICE = {
    "training": "retrain with the mask",
    "inference": "mask at inference, and don't retrain",
    None: "whether to retrain depends on what matters to you",
}
_CAPTION = "Both students are tested under the mask. The bars are 95% intervals."


def outline(results: Results, cells: Sequence[CurveCell]) -> Iterator[Part]:
    if not cells:
        yield from ("No cell has results yet.", *status(results, "learning curve"))
        return
    curves = group_by(cells, varying(cells, ("loss", "task", "l2", "judge")))
    tasks = {x.text: x.parameters for x in (y.cell.settings["task"] for y in results.cells)}
    ends = [curve[-1] for curve in curves.values()]
    answers = {name: _answer(curve, tasks[curve[0].task]) for name, curve in curves.items()}
    yield _tally(ends) if len(curves) > 1 else answers[""]
    yield from (*status(results, "learning curve"), *_doubts(cells, tasks))
    names = (*SETTINGS, "n_trials")
    differing = varying(cells, names)
    for position, measure in enumerate(_measures(cells)):
        yield f"The {measure.name(cells)} (lower is better):"
        figure = Figure(partial(plot, cells, measure.field, None), _CAPTION)
        yield Beside([_table(cells, measure, differing), figure])
        if position == 0 and 1 < len(curves) <= _MAX_ANSWERS:
            yield Bullets([f"{name}: {answer}" for name, answer in answers.items()])
    yield Heading("Settings")
    shared = {name: getattr(cells[0], name) for name in names if name not in differing}
    yield facts(shared | {"seed": results.seed})
    yield "Both students are linear, and the difference is inference less training."
    for task in tasks.values():
        if n_rows := task.get("n_rows"):
            yield (
                f"The intervals allow for the data set's size of {n_rows:,} rows, which they take "
                "to be independent. More trials don't remove that part of the error."
            )
        if n_forbidden := task.get("n_forbidden"):
            yield (
                f"The label is forbidden in {n_forbidden:,} of those rows. Training with the mask "
                "skips them, and a mean leaves them out if their loss is infinite."
            )


def _tally(ends: Sequence[CurveCell]) -> str:
    """Of each curve's cell with the most training rows."""
    verdicts, wins = set(map(_verdict, ends)), Counter(cell.winner for cell in ends)
    lead = f"{verdicts.pop()} " if len(verdicts) == 1 else ""
    return (
        f"{lead}At the most training rows, retraining with the mask wins in {wins['training']:,} "
        f"of {len(ends):,} settings, masking at inference in {wins['inference']:,}, and there is "
        f"no clear winner in {wins[None]:,}. Where the two are equal, up to one cell in 20 shows a "
        "winner by chance."
    )


def _answer(curve: Sequence[CurveCell], task: Mapping[str, Any]) -> str:
    """At the most training rows."""
    last = curve[-1]
    loss, _, judged = last.difference
    link = ", and " if winner_by(loss) in (None, winner_by(judged or loss)) else ", but "
    effects = link.join(_effect(last, measure) for measure in _measures([last]))
    text = f"{_verdict(last)} With {last.n_train:,} training rows, retraining {effects}."
    for other in [x for x in curve if x.winner not in (None, last.winner)][-1:]:
        text += f" With {other.n_train:,} rows it {_effect(other, Measure.of([other]))}."
    if 2 * last.n_train < task.get("n_rows", 0):
        text += f" Training on more of the {task['n_rows']:,} rows may change the answer."
    return text


def _verdict(cell: CurveCell) -> str:
    loss, judged = cell.difference.error, cell.difference.judged or cell.difference.error
    winners = {winner_by(judged), winner_by(loss)} - {None}
    if loss == (0, 0, 0, 0):
        return "Retraining with the mask made no difference in any trial."
    if not cell._has_sound_fits:
        return "No reliable answer on whether to retrain."
    # The loss may break a tie, but not against a judge that leans the other way.
    leans_away = judged.mean * loss.mean < 0 and abs(judged.mean) > judged.stderr
    if not winners or (leans_away and not winner_by(judged)):
        return "No clear answer on whether to retrain."
    clauses = ["if they are separate cases"] * cell.repeats_rows
    clauses += ["going by the loss alone"] * (not winner_by(judged))
    advice = ", ".join([*clauses, _ADVICE[winners.pop() if len(winners) == 1 else None]])
    return "No reliable answer, as rows repeat. " * cell.repeats_rows + f"{advice.capitalize()}."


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


def _doubts(cells: Sequence[CurveCell], tasks: Mapping[str, Any]) -> Iterator[str]:
    if any(cell.badly_scaled for cell in cells):
        yield (
            "A feature varies so little, or so far from 0, that the penalty all but removes it, "
            "which can reverse the answer. Standardise the features."
        )
    for task in {cell.task: tasks[cell.task] for cell in cells if cell.repeats_rows}.values():
        yield (
            f"{task['n_repeated']:,} of the {task['n_rows']:,} rows repeat another exactly. That "
            "is fine if they are separate cases. If they are copies, as from oversampling, keep "
            "one of each: copies show the students their test rows, and shorten the intervals."
        )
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
        better = cell._winner_by(gain)
        doubt = "unclear" if cell._is_reliable else "unreliable"
        winner = Marked(better or doubt, "" if better else "open")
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
