"""Pieces of Markdown that read the same in the repository and on the site."""

import html
import re
from collections.abc import Iterable, Sequence


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def cell(text: str) -> str:
    """Renderers disagree about a bar inside backticks, but not about one in HTML."""

    def without_bars(span: re.Match[str]) -> str:
        return f"<code>{html.escape(span[1])}</code>" if "|" in span[1] else span[0]

    return re.sub(r"`([^`]*)`", without_bars, text).replace("|", "&#124;").replace("\n", " ")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = ["| " + " | ".join(map(cell, row)) + " |" for row in rows]
    head = ["| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
    return "\n".join(head + lines) if lines else ""


def page(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
