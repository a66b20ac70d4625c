"""Programs written against a release keep working, so the public names only ever grow.

After adding one: `python tests/support/public.py > tests/package/public_names.txt`.
"""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import itvcore as itv
from support.public import MODULES, describe, public_objects

OBJECTS = public_objects()
DOCUMENTED = [
    path for path, value in OBJECTS.items() if callable(value) or isinstance(value, property)
]


def test_the_names_and_signatures_are_the_pinned_ones():
    pinned = Path(__file__).with_name("public_names.txt").read_text().splitlines()
    assert [describe(*item) for item in OBJECTS.items()] == pinned


@pytest.mark.parametrize("name", MODULES)
def test_a_public_module_shows_no_other_name(name):
    module = importlib.import_module(name)
    shown = {attribute for attribute in dir(module) if not attribute.startswith("_")}
    assert shown - {path.partition(".")[2] for path in MODULES} == set(module.__all__)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="estimat"):
        _ = itv.estimat


@pytest.mark.parametrize("path", DOCUMENTED)
def test_the_docstring_is_there_and_its_example_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(OBJECTS[path])
    assert text
    examples = doctest.DocTestParser().get_doctest(text, {}, path, None, None)
    is_member = path.rpartition(".")[0] not in MODULES
    assert examples.examples or is_member
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0
