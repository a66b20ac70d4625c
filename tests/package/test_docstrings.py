"""The docstrings are the API reference: they are complete, and all their examples run."""

import ast
import doctest
import inspect
import re
from pathlib import Path

import pytest

import itvcore as itv
from support.public import MODULES, RESULT_CLASSES, public_objects

PACKAGE = Path(itv.__file__).parent
PUBLIC = {
    path: value
    for path, value in public_objects().items()
    # scikit-learn generates the methods set_*_request.
    if (callable(value) or isinstance(value, property)) and not path.endswith("_request")
}
# Users never construct these themselves.
NOT_CALLED = [f"itvcore.{name}" for name in (*RESULT_CLASSES, "Rules")]
NOT_CALLED += [f"itvcore.reference.{name}" for name in ("Estimate", "Instance", "Mean")]
NOT_CALLED += ["itvcore.reference.RelativeError"]
CALLED = [path for path, value in PUBLIC.items() if callable(value) and path not in NOT_CALLED]


def docstrings_with_examples():
    """From the source, so that those of private and special methods are found too."""
    kinds = (ast.Module, ast.ClassDef, ast.FunctionDef)
    for file in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, kinds) and ">>>" in (text := ast.get_docstring(node) or ""):
                name = f"{file.relative_to(PACKAGE).as_posix()}:{getattr(node, 'name', '')}"
                yield pytest.param(text, id=name)


def described_parameters(text):
    """Those that have a type and a description."""
    section = text.partition("Parameters\n----------\n")[2].partition("\n---")[0]
    return re.findall(r"^\**(\w+) : .+\n    \S", section, re.MULTILINE)


@pytest.mark.parametrize("text", list(docstrings_with_examples()))
def test_the_example_runs(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(text, {}, "example", None, None)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


@pytest.mark.parametrize("path", PUBLIC)
def test_it_has_a_summary_line_and_outside_a_class_an_example(path):
    text = inspect.getdoc(PUBLIC[path])
    summary = text.partition("\n\n")[0]
    assert summary.endswith(".")
    assert "\n" not in summary
    is_part = path in NOT_CALLED and path.count(".") > 1
    assert ">>>" in text or is_part or path.rpartition(".")[0] not in MODULES


@pytest.mark.parametrize("path", CALLED)
def test_it_describes_each_parameter_in_order(path):
    names = [name for name in inspect.signature(PUBLIC[path]).parameters if name != "self"]
    assert described_parameters(inspect.getdoc(PUBLIC[path])) == names
