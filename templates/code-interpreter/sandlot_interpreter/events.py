"""Turns Jupyter's messages into the events of E2B's protocol."""

import time
from typing import Any

Event = dict[str, Any]

DATA_TYPE = "application/vnd.sandlot.data+json"
CHART_TYPE = "application/vnd.sandlot.chart+json"
FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    DATA_TYPE: "data",
    CHART_TYPE: "chart",
}


def translate(kind: str, content: dict[str, Any]) -> Event | None:
    match kind:
        case "execute_input":
            return {"type": "number_of_executions", "execution_count": content["execution_count"]}
        case "stream":
            return {"type": content["name"], "text": content["text"], "timestamp": time.time_ns()}
        case "execute_result" | "display_data" | "update_display_data":
            return _result(content["data"], is_main=kind == "execute_result")
        case "error":
            return error(content["ename"], content["evalue"], "\n".join(content["traceback"]))
    return None


def error(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def _result(forms: dict[str, Any], is_main: bool) -> Event:
    event: Event = {"type": "result", "is_main_result": is_main}
    for mime_type, value in forms.items():
        if field := FIELDS.get(mime_type):
            event[field] = value.strip() if field in ("png", "jpeg", "pdf") else value
        else:
            event.setdefault("extra", {})[mime_type] = value
    text = event.get("text")
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        event["text"] = text[1:-1]
    return event
