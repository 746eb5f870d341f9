"""The references of commands and of settings."""

import itertools
from typing import Any

from blocks import code, page, table

Entry = dict[str, Any]

PAGES_BY_TABLE = {
    "builds": "[Building templates](../templates.md)",
    "capacity": "[Limits](../limits.md)",
    "cluster": "[A fleet](../fleet.md)",
    "egress": "[Network](../network.md#for-operators)",
    "images": "[Images](../images.md#for-operators)",
    "kubernetes": "[Kubernetes resources](../kubernetes-resources.md)",
    "postgres": "[PostgreSQL](../postgres.md)",
    "s3": "[The object store](../object-store.md)",
    "tls": "[TLS](../configuration.md#tls)",
    "vmm": "[Virtual machine monitors](../vmms.md)",
}


def option_table(options: list[Entry]) -> str:
    rows = [
        (code(f"{', '.join(option['names'])} {option['value']}".strip()), option["help"])
        for option in options
    ]
    return table(("Option", "Meaning"), rows)


def command_page(described: list[Entry]) -> str:
    commands = [command for command in described if not command["members"]]
    common = [
        option
        for option in commands[0]["options"]
        if all(option in command["options"] for command in commands)
    ]
    blocks = [
        "# Commands",
        "[The command line](../cli.md) says how commands find their server and how they behave. "
        "Defaults are in parentheses. Every command takes these options:",
        option_table(common),
    ]
    for heading, section in itertools.groupby(commands, lambda command: command["heading"]):
        blocks.append(f"## {heading}")
        for command in section:
            usage = f"sandlot {command['name']} [OPTIONS] {command['operands']}".strip()
            example = "\n".join(line.strip() for line in command["example"].splitlines())
            blocks += [
                f"### {command['name']}",
                f"{command['summary']}.",
                code(usage),
                option_table([option for option in command["options"] if option not in common]),
                f"```sh\n{example}\n```",
            ]
    return page(blocks)


def configuration_page(keys: list[Entry]) -> str:
    def table_of(key: Entry) -> str:
        return str(key["name"].rpartition(".")[0])

    blocks = [
        "# Settings",
        "Every key of [the configuration file](../configuration.md). "
        "A key without a default is unset.",
    ]
    for name, section in itertools.groupby(sorted(keys, key=table_of), table_of):
        rows = [
            (code(key["name"].rpartition(".")[2]), key["default"], key["meaning"])
            for key in section
        ]
        blocks += [
            f"## `[{name}]`" if name else "## Outside any table",
            f"See {PAGES_BY_TABLE[name]}." if name in PAGES_BY_TABLE else "",
            table(("Key", "Default", "Meaning"), rows),
        ]
    return page(blocks)
