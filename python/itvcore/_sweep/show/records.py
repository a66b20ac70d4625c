"""A sweep's records for display, in which a setting is still a `Setting` and not yet its text."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from itvcore._engine.results import Results
from itvcore._engine.shards import list_numbers
from itvcore._montecarlo.evidence import evidence_of
from itvcore._montecarlo.result import Estimate
from itvcore._output.tables import shorten
from itvcore._sweep.cells import FIELDS, LOSS_FIELDS, label, numeric_parameters

Records: TypeAlias = Sequence[Mapping[str, Any]]
# What the figures come from.
RUN_COLUMNS = ("n_samples", "seed", "numerics_version")


def records_of(results: Results, estimates: Sequence[Estimate]) -> Records:
    """All have the same keys: a record gets None for what only others have."""
    status: dict[str, Any] = {"partial": results.is_partial}
    if results.shard:
        # A spreadsheet would take 1/3 for a date.
        status["shard"] = "{} of {}".format(*results.shard)
    if results.missing_shards:
        status["missing_shards"] = list_numbers(results.missing_shards)
    settings, figures = [], []
    for result, estimate in zip(results.cells, estimates, strict=True):
        own = result.cell.settings
        names = [name for name in FIELDS if name in own]
        settings.append(
            {
                f"{name}_given": result.spellings.get(name) or label(own[name])
                for name in LOSS_FIELDS
                if name in own
            }
            | {f"{n}_{key}": x for n in names for key, x in numeric_parameters(own[n]).items()}
            | own
        )
        run = (estimate.n_samples, results.seed, result.snapshot.numerics_version)
        judged = estimate.judged
        figures.append(
            dict(zip(RUN_COLUMNS, run, strict=True))
            | {"finished": result.finished, "stopped_early": estimate.stopped_early}
            | status
            | estimate._record()
            | {"violation_evidence": evidence_of(estimate)}
            | ({"judged_violation_evidence": evidence_of(judged)} if judged else {})
        )
    used = dict.fromkeys(name for part in (*settings, *figures) for name in part)
    blank = dict.fromkeys(name for name in FIELDS if name in used) | used
    return [blank | first | second for first, second in zip(settings, figures, strict=True)]


def format_setting(name: str, value: Any) -> str:
    """A setting in few characters."""
    if name == "n_samples":
        return f"{value:,}"
    text = "none" if value is None else str(label(value, 8)).removesuffix(".0" * (name == "fill"))
    return shorten(text, 80 if name in LOSS_FIELDS else 48)


def axes_of(records: Records) -> list[str]:
    """The settings that the records have."""
    return [name for name in FIELDS if records and name in records[0]]


def values_of(records: Records, name: str) -> list[Any]:
    return list(dict.fromkeys(record.get(name) for record in records))


def parameter_columns(records: Records) -> dict[str, str]:
    """Each parameter's column, with the setting that it belongs to."""
    return {
        f"{name}_{key}": name
        for name in axes_of(records)
        for value in values_of(records, name)
        for key in numeric_parameters(value)
    }


def varying(records: Records, names: Sequence[str]) -> list[str]:
    columns = {name: [record.get(name) for record in records] for name in names}
    return [name for name, values in columns.items() if values[1:] != values[:-1]]


def groups(records: Records, names: Sequence[str]) -> dict[tuple[Any, ...], Records]:
    grouped: dict[tuple[Any, ...], Any] = {}
    for record in records:
        grouped.setdefault(tuple(record.get(name) for name in names), []).append(record)
    return grouped


def free_axes(records: Records, taken: Sequence[str] = ()) -> list[str]:
    """The settings that vary, but for the `taken` ones and those that follow from the others.

    For example, n_classes follows from the loss if it is 2 only because a loss is binary.
    """
    names = [name for name in varying(records, axes_of(records)) if name not in taken]
    n_cells = len(groups(records, [*taken, *names]))
    for name in names[::-1]:
        rest = [other for other in names if other != name]
        if len(groups(records, [*taken, *rest])) == n_cells:
            names = rest
    return names
