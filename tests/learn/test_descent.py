"""`descend` and its plot."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import softmax

import itvcore as itv
from itvcore.learn import descend, plot_descent
from itvcore.reference import descend as reference
from support.arrays import FLOAT_DTYPES, read_only, result_dtype
from support.partial_losses import LOSSES, random_rows


@pytest.mark.parametrize("loss", LOSSES)
def test_agrees_with_the_reference(loss):
    scores, allowed = random_rows(6, 5)
    settings = {"loss": loss, "learning_rate": 0.3, "steps": 20}
    path = descend(read_only(scores[:, None]), itv.Bitmask.from_bool(allowed[:4]), **settings)
    assert path.shape == (21, 6, 4, 5)
    np.testing.assert_allclose(path, reference(scores[:, None], allowed[:4], **settings), 1e-11)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values(), ids=FLOAT_DTYPES)
def test_libra_goes_from_the_softmax_to_the_masked_one(dtype):
    scores, allowed = random_rows(9, 4)
    path = descend(scores.astype(dtype), allowed, learning_rate=7.3, steps=1000)
    start = scores.astype(dtype).astype(np.float64)
    assert path.dtype == result_dtype(dtype)
    np.testing.assert_allclose(path[0], softmax(start, axis=-1), rtol=1e-7)
    np.testing.assert_allclose(path[-1], softmax(np.where(allowed, start, -np.inf), axis=-1), 1e-7)


def test_a_row_that_allows_nothing():
    scores, allowed = [[0, 1], [0, 1]], [[1, 0], [0, 0]]
    with pytest.raises(itv.InfeasibleError, match="row 1"):
        descend(scores, allowed, steps=0)
    path = descend(scores, allowed, infeasible="reject")
    assert (path[:, 1] == path[0, 0]).all()


@pytest.mark.parametrize(
    "options", [{"steps": -1}, {"steps": 1.5}, {"learning_rate": -1}, {"learning_rate": np.nan}]
)
def test_bad_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        descend([0, 1], [1, 0], **options)


def test_a_path_too_long_for_memory():
    with pytest.raises(ValueError, match="fewer steps or rows"):
        descend(np.broadcast_to(0.0, (10**8, 2)), [1, 0], steps=10**8)


def test_no_rows_take_no_time():
    assert descend(np.zeros((0, 2)), [1, 0], steps=10**8).shape == (10**8 + 1, 0, 2)


def test_the_plot_draws_each_path_in_the_triangle():
    start = np.log([0.3, 0.1, 0.6])
    figure = plot_descent(start, learning_rate=1, steps=2000)
    nll, libra = (ax.lines[0].get_xydata() for ax in figure.axes)
    np.testing.assert_allclose([nll[0], libra[0]], [[0.4, 0.6 * np.sqrt(0.75)]] * 2)
    np.testing.assert_allclose([nll[-1], libra[-1]], [[0, 0], [0.25, 0]], atol=0.01)
    plt.close(figure)


def test_the_plot_refuses_bad_input_before_it_opens_a_figure():
    before = plt.get_fignums()
    with pytest.raises(ValueError, match="3 labels"):
        plot_descent(np.zeros(4))
    with pytest.raises(ValueError, match="unknown loss"):
        plot_descent(losses="hinge")
    assert plt.get_fignums() == before
