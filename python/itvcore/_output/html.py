"""One self-contained HTML page, with no script and nothing to fetch. All text is escaped."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from itvcore._output.outline import Bullets, Code, Figure, Folded, Heading, Part, Table
from itvcore._output.plotting import to_svg
from itvcore._output.tables import one_line

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2430; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h1, h2, h3 { line-height: 1.2; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; padding-bottom: .3rem; border-bottom: 1px solid #d5dae1; }
p { max-width: 50rem; overflow-wrap: anywhere; }
pre { background: #f4f6f8; padding: .7rem; overflow-x: auto; }
.table { overflow: auto; max-height: 85vh; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .65rem; text-align: right; vertical-align: top; }
td { white-space: nowrap; }
th.left, td.left { text-align: left; }
td.long { white-space: normal; overflow-wrap: anywhere; min-width: 16rem; }
thead th { position: sticky; top: 0; background: #e8ecf1; }
tbody tr:nth-child(even) { background: #f6f8fa; }
figure { margin: 1.5rem 0; }
img { max-width: 100%; }
figcaption { color: #566070; font-size: 14px; max-width: 50rem; }
summary { cursor: pointer; overflow-wrap: anywhere; }
@media print { .table { max-height: none; overflow: visible; } }
"""
# Cells with more characters than this may wrap.
_LONG = 40


def to_html(title: str, parts: Iterable[Part]) -> str:
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        _element("title", title),
        f"<style>{_STYLE}</style>\n</head>\n<body>",
        _element("h1", title),
        *map(_as_html, parts),
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _as_html(part: Part) -> str:
    match part:
        case Heading(text, level):
            return _element(f"h{level:d}", text)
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
    return _element("p", part)


def _element(tag: str, content: object, classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{tag}{attribute}>{_escape(content)}</{tag}>"


def _escape(content: object) -> str:
    return escape(one_line(content))


def _row(tag: str, cells: Sequence[object], n_left: int) -> str:
    def classes(column: int, text: str) -> str:
        return ("left " * (column < n_left) + "long" * (len(text) > _LONG)).strip()

    texts = enumerate(map(str, cells))
    return f"<tr>{''.join(_element(tag, text, classes(i, text)) for i, text in texts)}</tr>"
