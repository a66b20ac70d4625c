"""The extension calls no platform's maths library, whose bits differ from one to the next."""

import shutil
import subprocess
import sys

import pytest

from itvcore import _core


def symbols(*arguments):
    listing = subprocess.check_output(["nm", "--dynamic", *arguments], text=True)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs GNU nm")
def test_nothing_of_libm_is_imported():
    with open("/proc/self/maps") as maps:
        libm = next((line.split()[-1] for line in maps if "/libm.so" in line), None)
    if libm is None:
        pytest.skip("this C library has no separate libm")
    maths, imported = symbols("--defined-only", libm), symbols("--undefined-only", _core.__file__)
    assert {"exp", "fma", "log2"} <= maths
    assert "memcpy" in imported
    assert maths & imported == set()
