"""Finding the cases."""

import functools
import importlib
import pkgutil

import benches.cases
from benches.harness.case import Case, Size

# These lead the report. Any other module follows them.
FIRST = ("montecarlo", "masking", "learning")


def case_modules() -> list[str]:
    found = [m.name for m in pkgutil.iter_modules(benches.cases.__path__) if m.name[0] != "_"]
    names = [name for name in FIRST if name in found] + sorted(set(found) - set(FIRST))
    return [f"benches.cases.{name}" for name in names]


def heading(module: str) -> str:
    text = importlib.import_module(module).__doc__ or module
    return text.splitlines()[0].rstrip(".")


@functools.cache
def load(module: str, quick: bool) -> dict[str, Case | Size]:
    cases = list(importlib.import_module(module).cases(quick))
    _require_unique([case.name for case in cases], module)
    for case in cases:
        if isinstance(case, Case):
            _require_unique([contender.name for contender in case.contenders], case.name)
    return {case.name: case for case in cases}


def _require_unique(names: list[str], place: str) -> None:
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"{place} uses these names more than once: {sorted(repeated)}")
