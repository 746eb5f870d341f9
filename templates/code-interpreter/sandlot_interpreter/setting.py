"""What a kernel must take on before it runs a cell. It travels in the request's metadata."""

from typing import TypedDict

KEY = "sandlot"


class Setting(TypedDict):
    reseed: bool  # The kernel has not run in this sandbox before: it is new, or a clone.
    environment: dict[str, str]  # From now on.
    cell_environment: dict[str, str]  # For this cell only.
