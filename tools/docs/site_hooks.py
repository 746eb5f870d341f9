"""MkDocs hooks, so that pages written for the repository also work as a site."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

REPO = Path(__file__).resolve().parents[2]
DOCS = REPO / "docs"
FROM_THE_ROOT = {"index.md": REPO / "README.md", "contributing.md": REPO / "CONTRIBUTING.md"}
PAGES_BY_SOURCE = {source: DOCS / name for name, source in FROM_THE_ROOT.items()}
CODE_OR_LINK = re.compile(
    r"```.*?```|`[^`\n]*`|\[(?P<text>[^\[\]]*)\]\((?P<path>[^():#\s]+)(?P<anchor>#[^()\s]*)?\)",
    re.S,
)

log = logging.getLogger("mkdocs.hooks")


def on_files(files: Any, config: Any) -> None:
    for name, source in FROM_THE_ROOT.items():
        files.append(File.generated(config, name, abs_src_path=str(source)))


def on_page_markdown(markdown: str, page: Any, config: Any, files: Any) -> str:
    """A link to a source file goes to the repository's host, or is plain text without one."""
    source = Path(page.file.abs_src_path)

    def relink(link: re.Match[str]) -> str:
        if link["path"] is None:
            return link[0]
        target = (source.parent / link["path"]).resolve()
        target = PAGES_BY_SOURCE.get(target, target)
        if target.is_relative_to(DOCS):
            path = os.path.relpath(target, (DOCS / page.file.src_uri).parent)
            return f"[{link['text']}]({path}{link['anchor'] or ''})"
        if not target.exists():
            log.warning("%s links to %s, which does not exist", source, link["path"])
        if not config.repo_url:
            return link["text"]
        return f"[{link['text']}]({config.repo_url}/tree/HEAD/{os.path.relpath(target, REPO)})"

    return CODE_OR_LINK.sub(relink, markdown)
