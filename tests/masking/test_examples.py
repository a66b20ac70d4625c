"""The examples that need no model run, and obey their masks."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_business_rules():
    names = runpy.run_path(str(EXAMPLES / "business_rules.py"))
    allowed, offer, served = names["allowed"], names["offer"], names["served"]
    assert allowed[served, offer[served]].all()
    assert np.array_equal(served, allowed.any(axis=-1))


def test_action_masks():
    pytest.importorskip("torch")
    names = runpy.run_path(str(EXAMPLES / "action_masks.py"))
    assert names["n_illegal"] == 0
    assert names["reward"].mean() > 0.85
    assert names["logits"].isfinite().all()
