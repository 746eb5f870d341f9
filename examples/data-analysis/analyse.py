"""Analyses sales.csv in a sandbox, and saves a chart as revenue.png in the current folder."""

import base64
import sys
from pathlib import Path
from typing import Any

from e2b_code_interpreter import Sandbox

# A model would write these cells. Variables last from one to the next.
LOAD = """
import pandas as pd
sales = pd.read_csv("sales.csv")
sales["revenue"] = sales.cups * sales.price
sales.groupby("drink", as_index=False).revenue.sum().sort_values("revenue", ascending=False)
"""
DRAW = """
by_month = sales.pivot(index="month", columns="drink", values="revenue")
by_month.plot.bar(title="Revenue by month", rot=0);
"""


def result_of(sandbox: Sandbox, cell: str) -> Any:
    execution = sandbox.run_code(cell)
    if execution.error:
        sys.exit(execution.error.traceback)
    return execution.results[0]


def main() -> None:
    # The very first create waits while the server makes the template.
    with Sandbox.create(timeout=900, request_timeout=900) as sandbox:
        sandbox.files.write("sales.csv", Path(__file__).with_name("sales.csv").read_bytes())

        totals = result_of(sandbox, LOAD).data
        for drink, revenue in zip(totals["drink"], totals["revenue"], strict=True):
            print(f"{drink:10}{revenue:8.2f}")

        figure = result_of(sandbox, DRAW)
        Path("revenue.png").write_bytes(base64.b64decode(figure.png))
        print(f"Saved '{figure.chart.title}' as revenue.png")


if __name__ == "__main__":
    main()
