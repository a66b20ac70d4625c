"""`difference`: two estimates with one seed, compared instance by instance."""

from dataclasses import dataclass, replace
from typing import Any

from itvcore._montecarlo.parts import FIGURES, Mean
from itvcore._montecarlo.result import Estimate
from itvcore._output.json import jsonable
from itvcore._output.outline import Table, to_text
from itvcore._stored.pickles import Stored, publish

_FIGURES = dict(zip((*FIGURES, "violation_rate"), ("u", "c", "gap", "violation rate"), strict=True))


@dataclass(frozen=True)
class PairedDifference(Stored):
    """One estimate minus another, as `difference` returns it. Printing it gives a table.

    Attributes
    ----------
    unconstrained, constrained, gap, violation_rate : Mean
        The `mean` of each difference, and its paired `stderr`, which has 31 degrees of freedom.
    across_rows : PairedDifference or None
        The same with the errors for other rows and masks like those that you gave, if you gave any.
        They are upper bounds. Use them for any claim about the model.
    judged : PairedDifference or None
        The same for the judges, if both estimates have one.
    """

    unconstrained: Mean
    constrained: Mean
    gap: Mean
    violation_rate: Mean
    across_rows: "PairedDifference | None" = None
    judged: "PairedDifference | None" = None

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to a dict.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        parts = vars(self).items()
        plain = {k: x._asdict() if k in _FIGURES else x and x.to_dict() for k, x in parts}
        return dict(jsonable(plain))

    def _rows(self, prefix: str) -> list[list[str]]:
        errors = [own for own in (self, self.across_rows) if own]
        return [
            [prefix + words, f"{getattr(self, name).mean:.6g}"]
            + [f"{getattr(own, name).stderr:.2g}" for own in errors]
            for name, words in _FIGURES.items()
        ]

    def __str__(self) -> str:
        header = ["first minus second", "mean", "std. error"]
        rows = self._rows("") + (self.judged._rows("the judge's ") if self.judged else [])
        return to_text([Table(header + ["across rows"] * bool(self.across_rows), rows)])


publish("itvcore.results", PairedDifference)


def difference(a: Estimate, b: Estimate) -> PairedDifference:
    """Subtract one estimate from another, with standard errors for paired instances.

    Two runs with one seed share their random numbers, so much of their error cancels. The estimates
    may differ in any setting, and may be cells of sweeps, also resumed, merged or loaded ones. Each
    mean is that of `a` minus that of `b`, so each leaves out its own infinite instances.

    Parameters
    ----------
    a : Estimate
        The result to subtract from.
    b : Estimate
        A result with the same seed and number of instances.

    Returns
    -------
    PairedDifference
        `unconstrained`, `constrained`, `gap` and `violation_rate`, each with a `mean` and a
        `stderr`, and the same in `judged` for the judges.

    Raises
    ------
    ValueError
        If the seeds or the sizes differ, or if a result was stored without the sums that pair it.

    Examples
    --------
    >>> import itvcore as itv
    >>> a, b = itv.sweep(["focal(1)", "focal(2)"], n_samples=10_000, rng=0)
    >>> d = itv.difference(a, b)
    >>> d.gap.mean == a.gap.mean - b.gap.mean, d.gap.stderr < a.gap.stderr / 2
    (True, True)
    """
    for name, e in ("a", a), ("b", b):
        if not isinstance(e, Estimate):
            raise TypeError(f"{name} must be an Estimate, or one cell of a sweep, not {e!r:.60}")
    if a.seed != b.seed:
        raise ValueError(
            f"the estimates have the seeds {a.seed} and {b.seed}, so their instances aren't "
            "paired: compute both with one rng"
        )
    if a.n_samples != b.n_samples:
        raise ValueError(
            f"the estimates have {a.n_samples:,} and {b.n_samples:,} instances, so not all are "
            "paired: finish both with one n_samples, and no target_stderr or stop_after_violations"
        )
    is_same = _have_same_errors(a, b)
    found = a._summary.minus(b._summary, is_same)
    if found is None:
        # Only an estimate that has the sums can be paired with itself.
        name = "b" if a._summary.minus(a._summary, is_same) else "a"
        raise ValueError(
            f"{name} was stored without the sums that pair its instances, and continuing it adds "
            f"none. Compute it again: run its sweep with rng={a.seed} and a new checkpoint, or "
            f"itvcore.estimate(**{name}.settings, n_samples={a.n_samples}, rng={a.seed}) with any "
            "arrays and functions of your own put back"
        )
    own: list[Any] = [Mean(mean, stderr) for mean, stderr, _ in found]
    wide: list[Any] = [Mean(mean, stderr if x is None else x) for mean, stderr, x in found]
    across_rows = PairedDifference(*wide) if a.across_rows or b.across_rows else None
    judged = difference(a.judged, b.judged) if a.judged and b.judged else None
    return replace(PairedDifference(*own), across_rows=across_rows, judged=judged)


def _have_same_errors(a: Estimate, b: Estimate) -> list[bool]:
    """Whether the settings give the same u, and the same c. The core checks that the sums agree."""
    # The text of the user's arrays and functions doesn't identify them.
    if (a.across_rows or a._custom or "instances" in a.settings) and a._summary != b._summary:
        return [False, False]
    differing = {x for x in a.settings | b.settings if a.settings.get(x) != b.settings.get(x)}
    return [differing <= {"judge", "allowed"}, differing <= {"judge"}]
