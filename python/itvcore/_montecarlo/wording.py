"""The summary of an estimate, in words and tables."""

import math
from collections.abc import Iterator

from itvcore._losses.info import FINITE_FILL, NO_THEORY, theory_in_words
from itvcore._montecarlo.evidence import PROVEN, RARE_HINT, UNOBSERVED, evidence_of, theory_of
from itvcore._montecarlo.figures import Figures
from itvcore._montecarlo.parts import FIGURES
from itvcore._output.outline import Part, Table, facts
from itvcore._output.tables import percent, shorten

_NAMES = "relative error without the mask (u)", "relative error with the mask (c)", "gap (c - u)"
_JUDGES_NAMES = "the judge's u", "the judge's c", "the judge's gap"
_DOUBTS = {
    "too_few": "With fewer than 30 finite instances, no standard error can be trusted.",
    "heavy_tail": "A few instances dominate {}, and a longer run would find larger ones. So the "
    "standard error is infinite, and the mean may be far off: use the rate and the quantiles.",
    "rare_values": "There is little or no variation in {} beyond a few instances, so the standard "
    "error allows for three more that the run may have missed.",
}


def outline(e: Figures) -> Iterator[Part]:
    if e.stale:
        yield f"This result is stale, so compute it again. {e.stale}"
    shown = {**e.settings, "n_samples": f"{e.n_samples:,}", "seed": e.seed}
    yield facts({key: shorten(str(value), 80) for key, value in shown.items()})
    rows = [*_means(e, _NAMES), *(_means(e.judged, _JUDGES_NAMES) if e.judged else ())]
    yield Table(["", "mean", "std. error", *["across rows"] * bool(e.across_rows)], rows)
    yield facts(dict(_counts(e)))
    yield from _verdicts(e)
    yield from _caveats(e)


def _means(e: Figures, names: tuple[str, ...]) -> Iterator[list[str]]:
    for figure, name, is_exact in zip(FIGURES, names, e._summary.row_decides, strict=True):
        mean, stderr = getattr(e, figure)
        row = [name, f"{mean:.6g}", f"{stderr:.2g}"]
        if across := e.across_rows:
            row.append("at most " * (not is_exact) + f"{getattr(across, figure).stderr:.2g}")
        yield row


def _rate(e: Figures, interval: tuple[float, float]) -> str:
    low, high = map(percent, interval)
    if not e.n_violations:
        return f"none seen: the rate is below {high} at 95%"
    return f"{percent(e.violation_rate)}, 95% interval {low} to {high}"


def _counts(e: Figures) -> Iterator[tuple[str, str]]:
    is_proven = evidence_of(e) == PROVEN
    rate = "proven: none is possible" if is_proven else _rate(e, e.violation_interval())
    yield "violations", f"{e.n_violations:,} ({rate})"
    if e.across_rows and not is_proven:
        yield "violations across rows", _rate(e, e.across_rows.violation_interval)
    yield "largest gap", f"{e.max_gap:.6g} (instance {e.worst.index})"
    if quantiles := e._quantiles():
        points = (f"{100 * float(level):g}%: {gap:.3g}" for level, gap in quantiles.items())
        yield "quantiles of the gap", ", ".join(points)
    if judged := e.judged:
        yield "the judge's violations", dict(_counts(judged))["violations"]
    if e.n_infinite:
        yield "infinite", f"{e.n_infinite:,} instances, left out of the means"
    for name, own in ("raised", e), ("raised for the judge", judged):
        if own and own.n_raised:
            yield name, f"{own.n_raised:,} instances had their scores raised above the fill"
    if e.stopped_early:
        yield "stopped early", f"on reaching {e._stopped_by}"
    if e.numerical:
        yield "numerical", f"best risks by optimisation, to about {e.tolerance:g}"


def _verdicts(e: Figures) -> Iterator[str]:
    rise = (
        f"the mask raised the relative error in {100 * e.violation_rate:.3g}% of the instances, "
        f"by up to {e.max_gap:.3g}."
    )
    if evidence_of(e) == UNOBSERVED:
        none = "No violation was found, which holds for these samplers only and is no proof."
        yield f"{none} {RARE_HINT}" if theory_of(e) else none
    elif e.n_violations and math.isfinite(float(e.settings["fill"])):
        yield f"With this fill, {rise} {FINITE_FILL}"
    elif e.n_violations:
        yield f"This loss does not survive masking: {rise}"
    if info := theory_of(e):
        is_unseen = info.preserves is False and not e.n_violations
        hint = " find_counterexample (itvcore check) shows a violation."
        yield theory_in_words(info) + hint * is_unseen
    else:
        yield NO_THEORY


def _caveats(e: Figures) -> Iterator[str]:
    doubts = e._summary.doubts + (e.judged._summary.doubts if e.judged else [])
    named = list(zip(("u", "c", "the gap", *_JUDGES_NAMES), doubts, strict=False))
    for doubt, text in _DOUBTS.items():
        if names := [name for name, own in named if own == doubt]:
            yield text.format(" and ".join(filter(None, [", ".join(names[:-1]), names[-1]])))
    if across := e.across_rows:
        counts = {"rows": across.n_rows, "masks": across.n_masks}
        given = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
        yield (
            f"The standard errors are about these {given} only. For a claim about others like "
            "them, as about the model, use the errors across rows, which need at least 30."
        )
