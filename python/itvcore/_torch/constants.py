"""Imported only under `torch.compile`, as its decorator loads the whole compiler."""

from collections.abc import Callable
from typing import Any

import torch

from itvcore._rules.constraint import Constraint

torch.compiler.assume_constant_result(Constraint._passed_to)  # type: ignore[no-untyped-call,unused-ignore]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator,misc,unused-ignore]
def evaluate(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run now, untraced, and put the result into the graph."""
    return function(*arguments)
