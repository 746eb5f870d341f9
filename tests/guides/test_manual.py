"""The manual agrees with the program, where its commands cannot be run too."""

import json
import re
import subprocess
import sys

import pytest
from support.guides import blocks
from support.settings import BINARY, REPO

PAGES = sorted([*REPO.glob("*.md"), *REPO.glob("docs/**/*.md"), *REPO.glob("examples/*.md")])


@pytest.fixture(scope="module")
def commands():
    described = json.loads(subprocess.check_output([BINARY, "__describe"]))["commands"]
    return {command["name"]: command for command in described}


def mistakes_in(script, commands):
    calls = re.findall(
        r"(?:^|\$ |\$\(|<\(|\| |sudo |-- |bin/)sandlot ([^|#)\n]*)",
        script.replace("\\\n", ""),
        re.M,
    )
    for call in calls:
        command = commands[""]
        for word in re.sub(r"'[^']*'", "", call).split(" -- ")[0].split():
            if word.startswith("--"):
                if not any(word.split("=")[0] in each["names"] for each in command["options"]):
                    yield f"{word} in: sandlot {call}"
            elif word in command["members"]:
                command = commands[f"{command['name']} {word}".strip()]
            elif command["members"] and word != "help":
                yield f"{word} in: sandlot {call}"


def test_every_command_and_option_that_a_page_shows_exists(commands):
    assert len(list(mistakes_in("sandlot lst\n$ sudo sandlot ls --al", commands))) == 2
    for page in PAGES:
        script = "".join(blocks(page.read_text(), "(?:sh|console)"))
        assert not list(mistakes_in(script, commands)), page


def test_a_stale_reference_is_noticed_and_mended(tmp_path):
    def references(*options):
        script = [sys.executable, REPO / "tools/docs/references.py", BINARY, "--folder", tmp_path]
        return subprocess.run([*script, *options], capture_output=True, text=True)

    assert references().returncode == 0
    assert "`-t, --template NAME`" in (tmp_path / "cli.md").read_text()
    assert "| `attach_token_ttl` | `5m` |" in (tmp_path / "configuration.md").read_text()
    assert "### `POST /v1/sandboxes/{id}:fork`" in (tmp_path / "api.md").read_text()

    (tmp_path / "cli.md").write_text("old")
    (tmp_path / "gone.md").write_text("old")
    stale = references("--check")
    assert stale.returncode == 1
    assert ": cli.md, gone.md; run ./dev docs" in stale.stderr
    assert (tmp_path / "cli.md").read_text() == "old"
    references()
    assert references("--check").returncode == 0


def test_an_include_against_the_order_is_found(tmp_path):
    sources = {
        "docs/architecture.md": (REPO / "docs/architecture.md").read_text(),
        "src/node/a/good.cc": '#include <map>\n#include "node/a.h"\n#include "vmm/a.h"\n',
        "src/node/a/upward.cc": '#include "control/a.h"\n',
        "src/node/beast.h": "#include <boost/beast/core.hpp>\n",
        "src/node/around.h": '#include "../api/a.h"\n',
        "src/guest/host.cc": '#include "http/a.h"\n',
        "src/unlisted/new.h": "",
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    check = [sys.executable, REPO / "tools/include_order.py", tmp_path]
    result = subprocess.run(check, capture_output=True, text=True)
    assert result.returncode == 1
    blamed = {line.split(":")[0] for line in result.stderr.splitlines()}
    assert blamed == set(sources) - {"docs/architecture.md", "src/node/a/good.cc"}
