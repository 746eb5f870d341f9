"""Describes a matplotlib figure by what is drawn in it, so that a client can draw it again."""

import re
from collections.abc import Iterable
from typing import Any

from .values import MAX_VALUES, plain

Json = dict[str, Any]


def describe(figure: Any) -> Json:
    charts = [_describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure._suptitle.get_text() if figure._suptitle else None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": charts}
    return charts[0] | {"title": charts[0]["title"] or title} if charts else unknown(title)


def unknown(title: str | None) -> Json:
    return {"type": "unknown", "title": title, "elements": []}


def _describe_axes(axes: Any) -> Json:
    title = next(filter(None, map(axes.get_title, ("center", "left", "right"))), None)
    for recognize in (_pie, _bars, _boxes, _scatter, _lines):
        if chart := recognize(axes):
            return {"title": title} | chart
    return unknown(title)


def _of_kind(artists: Iterable[Any], name: str) -> list[Any]:
    return [artist for artist in artists if type(artist).__name__ == name]


def _name(artist: Any, fallback: str) -> str:
    label: str = artist.get_label() or "_"
    return fallback if label.startswith("_") else label


def _labels(axes: Any) -> Json:
    found = {}
    for letter, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = re.search(r"\(([^()]+)\)\s*$|\[([^][]+)\]\s*$", label)
        found[f"{letter}_label"] = label or None
        found[f"{letter}_unit"] = (unit[1] or unit[2]) if unit else None
    return found


def _ticks(axis: Any) -> dict[float, str]:
    places = axis.get_majorticklocs()
    labels = map(str, axis.get_major_formatter().format_ticks(places))
    return dict(zip(places, labels, strict=True))


def _namer(axis: Any) -> Any:
    """Names a place on the axis by its category, or else by its number."""
    numeric = type(axis.get_major_formatter()).__name__ == "ScalarFormatter"
    ticks = {} if numeric or _scale(axis) == "datetime" else _ticks(axis)

    def name(place: float) -> str:
        nearest = min(ticks, key=lambda tick: abs(tick - place), default=None)
        if nearest is not None and abs(nearest - place) <= 0.5:
            return ticks[nearest]
        return str(_values(axis, [place])[0]) if _scale(axis) == "datetime" else f"{place:.12g}"

    return name


def _scale(axis: Any) -> str:
    converter = type(axis.converter).__name__
    if "Date" in converter or converter == "PeriodConverter":
        return "datetime"
    return "categorical" if "Category" in converter else str(axis.get_scale())


def _values(axis: Any, places: Iterable[float]) -> list[Any]:
    numbers = [plain(float(place)) for place in places]
    if _scale(axis) != "datetime":
        return numbers
    return [None if number is None else _date(axis, number) for number in numbers]


def _date(axis: Any, number: float) -> str:
    # pandas draws a regular time series by the numbers of its periods.
    if type(axis.converter).__name__ == "PeriodConverter":
        from pandas import Period

        return str(Period(ordinal=int(number), freq=axis.freq).start_time.isoformat())
    from matplotlib.dates import num2date

    return str(num2date(number).replace(tzinfo=None).isoformat())


def _pie(axes: Any) -> Json | None:
    elements = [
        {
            "label": wedge.get_label(),
            # matplotlib works the angles out in single precision.
            "angle": round(abs(float(wedge.theta2 - wedge.theta1)), 4),
            "radius": float(wedge.r),
        }
        for wedge in _of_kind(axes.patches, "Wedge")
    ]
    return {"type": "pie", "elements": elements} if elements else None


def _bars(axes: Any) -> Json | None:
    elements = []
    for number, group in enumerate(_of_kind(axes.containers, "BarContainer")):
        upright = group.orientation != "horizontal"
        name = _namer(axes.xaxis if upright else axes.yaxis)
        elements += [
            {
                "label": name(bar.get_center()[0 if upright else 1]),
                "group": _name(group, f"Group {number}"),
                "value": plain(bar.get_height() if upright else bar.get_width()),
            }
            for bar in group
        ]
    return {"type": "bar", "elements": elements} | _labels(axes) if elements else None


def _boxes(axes: Any) -> Json | None:
    """boxplot() leaves only lines: for each box two whiskers, two caps, a median and outliers."""
    lines = [line.get_xydata().tolist() for line in axes.lines]
    for across, axis in enumerate((axes.xaxis, axes.yaxis)):
        boxes = [
            box for start in range(len(lines)) if (box := _box(lines[start : start + 7], across))
        ]
        if boxes:
            name = _namer(axis)
            elements = [box | {"label": name(box["label"])} for box in boxes]
            return {"type": "box_and_whisker", "elements": elements} | _labels(axes)
    return None


def _box(lines: list[list[list[float]]], across: int) -> Json | None:
    if [len(line) for line in lines[:5]] != [2] * 5:
        return None
    along = 1 - across
    low, high, low_cap, high_cap, median = lines[:5]
    place = low[0][across]
    if (
        any(point[across] != place for point in low + high)
        or any(point[along] != low[1][along] for point in low_cap)
        or any(point[along] != high[1][along] for point in high_cap)
        or median[0][along] != median[1][along]
    ):
        return None
    beyond = (point for line in lines[5:] for point in line if point[across] == place)
    return {
        "label": place,
        "min": low[1][along],
        "first_quartile": low[0][along],
        "median": median[0][along],
        "third_quartile": high[0][along],
        "max": high[1][along],
        "outliers": [p[along] for p in beyond if not low[1][along] <= p[along] <= high[1][along]],
    }


def _scatter(axes: Any) -> Json | None:
    groups = _of_kind(axes.collections, "PathCollection")
    series = [(_name(each, f"Group {n}"), each.get_offsets()) for n, each in enumerate(groups)]
    return _points("scatter", axes, series)


def _lines(axes: Any) -> Json | None:
    # Rules, such as axhline()'s, are not in the data's coordinates.
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]
    series = [(_name(each, f"Line {n}"), each.get_xydata()) for n, each in enumerate(lines)]
    return _points("line", axes, series)


def _points(kind: str, axes: Any, series: list[tuple[str, Any]]) -> Json | None:
    if not 0 < sum(points.size for _, points in series) <= MAX_VALUES:
        return None
    chart: Json = {"type": kind, "elements": []} | _labels(axes)
    for label, points in series:
        xs, ys = _values(axes.xaxis, points[:, 0]), _values(axes.yaxis, points[:, 1])
        chart["elements"].append({"label": label, "points": list(zip(xs, ys, strict=True))})
    for letter, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        ticks = _ticks(axis)
        chart[f"{letter}_ticks"] = _values(axis, ticks)
        chart[f"{letter}_tick_labels"] = list(ticks.values())
        chart[f"{letter}_scale"] = _scale(axis)
    return chart
