import pytest

import itvcore
from itvcore import reference


@pytest.fixture(params=[itvcore, reference], ids=["core", "reference"])
def library(request):
    """Each of the two implementations in turn."""
    return request.param
