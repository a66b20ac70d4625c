"""torch and scikit-learn load only when asked for."""

import importlib
import subprocess
import sys

import pytest


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_learning_with_numpy_loads_no_extra():
    run = python(
        "import sys, itvcore as itv; itv.learn.descend([0, 1], [1, 0]); "
        "print(sorted({'torch', 'sklearn', 'scipy', 'matplotlib'} & set(sys.modules)))"
    )
    assert run.stdout.strip() == "[]", run.stderr


@pytest.mark.parametrize("name", ["torch", "sklearn"])
def test_a_missing_package_names_its_extra(name):
    run = python(f"import sys; sys.modules[{name!r}] = None; import itvcore.{name}")
    assert run.stderr.splitlines()[-1].startswith("ImportError")
    assert f"itvcore[{name}]" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["learn", "torch", "sklearn"])
def test_only_the_public_names_show(name):
    module = importlib.import_module(f"itvcore.{name}")
    assert {key for key in vars(module) if not key.startswith("_")} == set(module.__all__)
