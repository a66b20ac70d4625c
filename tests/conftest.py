import pytest

import itvcore as itv


@pytest.fixture(autouse=True)
def _restore_threads():
    before = itv.get_num_threads()
    yield
    itv.set_num_threads(before)
