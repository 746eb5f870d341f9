"""The forms of a Python result beyond IPython's own: JSON, a data frame's columns, a chart."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from IPython.core.formatters import BaseFormatter
from IPython.display import display

from . import charts
from .events import CHART_TYPE, DATA_TYPE
from .values import MAX_VALUES, plain


def install(shell: Any) -> None:
    formatters = shell.display_formatter.formatters
    formatters[DATA_TYPE] = _Formatter("pandas", "DataFrame", _columns)
    formatters[CHART_TYPE] = _Formatter("matplotlib.figure", "Figure", _chart)
    for kind in (dict, list):
        formatters["application/json"].for_type(kind, _as_json)
    with contextlib.suppress(ImportError):
        _show_saved_images()


class _Formatter(BaseFormatter):
    """For one class, which need not be imported yet. IPython's own table will not do, since
    matplotlib's backend empties it of figures."""

    def __init__(self, module: str, name: str, describe: Callable[[Any], object]) -> None:
        super().__init__()
        self._module, self._name, self._describe = module, name, describe

    def __call__(self, value: object) -> object:
        kind = getattr(sys.modules.get(self._module), self._name, ())
        return self._describe(value) if isinstance(value, kind) else None


def _as_json(value: object) -> object:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None


def _columns(frame: Any) -> dict[str, Any] | None:
    if frame.size > MAX_VALUES:
        return None
    return {str(name): [plain(each) for each in column] for name, column in frame.items()}


def _chart(figure: Any) -> dict[str, Any]:
    try:
        return charts.describe(figure)
    except Exception:
        # A figure can hold anything, and its picture must arrive all the same.
        return charts.unknown(None)


def _show_saved_images() -> None:
    """An image that a cell saves to a file is a result too, as E2B's users expect."""
    from PIL.Image import Image

    save = Image.save

    @functools.wraps(save)
    def save_and_show(image: Any, fp: Any, *others: Any, **named: Any) -> None:
        save(image, fp, *others, **named)
        by_cell = sys._getframe(1).f_globals.get("__name__") == "__main__"
        if (
            by_cell
            and isinstance(fp, str | os.PathLike)
            and image.mode in ("1", "L", "P", "RGB", "RGBA")
        ):
            display(image)

    Image.save = save_and_show
