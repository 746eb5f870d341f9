#!/usr/bin/env python3
"""Checks that each folder of src includes only those before it in docs/architecture.md's table."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

GUEST_MAY_USE = {"base", "link", "guest"}


def faults(repo: Path) -> Iterator[str]:
    section = (
        (repo / "docs/architecture.md").read_text().split("\n## Source\n")[1].split("\n## ")[0]
    )
    order = re.findall(r"^\| `(\w+)` \|", section, re.M)
    for path in sorted([*repo.glob("src/*/**/*.h"), *repo.glob("src/*/**/*.cc")]):
        name = path.relative_to(repo)
        folder = name.parts[1]
        if folder not in order:
            yield f"{name}: docs/architecture.md does not list the folder {folder}"
            continue
        # The agent is a program of its own, which the host only embeds.
        allowed = set(order[: order.index(folder) + 1]) - {"guest"}
        if folder == "guest":
            allowed = GUEST_MAY_USE
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (included := re.match(r'\s*#\s*include\s*[<"]([^>"]+)', line)):
                continue
            first = included[1].split("/")[0]
            is_ours = first in order or first == ".."
            is_beast = included[1].startswith("boost/beast")
            if (is_ours and first not in allowed) or (is_beast and folder != "http"):
                yield f"{name}:{number}: {folder} may not include {included[1]}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(faults(root)) or None)
