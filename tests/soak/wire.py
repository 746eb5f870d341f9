"""How each call is written in each API, and what its answer means."""

import json
import uuid

from support.api import WAIT
from support.envd import OCTETS, STREAM_TYPE, frame, read_frames

from soak.content import bytes_of, path_of
from soak.history import WRITES

LIFETIME = {"timeout": 30 * 86400}
OUTCOMES_BY_CODE = {"conflict": "conflict", "quota_exceeded": "quota", "not_found": "no_snapshot"}


def e2b_id_of(sandbox_id):
    return sandbox_id.removeprefix("sbx_").replace("-", "")


def native_id_of(handle):
    return f"sbx_{uuid.UUID(handle['sandboxID'])}"


def has_key(call):
    if call.api == "e2b":
        return call.action == "create"
    return call.action not in ("upload", "delete_snapshot")


def is_repeatable(call):
    return has_key(call) or (call.api, call.action) == ("native", "upload")


def command_of(call):
    return ["/bin/sh", "-c", f"printf %s {call.name} >>{path_of(call.name)}"]


def native_parts(call):
    path = f"/v1/sandboxes/{call.target}"
    source = call.snapshot and call.snapshot.id
    match call.action:
        case "create":
            return "POST", "/v1/sandboxes", {"template": source or "base"}
        case "command":
            return "POST", f"{path}:exec", {"command": command_of(call)}
        case "upload":
            return "PUT", f"{path}/files?path={path_of(call.name)}", bytes_of(call.name)
        case "snapshot":
            kind = "full" if call.with_memory else "disk"
            return "POST", f"{path}/snapshots", {"label": call.name, "snapshot_type": kind}
        case "fork":
            return "POST", f"{path}:fork", {"count": call.count}
        case "rollback":
            body = {"snapshot_name": source, "auto_restart": call.restarts}
            return "POST", f"{path}:rollback", body
        case "delete":
            return "DELETE", path, None
        case "delete_snapshot":
            return "DELETE", f"/v1/snapshots/{source}", None
    return "POST", f"{path}:{call.action}", None


def e2b_parts(call):
    path = f"/sandboxes/{e2b_id_of(call.target or '')}"
    source = call.snapshot and call.snapshot.id
    match call.action:
        case "create":
            return "POST", "/sandboxes", {"templateID": source or "base"} | LIFETIME
        case "command":
            program, *arguments = command_of(call)
            start = {"process": {"cmd": program, "args": arguments}, "stdin": False}
            return "POST", "/process.Process/Start", frame(start)
        case "upload":
            return "POST", f"/files?path={path_of(call.name)}", bytes_of(call.name)
        case "snapshot":
            return "POST", f"{path}/snapshots", {"name": call.name, "memory": call.with_memory}
        case "fork":
            return "POST", f"{path}/fork", {"count": call.count} | LIFETIME
        case "connect":
            return "POST", f"{path}/connect", LIFETIME
        case "delete":
            return "DELETE", path, None
        case "delete_snapshot":
            return "DELETE", f"/templates/{source}", None
    return "POST", f"{path}/pause", {"memory": call.action == "suspend"}


def request_for(call, server, envd_headers):
    method, path, body = (e2b_parts if call.api == "e2b" else native_parts)(call)
    origin = server.url
    if call.api == "native":
        headers = {"Authorization": f"Bearer {server.api.token}"} | WAIT
    elif call.action in WRITES:
        origin = server.data_url
        headers = envd_headers[call.target] | (OCTETS if call.action == "upload" else STREAM_TYPE)
    else:
        headers = {"X-API-KEY": server.env["E2B_API_KEY"]}
    headers["X-Request-Id"] = request_id_of(call)
    if has_key(call):
        headers["Idempotency-Key"] = call.name
    content = {"content" if isinstance(body, bytes) else "json": body}
    return server.http.build_request(method, origin + path, headers=headers, **content)


def request_id_of(call):
    return f"call-{call.number}.{call.repeats}."


def receipt_in(call, response):
    return response.json().get("operation_id" if call.api == "native" else "sandboxID")


def is_pending(response):
    return response.status_code == 202 and "operation" not in response.json()


def note_answer(call, response):
    if not response.is_success:
        call.answer = f"{response.status_code} {response.text:.300}"
        missing = "no_snapshot" if call.target is None else "gone"
        outcomes = {404: missing, 409: "conflict", 429: "quota"}
        call.outcome = outcomes.get(response.status_code, "broken")
        return
    call.outcome = "done"
    if call.action == "command":
        note_exit(call, response)
    elif response.status_code == 202:
        note_operation(call, response.json()["operation"])
    elif call.action == "create":
        call.receipt, call.born = receipt_in(call, response), [native_id_of(response.json())]
    elif call.action == "fork":
        note_children(call, response.json(), lambda child: native_id_of(child["sandbox"]))
    elif call.action == "connect" and response.status_code == 200:
        call.outcome = "already"


def note_exit(call, response):
    if call.api == "native":
        ending = response.json()
        succeeded = ending["exit_code"] == 0
    else:
        ending = list(read_frames([response.content]))[-2:]
        succeeded = ending[0].get("event", {}).get("end", {}).get("exitCode") == 0
    if not succeeded:
        call.outcome, call.answer = "broken", json.dumps(ending)


def note_operation(call, operation):
    call.receipt = call.answer = operation["id"]
    result = operation["result"] or {}
    if call.action == "create":
        call.born = [operation["target_id"]]
    if operation["state"] != "succeeded":
        call.outcome = OUTCOMES_BY_CODE.get(operation["terminal_error_code"], "broken")
        call.answer += f" {(operation['terminal_error'] or {}).get('message')}"
    elif call.action == "fork":
        note_children(call, result["results"], lambda child: child["sandbox_id"])
    elif (result["controller_response"] or {}).get("already_completed"):
        call.outcome = "already"


def note_children(call, children, id_of):
    call.born = [id_of(child) for child in children if "error" not in child]
    call.child_errors = [child["error"]["message"] for child in children if "error" in child]
