"""Runs the code blocks of a Markdown page, and compares what they print with what it shows.

- `pycon` is a doctest.
- `python` runs, and prints what the `text` block straight after it shows, or else nothing.
- In `sh`, the `itvcore` command runs if a `text` block follows. Otherwise it is only parsed.
- A block with `title="name"` is saved under that name.
- `py` is for code that can't run here.

In an output, `...` stands for anything.
"""

import contextlib
import doctest
import io
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from itvcore._cli import _attach_negative_numbers, _parser, main

BLOCK = re.compile(
    r'^```(\w*)(?: title="([^"]+)")?\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```)?',
    re.MULTILINE,
)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.DONT_ACCEPT_TRUE_FOR_1


@dataclass
class Block:
    language: str
    title: str | None
    code: str
    output: str | None
    line: int


def blocks(page):
    text = page.read_text("utf-8")
    return [Block(*m.groups(), text.count("\n", 0, m.start()) + 1) for m in BLOCK.finditer(text)]


def commands(script):
    """The arguments of each `itvcore` command in a shell script."""
    found = re.findall(
        r"(?:^|bin/)itvcore ((?:\"[^\"\n]*\"|[^#\n)])*)", script.replace("\\\n", ""), re.MULTILINE
    )
    return [shlex.split(re.sub(r"\$\w+", "0", command)) for command in found]


def run(block, namespace):
    """What the block prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if block.title:
            Path(block.title).write_text(block.code, "utf-8")
        if block.language == "python":
            exec(compile(block.code, f"<block at line {block.line}>", "exec"), namespace)
        for arguments in commands(block.code) if block.language == "sh" else ():
            if block.output is None:
                _parser().parse_args(_attach_negative_numbers(arguments))
            else:
                assert main(arguments) == 0
    return printed.getvalue()


def check(page):
    """Runs the page from top to bottom, in the current directory."""
    namespace = {"__name__": "__docs__"}
    for block in blocks(page):
        place = f"{page}:{block.line}"
        assert block.language not in ("", "text"), f"{place}: no code stands before this output"
        if block.language == "pycon":
            test = doctest.DocTestParser().get_doctest(block.code, {}, "", str(page), block.line)
            test.globs = namespace
            result = doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False)
            assert not result.failed, f"{place} shows another output"
        printed = run(block, namespace)
        is_shown = doctest.OutputChecker().check_output(block.output or "", printed, FLAGS)
        assert is_shown, f"{place} prints:\n{printed}"
