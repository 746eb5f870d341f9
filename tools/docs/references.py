"""Writes docs/reference from the OpenAPI document and from what the program says of itself."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from api_reference import api_pages
from program_reference import command_page, configuration_page

REPO = Path(__file__).resolve().parents[2]
NOTICE = "<!-- Written by `./dev docs`. Change the source, not this file. -->\n\n"


def pages(binary: Path) -> dict[str, str]:
    program = json.loads(subprocess.check_output([binary, "__describe"]))
    return api_pages(REPO / "api/openapi") | {
        "cli.md": command_page(program["commands"]),
        "configuration.md": configuration_page(program["configuration"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    parser.add_argument("--folder", type=Path, default=REPO / "docs/reference")
    arguments = parser.parse_args()

    wanted = {name: (NOTICE + text).encode() for name, text in pages(arguments.binary).items()}
    present = {path.name: path.read_bytes() for path in arguments.folder.glob("*.md")}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if arguments.check and stale:
        sys.exit(f"out of date in {arguments.folder}: {', '.join(stale)}; run ./dev docs")
    for name in stale:
        if name in wanted:
            (arguments.folder / name).write_bytes(wanted[name])
        else:
            (arguments.folder / name).unlink()


if __name__ == "__main__":
    main()
