"""The figures of an estimate, which its summary and its plots read."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Self

from itvcore._core.montecarlo import Summary
from itvcore._montecarlo.parts import FIGURES, AcrossRows, Gap, Histogram, Instance, Mean, Transfer
from itvcore._montecarlo.run_settings import Settings
from itvcore._montecarlo.samplers import SAMPLERS
from itvcore._output.intervals import normal_quantile
from itvcore._output.json import jsonable

_QUANTILES = {"gap_q50": 0.5, "gap_q99": 0.99, "gap_q999": 0.999}
_PLAIN = "n_infinite", "n_raised", "dominated", "n_violations", "violation_rate", "max_gap"
_FOR_ONE_LOSS = tuple(kind.__name__ for kind in SAMPLERS["scores"] if kind.needs_loss)


class Figures:
    """The attributes and exports of an `Estimate`."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        seed: int,
        summary: Summary,
        *,
        numerics_version: int,
        stopped_by: str | None = None,
        stale: str | None = None,
        source: Settings | None = None,
        custom: Collection[str] = (),
    ) -> None:
        """`custom` says which of "loss" and "judge" are a `CustomLoss`, whose name says nothing."""
        self._settings, self._seed, self._summary = dict(settings), seed, summary
        self._numerics_version, self._stopped_by = numerics_version, stopped_by
        self._stale, self._custom = stale or "", list(custom)
        # For `plot`: arrays and code can't be rebuilt from the settings' text.
        self._source = source

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the run, by name, with the loss and the samplers as text."""
        return dict(self._settings)

    @property
    def seed(self) -> int:
        """The seed. Pass it as `rng` to repeat the run."""
        return self._seed

    @property
    def n_samples(self) -> int:
        """The number of instances."""
        return self._summary.n_samples

    @property
    def stopped_early(self) -> bool:
        """Whether `target_stderr` or `stop_after_violations` ended the run before `n_samples`."""
        return self._stopped_by is not None

    @property
    def stale(self) -> str:
        """Why this stored result must be computed again, or an empty string if it holds."""
        return self._stale

    @property
    def n_raised(self) -> int:
        """The number of drawn instances whose scores were raised above a finite fill.

        A score below `fill + 1` is raised to that, which changes u. If the loss ignores a common
        shift, the whole row moves up instead, and doesn't count.
        """
        return self._summary.n_raised

    @property
    def dominated(self) -> bool:
        """Whether a few huge values dominate a mean, so that its standard error is infinite."""
        return "heavy_tail" in self._summary.doubts

    @property
    def n_infinite(self) -> int:
        """The number of instances whose u or c is infinite. The means leave them out.

        An instance whose allowed scores are all -inf has no prediction, and counts here too.
        """
        return self._summary.n_infinite

    @property
    def unconstrained(self) -> Mean:
        """The `mean` and `stderr` of u, the relative error without the mask."""
        return Mean(*self._summary.mean(0))

    @property
    def constrained(self) -> Mean:
        """The `mean` and `stderr` of c, the relative error with the mask."""
        return Mean(*self._summary.mean(1))

    @property
    def gap(self) -> Gap:
        """The `mean`, `stderr` and `quantile(q)` of the gap, c - u."""
        summary, gap = self._summary, Gap(*self._summary.mean(2))
        gap._gap_counts, gap._largest, gap._unit = summary.gap_counts, summary.max_gap, summary.unit
        return gap

    @property
    def across_rows(self) -> AcrossRows | None:
        """The errors for other rows and masks like those that you gave, or None if you gave none.

        It has `unconstrained`, `constrained`, `gap` and the 95% `violation_interval`. Use them for
        any claim about the model, as the estimate's own errors are about your rows alone.
        """
        summary = self._summary
        if max(summary.n_rows, summary.n_masks) < 2:
            return None
        u, c, gap = (Mean(*summary.mean(i, across_rows=True)) for i in range(3))
        interval = summary.violation_interval(normal_quantile(0.95), 1 - 0.95, across_rows=True)
        return AcrossRows(summary.n_rows, summary.n_masks, u, c, gap, interval)

    @property
    def n_violations(self) -> int:
        """The number of instances whose gap is above rounding."""
        return self._summary.n_violations

    @property
    def violation_rate(self) -> float:
        """The fraction of the instances that are violations."""
        return self.n_violations / self.n_samples

    def violation_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Compute Wilson's confidence interval for the violation rate.

        An end that rests on one to three instances is moved out, so that the interval keeps its
        level for rare violations too.

        Parameters
        ----------
        confidence : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low : float
            The lower end.
        high : float
            The upper end, which is above 0 even if no violation was found.

        References
        ----------
        - Wilson (1927). Probable inference, the law of succession, and statistical inference.
          Journal of the American Statistical Association 22.

        Examples
        --------
        >>> import itvcore as itv
        >>> low, high = itv.estimate("cross_entropy", n_samples=1000, rng=0).violation_interval()
        >>> low, round(high, 4)
        (0.0, 0.0038)
        """
        z = normal_quantile(confidence)
        return self._summary.violation_interval(z, 1 - float(confidence), across_rows=False)

    @property
    def max_gap(self) -> float:
        """The largest gap."""
        return self._summary.max_gap

    @property
    def worst(self) -> Instance:
        """The first instance with the largest gap: its `index`, `scores`, `probs` and `allowed`."""
        worst = self._summary.worst
        # A binary loss has one score and one probability.
        scores, probs = (x[0] if len(x) == 1 else x for x in (worst["scores"], worst["probs"]))
        return Instance(self._summary.worst_index, scores, probs, worst["allowed"])

    @property
    def gap_histogram(self) -> Histogram:
        """The `counts` and `edges` of the gaps' histogram. The edges are ±2^k and ±inf."""
        return Histogram(*self._summary.histogram())

    @property
    def numerical(self) -> bool:
        """Whether best risks came from an optimiser, as for a `CustomLoss`, not a closed form."""
        return self.tolerance is not None

    @property
    def tolerance(self) -> float | None:
        """The accuracy of a `numerical` result as a share of the loss's scale, or else None."""
        return self._summary.tolerance

    @property
    def judged(self) -> Self | None:
        """The estimate for the judge on the same instances, or None without a judge.

        Examples
        --------
        >>> import itvcore as itv
        >>> e = itv.estimate("cross_entropy", judge="zero_one", n_samples=1000, rng=0)
        >>> e.judged.gap == itv.estimate("zero_one", n_samples=1000, rng=0).gap
        True
        """
        summary, source = self._summary.judged, self._source
        if summary is None:
            return None
        settings = {**self._settings, "loss": self._settings["judge"]}
        del settings["judge"]
        settings.pop("class_weights", None)
        # The judge's own settings would then give other instances.
        is_unlike = len(summary.worst["scores"]) != len(self._summary.worst["scores"])
        if is_unlike or summary.n_raised or settings.get("scores", "").startswith(_FOR_ONE_LOSS):
            settings["drawn_for"], source = self._settings["loss"], None
        if source and source.judge:
            source = dataclasses.replace(source, loss=source.judge, judge=None)
        return type(self)(
            settings,
            self._seed,
            summary,
            numerics_version=self._numerics_version,
            stopped_by=self._stopped_by,
            stale=self._stale,
            source=source,
            custom=["loss"] * ("judge" in self._custom),
        )

    @property
    def transfer(self) -> Transfer | None:
        """The judge's c as a function of the loss's u, or None without a judge.

        The instances are binned by u. The bins' `edges` are 0, powers of √2, and inf. For each bin,
        `counts` is the number of instances, and `mean` and `max` are those of the judge's c, or NaN
        if the bin is empty.
        """
        bins = self._summary.transfer()
        return Transfer(*bins) if bins else None

    def to_dict(self) -> dict[str, Any]:
        """Convert the settings and the results to a dict.

        Returns
        -------
        dict
            Plain Python values for strict JSON, in which numbers that aren't finite are the strings
            "inf", "-inf" and "nan".
        """
        judged, transfer, across = self.judged, self.transfer, self.across_rows
        names = "n_samples", "stopped_early", "stale", "seed", "numerical", "tolerance", *_PLAIN
        figures = {
            **self._settings,
            **{name: getattr(self, name) for name in names},
            "numerics_version": self._numerics_version,
            **_means(self),
            "violation_interval": self.violation_interval(),
            "across_rows": across and across._asdict() | _means(across),
            "worst": vars(self.worst),
            "gap_histogram": self.gap_histogram._asdict(),
            "gap_quantiles": self._quantiles(),
            "judged": judged and judged.to_dict(),
            "transfer": transfer and vars(transfer),
        }
        return dict(jsonable(figures))

    def _quantiles(self) -> dict[str, float] | None:
        if not self._summary.has_quantiles:
            return None
        levels = list(_QUANTILES.values())
        return dict(zip(map(str, levels), self.gap.quantile(levels).tolist(), strict=True))

    def _record(self, prefix: str = "") -> dict[str, Any]:
        """The figures as flat columns, with those of any judge."""
        means, quantiles = _means(self).items(), self._quantiles() or {}
        record = {f"{name}_{key}": value for name, mean in means for key, value in mean.items()}
        record |= {name: getattr(self, name) for name in _PLAIN}
        record["violation_low"], record["violation_high"] = self.violation_interval()
        record["worst_index"] = self._summary.worst_index
        record |= {name: quantiles.get(str(level)) for name, level in _QUANTILES.items()}
        if across := self.across_rows:
            record |= {"n_rows": across.n_rows, "n_masks": across.n_masks}
            record |= {f"{x}_stderr_across_rows": getattr(across, x).stderr for x in FIGURES}
            low, high = across.violation_interval
            record |= {"violation_low_across_rows": low, "violation_high_across_rows": high}
        if prefix:
            return {prefix + name: value for name, value in record.items()}
        judged = self.judged
        return record | {"stale": self._stale} | (judged._record("judged_") if judged else {})


def _means(owner: Figures | AcrossRows) -> dict[str, Any]:
    return {name: getattr(owner, name)._asdict() for name in FIGURES}
