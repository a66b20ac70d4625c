import gc
import signal
import sys

import pytest

import itvcore as itv


def pytest_collection_finish():
    """Otherwise every full garbage collection would walk torch and all the collected tests."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _handle_ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True)
def _restore_threads():
    before = itv.get_num_threads()
    yield
    itv.set_num_threads(before)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
