"""An outline as text and as a page."""

import base64
import errno
import os
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from itvcore._output.files import HTML
from itvcore._output.html import to_html
from itvcore._output.outline import Bullets, Code, Figure, Folded, Heading, Table, facts, to_text
from itvcore._output.plotting import literal, new_figure

NAME = '<script>alert("x")</script> & $\\frac$ é'


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def every_part(text):
    def draw():
        figure, (ax,) = new_figure()
        ax.set_title(literal(text))
        return figure

    return [
        Heading(text, in_text=True),
        text,
        Bullets([text]),
        Code(text),
        Table([text], [[text]]),
        Folded(text, [facts({text: text})]),
        Figure(draw, text),
    ]


def test_text_is_laid_out_and_leaves_out_what_only_a_page_shows():
    parts = [
        Heading("hidden"),
        Table(["name", "n"], [["a", 100], ["longer", 2]]),
        Figure(pytest.fail, "hidden"),
        Folded("hidden", ["hidden"]),
        Bullets(["word " * 17 + "last"]),
        Code("a  b\nc"),
    ]
    assert to_text(parts).split("\n\n") == [
        "name      n\na       100\nlonger    2",
        "-" + " word" * 17 + "\n  last",
        "    a  b\n    c",
    ]


def test_control_characters_reach_neither_a_terminal_nor_a_page():
    parts = every_part("a\x1b[2Jb")
    assert (to_text(parts).count("a [2Jb"), "\x1b" in to_text(parts)) == (6, False)
    assert "\x1b" not in to_html("\x1b", parts)


def test_text_stays_text_in_every_part_of_a_page():
    parsed = Parsed(to_html(NAME, every_part(NAME)))
    assert parsed.texts.count(NAME) == 12
    assert "script" not in dict(parsed.tags)
    image = dict(parsed.tags)["img"]
    assert image["alt"] == NAME
    svg = base64.b64decode(image["src"].removeprefix("data:image/svg+xml;base64,"))
    assert ElementTree.fromstring(svg).tag.endswith("svg")


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "report.html"
    HTML.write(path, to_html("old é", []))
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*report\.html"):
        HTML.write(path, to_html("new", []))
    assert "<h1>old é</h1>" in path.read_text("utf-8")
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.{1,2}report\.html"):
        HTML.write(tmp_path / "absent" / "report.html", "")
