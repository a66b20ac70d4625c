"""A numeric column of a sweep's records, with its name, its intervals and its text."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from itvcore._montecarlo.evidence import OBSERVED, UNOBSERVED, describe_rate
from itvcore._output.intervals import normal_quantile

_LABELS = {
    "unconstrained_mean": "mean relative error without the mask",
    "constrained_mean": "mean relative error with the mask",
    "gap_mean": "mean gap: error with the mask minus without",
    "max_gap": "largest gap",
    "gap_q50": "median gap",
    "gap_q99": "99% point of the gap",
    "gap_q999": "99.9% point of the gap",
}


class Quantity(NamedTuple):
    key: str

    @property
    def label(self) -> str:
        name = self.key.removeprefix("judged_")
        words = name.replace("_", " ").replace("stderr", "standard error")
        words = words.replace("n ", "number of ", name.startswith("n_"))
        return "the judge's " * (name != self.key) + _LABELS.get(name, words)

    @property
    def is_rate(self) -> bool:
        return self.key.endswith("violation_rate")

    @property
    def evidence_key(self) -> str:
        return self.key.removesuffix("rate") + "evidence"

    def evidence(self, record: Mapping[str, Any]) -> str:
        return str(record.get(self.evidence_key, OBSERVED))

    def height(self, record: Mapping[str, Any]) -> float:
        """The value, or for a rate at which nothing was seen, its upper limit."""
        is_limit = self.evidence(record) == UNOBSERVED
        return self.interval(record)[1] if is_limit else float(record[self.key])

    def text(self, record: Mapping[str, Any]) -> str:
        if not self.is_rate:
            return f"{record[self.key]:.2g}"
        return describe_rate(self.evidence(record), record[self.key], self.height(record))

    def has(self, flag: str, record: Mapping[str, Any]) -> bool:
        low, high = self.interval(record)
        return bool(record["stale"]) if flag == "stale" else high - low == math.inf

    def interval(self, record: Mapping[str, Any]) -> tuple[float, float]:
        """Across a real model's rows where the record has that, as it is the wider."""

        def widest(column: str) -> Any:
            across_rows = record.get(f"{column}_across_rows")
            return record[column] if across_rows is None else across_rows

        stem, _, kind = self.key.rpartition("_")
        if self.is_rate:
            return widest(f"{stem}_low"), widest(f"{stem}_high")
        if kind != "mean":
            return math.nan, math.nan
        radius = normal_quantile(0.95) * widest(f"{stem}_stderr")
        return record[self.key] - radius, record[self.key] + radius


RATE = Quantity("violation_rate")
