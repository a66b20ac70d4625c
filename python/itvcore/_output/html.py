"""One self-contained HTML page, with no script and nothing to fetch. All text is escaped."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from itvcore._output.outline import (
    Beside,
    Bullets,
    Code,
    Figure,
    Folded,
    Heading,
    Marked,
    Part,
    Table,
)
from itvcore._output.plotting import to_svg
from itvcore._output.tables import one_line

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# In characters: a short cell stays on one line, and a long word may break.
_SHORT, _LONG = 12, 30


def to_html(title: str, parts: Iterable[Part]) -> str:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        _element("title", title),
        f"<style>\n{style}</style>\n</head>\n<body>",
        _element("h1", title),
        *map(_as_html, parts),
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _as_html(part: Part) -> str:
    match part:
        case Heading(text, level, _, anchor):
            return _element(f"h{level:d}", text, id=anchor)
        case Table(header, rows, n_left):
            head = f"<thead>{_row('th', header, n_left)}</thead>" if header else ""
            body = "\n".join(_row("td", row, n_left) for row in rows)
            return f'<div class="table"><table>{head}<tbody>{body}</tbody></table></div>'
        case Bullets(items):
            return f"<ul>{''.join(_element('li', item) for item in items)}</ul>"
        case Code(text):
            lines = "\n".join(map(_escape, text.split("\n")))
            return f"<pre>{lines}</pre>"
        case Figure(draw, caption):
            image = base64.b64encode(to_svg(draw())).decode()
            return (
                f'<figure><img alt="{_escape(caption)}" src="data:image/svg+xml;base64,{image}">'
                f"{_element('figcaption', caption)}</figure>"
            )
        case Folded(title, parts):
            inside = "\n".join(map(_as_html, parts))
            return f"<details>{_element('summary', title)}\n{inside}\n</details>"
        case Beside(parts):
            return f'<div class="beside">{"".join(map(_as_html, parts))}</div>'
    return _element("p", part)


def _element(tag: str, content: object, **attributes: str) -> str:
    shown = "".join(f' {name}="{_escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{shown}>{_escape(content)}</{tag}>"


def _escape(content: object) -> str:
    return escape(one_line(content))


def _row(tag: str, cells: Sequence[object], n_left: int) -> str:
    return f"<tr>{''.join(_cell(tag, cell, i < n_left) for i, cell in enumerate(cells))}</tr>"


def _cell(tag: str, cell: object, is_left: bool) -> str:
    text, tone, anchor = cell if isinstance(cell, Marked) else Marked(str(cell))
    is_long = any(len(word) > _LONG for word in text.split())
    size = "short" if len(text) <= _SHORT else "long" * is_long
    classes = " ".join(filter(None, ["left" * is_left, size, tone]))
    content = _element("a", text, href=f"#{anchor}") if anchor else _escape(text)
    return f'<{tag} class="{classes}">{content}</{tag}>'
