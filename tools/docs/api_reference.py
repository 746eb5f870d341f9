"""The references of routes and of their objects."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blocks import code, page, table

Node = dict[str, Any]

METHODS = ("get", "post", "put", "patch", "delete")
OBJECTS = "api-objects.md"
BOUNDS = {
    "default": "Default {}",
    "minimum": "At least {}",
    "maximum": "At most {}",
    "maxLength": "Length at most {}",
    "maxItems": "At most {} items",
    "maxProperties": "At most {} entries",
    "pattern": "Matches {}",
}


def merge(whole: Any, part: Any) -> Any:
    """As the server joins the document's parts."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return whole | {key: merge(whole.get(key), value) for key, value in part.items()}
    if isinstance(whole, list) and isinstance(part, list):
        return whole + [item for item in part if item not in whole]
    return part


def literal(value: Any) -> str:
    return code(value if isinstance(value, str) and value else json.dumps(value))


def type_of(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}]({OBJECTS}#{name.lower()})"
    if "const" in schema or "enum" in schema:
        return ", ".join(map(literal, schema.get("enum") or [schema["const"]]))
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(type_of, choices))
    kinds = schema.get("type", "any")
    names = {}
    if "items" in schema:
        names["array"] = f"array of {type_of(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        names["object"] = f"map to {type_of(values)}"
    return " or ".join(
        names.get(kind, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds)
    )


def notes_on(schema: Node) -> str:
    bounds = [
        text.format(literal(schema[key])) + "." for key, text in BOUNDS.items() if key in schema
    ]
    return " ".join([schema.get("description", ""), *bounds]).strip()


def fields_of(schema: Any, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """Those of objects that have no name of their own too."""
    if not isinstance(schema, dict):
        return
    for name, field in schema.get("properties", {}).items():
        mark = "\\*" if name in schema.get("required", []) else ""
        notes = notes_on(field) if isinstance(field, dict) else ""
        yield code(prefix + name) + mark, type_of(field), notes
        yield from fields_of(field, f"{prefix}{name}.")
    yield from fields_of(schema.get("items"), prefix.removesuffix(".") + "[].")
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from fields_of(choice, prefix)


def field_table(schema: Any) -> str:
    return table(("Field", "Type", "Notes"), fields_of(schema))


def content_of(body: Node) -> str:
    return "; ".join(
        type_of(content.get("schema")) if kind == "application/json" else code(kind)
        for kind, content in body.get("content", {}).items()
    )


def json_schema_of(body: Node) -> Any:
    return body.get("content", {}).get("application/json", {}).get("schema")


def resolve(document: Node, node: Node) -> Node:
    for part in node.get("$ref", "#").split("/")[1:]:
        node = document = document[part]
    return node


def operation_blocks(document: Node, item: Node, operation: Node) -> Iterator[str]:
    yield f"{operation['summary']}. {operation.get('description', '')}".strip()
    if operation.get("x-sandlot-fleet-only"):
        yield "Only a fleet serves this."
    parameters = item.get("parameters", []) + operation.get("parameters", [])
    rows = [
        (
            code(each["name"]) + ("\\*" if each.get("required") else ""),
            each["in"],
            type_of(each.get("schema")),
            notes_on(each.get("schema", {}) | each),
        )
        for each in (resolve(document, parameter) for parameter in parameters)
    ]
    yield table(("Parameter", "In", "Type", "Notes"), rows)
    if body := resolve(document, operation.get("requestBody", {})):
        yield f"**Body:** {content_of(body)}"
        yield field_table(json_schema_of(body))
    usual_errors = []
    for status, given in sorted(operation["responses"].items()):
        if "$ref" in given and status >= "400":
            usual_errors.append(status)
            continue
        answer = resolve(document, given)
        yield f"**{status}:** {answer['description']} {content_of(answer)}".strip()
        yield field_table(json_schema_of(answer))
    if usual_errors:
        yield f"[Errors](#errors): {', '.join(usual_errors)}."


def route_page(document: Node) -> str:
    sections: dict[str, list[str]] = {}
    errors = set()
    for path, item in document["paths"].items():
        for method in filter(item.__contains__, METHODS):
            operation = item[method]
            section = sections.setdefault(operation["tags"][0], [])
            section += [f"### `{method.upper()} {path}`"]
            section += operation_blocks(document, item, operation)
            errors |= {
                (status, resolve(document, given)["description"])
                for status, given in operation["responses"].items()
                if "$ref" in given and status >= "400"
            }
    blocks = [
        "# Routes",
        document["info"]["description"],
        "[The native API](../api.md) explains the whole. A \\* marks what is required.",
    ]
    for tag, section in sections.items():
        blocks += [f"## {tag.capitalize()}", *section]
    return page([*blocks, "## Errors", table(("Status", "Meaning"), sorted(errors))])


def object_page(document: Node) -> str:
    blocks = ["# Objects", "What [the routes](api.md) take and give. A \\* marks what is required."]
    for name, schema in sorted(document["components"]["schemas"].items()):
        kind = "" if "properties" in schema else f"Type: {type_of(schema)}."
        blocks += [f"## {name}", f"{kind} {notes_on(schema)}".strip(), field_table(schema)]
    return re.sub(rf"\({OBJECTS}#", "(#", page(blocks))


def api_pages(folder: Path) -> dict[str, str]:
    parts = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
    document = functools.reduce(merge, parts)
    return {"api.md": route_page(document), OBJECTS: object_page(document)}
