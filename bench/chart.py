#!/usr/bin/env python3
"""Draws the ratios that have targets, from `sandlot bench --json`, as an SVG for light and dark.

Usage: bench/chart.py REPORT.json >chart.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

WIDTH = 820
MARGIN = 20
TOP = 96
ROW_HEIGHT = 26
BARS_LEFT = 170
BARS_WIDTH = 380
LONGEST_AXIS = 3.0  # A longer bar is cut there. Its label has the figure.
GRID_STEP = 0.5

STYLE = """
svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4;
      --met: #2f6fde; --missed: #c2570c; font: 13px system-ui, sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --grid: #30363d;
        --met: #5b9bff; --missed: #f0883e }
}
text { fill: var(--ink) }
.paper { fill: var(--paper) }
.title { font-size: 16px; font-weight: 600 }
.faint { fill: var(--faint); font-size: 12px }
.grid { stroke: var(--grid) }
.target { stroke: var(--ink); stroke-width: 2 }
.met { fill: var(--met) }
.missed { fill: var(--missed) }
"""


@dataclass(frozen=True)
class Row:
    key: str
    ratio: float
    target: float
    measured: float
    baseline: float
    unit: str

    @property
    def verdict(self) -> str:
        return "met" if self.ratio <= self.target else "missed"


def rows_of(report: dict[str, Any]) -> list[Row]:
    return [
        Row(
            key,
            report["ratios"][key],
            case["target"],
            case["measured"]["p50"],
            case["baseline"]["p50"],
            case["unit"],
        )
        for key, case in report["cases"].items()
        if "target" in case and key != "fork_pause"  # That is snapshot_pause's other name.
    ]


def conditions_of(report: dict[str, Any]) -> str:
    hardware = report["hardware"]
    isolation = "KVM" if report["isolation"] == "kvm" else "emulated, so not a KVM host's times"
    parts = [
        f"{report['vmm']} {report['vmm_version']}, {isolation}",
        f"{hardware['cpus']} CPUs, {hardware['cpu']}",
    ]
    if report["scale_percent"] != 100:
        parts.append(f"scaled to {report['scale_percent']}%")
    return "; ".join(parts)


def text(x: float, y: float, content: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(content)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" class="{style}"/>'


def amount(value: float) -> str:
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def draw_grid(axis: float, bottom: float) -> Iterator[str]:
    for step in range(round(axis / GRID_STEP) + 1):
        x = BARS_LEFT + step * GRID_STEP / axis * BARS_WIDTH
        yield upright(x, TOP, bottom, "grid")
        yield text(x, TOP - 6, f"{step * GRID_STEP:g}", "faint", "middle")


def draw_row(row: Row, top: float, axis: float) -> Iterator[str]:
    line = top + ROW_HEIGHT / 2 + 4
    length = min(row.ratio, axis) / axis * BARS_WIDTH
    yield text(BARS_LEFT - 10, line, row.key, anchor="end")
    size = f'width="{length:.1f}" height="{ROW_HEIGHT - 12}" rx="2"'
    yield f'<rect x="{BARS_LEFT}" y="{top + 6}" {size} class="{row.verdict}"/>'
    target = BARS_LEFT + row.target / axis * BARS_WIDTH
    yield upright(target, top + 3, top + ROW_HEIGHT - 3, "target")
    yield text(BARS_LEFT + BARS_WIDTH + 14, line, f"{row.ratio:.2f} {row.verdict}", row.verdict)
    medians = f"{amount(row.measured)} / {amount(row.baseline)} {row.unit}"
    yield text(WIDTH - MARGIN, line, medians, "faint", "end")


def draw(report: dict[str, Any]) -> str:
    rows = rows_of(report)
    if not rows:
        raise ValueError("it has no ratio with a target")
    furthest = max(max(row.ratio, row.target) for row in rows)
    axis = min(math.ceil(furthest / GRID_STEP) * GRID_STEP, LONGEST_AXIS)
    bottom = TOP + len(rows) * ROW_HEIGHT
    height = bottom + MARGIN
    title = "Each case as a ratio to its baseline"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="8" class="paper"/>',
        text(MARGIN, 30, title, "title"),
        text(MARGIN, 50, conditions_of(report), "faint"),
        text(MARGIN, 67, "Shorter is better. The tick is the target.", "faint"),
        text(WIDTH - MARGIN, TOP - 6, "medians", "faint", "end"),
        *draw_grid(axis, bottom),
    ]
    for index, row in enumerate(rows):
        shapes.extend(draw_row(row, TOP + index * ROW_HEIGHT, axis))
    return "\n".join([*shapes, "</svg>"])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        print(draw(json.loads(Path(sys.argv[1]).read_bytes())))
    except (KeyError, TypeError) as error:
        sys.exit(f"{sys.argv[1]} is not what `sandlot bench --json` prints: {error!r}")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot draw {sys.argv[1]}: {error}")


if __name__ == "__main__":
    main()
