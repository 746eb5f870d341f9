"""Checks what the server says against api/openapi/."""

import functools
import json
import re
from dataclasses import dataclass

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from support.settings import REPO


def merge(whole, part):
    if isinstance(whole, dict) and isinstance(part, dict):
        return whole | {key: merge(whole.get(key), value) for key, value in part.items()}
    if isinstance(whole, list) and isinstance(part, list):
        return whole + [item for item in part if item not in whole]
    return part


PARTS = [json.loads(path.read_text()) for path in sorted(REPO.glob("api/openapi/*.json"))]
DOCUMENT = functools.reduce(merge, PARTS)
METHODS = ("get", "post", "put", "patch", "delete")

STATUSES_BY_ERROR_CODE = {
    "invalid_request": {400, 405, 413, 415, 416, 422},
    "unauthorized": {401},
    "forbidden": {403},
    "not_found": {404},
    "conflict": {409},
    "idempotency_conflict": {409},
    "failed_precondition": {412},
    "quota_exceeded": {429},
    "rate_limited": {429},
    "internal": {500},
    "capacity_unavailable": {503},
    "service_unavailable": {503},
}
RETRYABLE_CODES = {"rate_limited", "internal", "capacity_unavailable", "service_unavailable"}

# The ids of the operations that have answered with success in this run.
exercised = set()


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    spec: dict

    @property
    def id(self):
        return self.spec["operationId"]

    @property
    def needs_idempotency_key(self):
        parameters = map(resolve, self.spec.get("parameters", []))
        return any(p["name"] == "Idempotency-Key" and p.get("required") for p in parameters)

    @property
    def on_data_plane(self):
        return "data plane" in self.spec["tags"]


def operations_in(document):
    return [
        Operation(method.upper(), path, item[method])
        for path, item in document["paths"].items()
        for method in METHODS
        if method in item
    ]


OPERATIONS = operations_in(DOCUMENT)


def resolve(node):
    if "$ref" not in node:
        return node
    return functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], DOCUMENT)


def find_operation(method, path):
    method = "GET" if method == "HEAD" else method
    path = re.sub("^/api/v1/", "/v1/", path)
    for operation in OPERATIONS:
        # A colon begins an action, except in the key of an upload.
        pattern = re.sub(r"\{\w+\}", "[^/:]+", operation.path.replace("{key}", "[^/]+"))
        if operation.method == method and re.fullmatch(pattern, path):
            return operation
    return None


def closed(node):
    """Inlines references and forbids unlisted fields, which the published schemas must allow."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: closed(value) for key, value in resolve(node).items()}
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


@functools.cache
def validator(schema_json):
    formats = Draft202012Validator.FORMAT_CHECKER
    return Draft202012Validator(closed(json.loads(schema_json)), format_checker=formats)


def named(schema_name):
    return {"$ref": f"#/components/schemas/{schema_name}"}


def check_value(value, schema, where):
    if error := best_match(validator(json.dumps(schema)).iter_errors(value)):
        raise AssertionError(
            f"{where} breaks the OpenAPI document at {error.json_path}: {error.message:.300}\n"
            f"{json.dumps(value):.2000}"
        )


def check_error(response):
    error = response.json()
    assert response.status_code in STATUSES_BY_ERROR_CODE[error["code"]], error
    assert error["retryable"] == (error["code"] in RETRYABLE_CODES), error
    assert error["request_id"] in (None, response.headers["x-request-id"]), error


def check_response(operation, response):
    """Returns the schema of the body or, for an event stream, of each event."""
    where = f"{operation.method} {operation.path} {response.status_code}"
    documented = operation.spec["responses"].get(str(response.status_code))
    assert documented, f"{where} is not documented: {response.text}"
    if not operation.on_data_plane:
        assert response.headers.get("x-request-id"), f"{where} has no x-request-id"
    if response.status_code == 204:
        exercised.add(operation.id)
        return None
    media_type = response.headers.get("content-type", "").split(";")[0]
    content = resolve(documented)["content"].get(media_type)
    assert content, f"{where} has the undocumented content type {media_type!r}"
    if media_type == "application/json" and response.request.method != "HEAD":
        check_value(response.json(), content["schema"], where)
        if content["schema"] == named("Error"):
            check_error(response)
    if response.is_success:
        exercised.add(operation.id)
    return content["schema"]


def check_unrouted(response, on_data_plane):
    """A request that matches no operation must get an error of the usual shape."""
    where = f"{response.request.method} {response.url.path} {response.status_code}"
    assert response.is_client_error, f"{where} is not documented: {response.text}"
    check_value(response.json(), named("DataPlaneError" if on_data_plane else "Error"), where)
    if not on_data_plane:
        check_error(response)
