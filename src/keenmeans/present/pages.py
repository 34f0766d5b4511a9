"""The parts of an HTML page that has no script, and asks for nothing outside itself."""

import html
import importlib.resources
import os
from collections.abc import Iterable

from ..base.files import replacing
from .text import printable

MOST_REPORTED = 60  # clusters
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def check_reportable(k: int) -> None:
    if k > MOST_REPORTED:
        raise ValueError(f"a report can show at most {MOST_REPORTED} clusters, not {k:,}")


def escaped(text: object) -> str:
    return html.escape(printable(str(text)))


def section(title: str, *parts: str) -> str:
    return f"<h2>{title}</h2>{''.join(parts)}"


def paragraphs(*texts: str) -> str:
    return "".join(f"<p>{escaped(text)}</p>" for text in texts if text)


def bullets(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escaped(text)}</li>' for text in texts if text)}</ul>"


def page_table(titles: Iterable[str], bodies: Iterable[str], kind: str = "") -> str:
    head = "".join(f"<th>{escaped(title)}</th>" for title in titles)
    body = "".join(f"<tbody>{rows}</tbody>" for rows in bodies)
    return (
        f'<div class="scroll"><table class="{kind}"><thead><tr>{head}</tr></thead>{body}'
        "</table></div>"
    )


def write_page(
    path: str | os.PathLike[str], title: str, subtitle: str, parts: Iterable[str]
) -> None:
    style = importlib.resources.files(__package__).joinpath("report.css").read_text("utf-8")
    lines = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escaped(title)}</title><style>{style}</style></head>",
        f'<body><h1>{escaped(title)}</h1><p class="soft">{escaped(subtitle)}</p>',
        *parts,
        "</body></html>\n",
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines), encoding="utf-8")
