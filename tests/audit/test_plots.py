"""The plots of an audit and of a comparison."""

import numpy as np
import pytest

import itvcore as itv
from support.figures import assert_legible

pytest.importorskip("matplotlib").use("Agg")


def test_long_names_fit_a_column_and_stay_apart():
    rng = np.random.default_rng(0)
    labels, allowed = rng.integers(12, size=200), rng.random((200, 12)) < 0.7
    names = [f"runs/2024/a-large-model-with-a-long-name/checkpoint-{n}.npz" for n in range(12)]
    models = {name: rng.normal(size=(200, 12)) for name in names[:3]}
    assert_legible(itv.audit(models[names[0]], labels, allowed, class_names=names).plot(width=3.3))
    figure = itv.compare(models, labels, allowed).plot(width=3.3)
    assert_legible(figure)
    assert len({label.get_text() for label in figure.axes[0].get_yticklabels()}) == 3
