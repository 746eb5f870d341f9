"""Turns numpy's and pandas' values into JSON's."""

import math
from typing import Any

# A data frame or a chart with more is sent without its numbers.
MAX_VALUES = 1_000_000


def plain(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        value = str(value) if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
