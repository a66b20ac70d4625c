"""Both fits to the ModeCanada survey, against Newton's method in plain numpy."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

EXAMPLE = Path(__file__).parents[2] / "examples" / "travel_modes.py"


def conditional_logit(x, labels, allowed):
    """The coefficients and the scores. The first mode's constant is 0."""
    constants = np.broadcast_to(np.eye(x.shape[1])[:, 1:], (*x.shape[:2], x.shape[1] - 1))
    design = np.concatenate([x, constants], axis=2)
    parameters = np.zeros(design.shape[2])
    for _ in range(12):
        q = np.exp(log_softmax(np.where(allowed, design @ parameters, -np.inf), axis=1))
        centred = design - np.einsum("tm,tmf->tf", q, design)[:, None]
        hessian = np.einsum("tm,tmf,tmg->fg", q, centred, centred)
        parameters += np.linalg.solve(hessian, centred[np.arange(len(x)), labels].sum(axis=0))
    return parameters[: x.shape[2]], design @ parameters


def test_training_without_the_mask_gives_cost_the_wrong_sign(capsys):
    folder = os.environ.get("ITVCORE_MODE_CANADA")
    if not folder or not (path := Path(folder, "ModeCanada.csv.gz")).is_file():
        pytest.skip("ITVCORE_MODE_CANADA does not name a folder with ModeCanada.csv.gz")
    example = runpy.run_path(str(EXAMPLE))
    example["main"](path)
    printed = np.array([x.split()[3:] for x in capsys.readouterr().out.splitlines()[1:]], float)

    x, labels, allowed = example["read"](path)
    for (nll, *coefficients), mask in zip(printed, (allowed, True), strict=True):
        expected, scores = conditional_logit(x, labels, mask)
        logs = log_softmax(np.where(allowed, scores, -np.inf), axis=1)
        assert_allclose(coefficients, expected, atol=1e-6)
        assert_allclose(nll, -logs[np.arange(len(x)), labels].sum(), atol=1e-3)
    assert_allclose(printed[:, 0], [2784.600, 3107.650], atol=1e-3)  # As the manual says.
    assert printed[0, 1] < 0 < printed[1, 1]
