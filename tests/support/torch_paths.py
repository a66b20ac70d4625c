"""Runs a test through the core, and through the torch operations that other devices take."""

import pytest

from itvcore._torch import tensors


@pytest.fixture(params=["core", "torch_operations"])
def either_path(request, monkeypatch):
    """There may be no other device, so CPU tensors are treated as if they were on one."""
    if request.param != "core":
        monkeypatch.setattr(tensors, "core_reads", lambda scores: False)


both_paths = pytest.mark.usefixtures("either_path")
