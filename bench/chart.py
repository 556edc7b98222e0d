#!/usr/bin/env python3
"""Usage: bench/chart.py RESULTS.json CHART.svg

Draws each row that has a target as a bar, and prints all rows as the tables of docs/performance.md.
"""

import json
import sys
from html import escape
from pathlib import Path
from typing import Any

Rows = dict[str, dict[str, Any]]

LABEL_WIDTH = 170
TARGET_WIDTH = 220
LINE_HEIGHT = 22
LONGEST_BAR = 1.6  # in targets


def ratio(row: dict[str, Any]) -> float:
    return float(row["ours"] / row["peer"])


def share_of_target(row: dict[str, Any]) -> float:
    """The target of a time is an upper bound."""
    share: float = ratio(row) / row["target"]
    return 1 / share if row["unit"] == "seconds" else share


def chart(rows: Rows) -> str:
    height = (len(rows) + 2) * LINE_HEIGHT
    line = LABEL_WIDTH + TARGET_WIDTH
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{height}" font-family="sans-serif" '
             'font-size="13"><rect width="100%" height="100%" fill="white"/>',
             f'<text x="{line}" y="16" text-anchor="middle">target</text>']
    for place, (key, row) in enumerate(rows.items(), start=1):
        share = share_of_target(row)
        top = place * LINE_HEIGHT + 4
        colour = "#2a7f62" if share >= 1 else "#c8553d"
        note = escape(f"{ratio(row):.2f} x {row['against']}")
        parts += [f'<text x="{LABEL_WIDTH - 8}" y="{top + 12}" text-anchor="end">{key}</text>',
                  f'<rect x="{LABEL_WIDTH}" y="{top}" width="{min(share, LONGEST_BAR) * TARGET_WIDTH:.0f}" '
                  f'height="15" fill="{colour}"/>',
                  f'<text x="{LABEL_WIDTH + LONGEST_BAR * TARGET_WIDTH + 8:.0f}" y="{top + 12}">{note}</text>']
    parts.append(f'<line x1="{line}" x2="{line}" y1="22" y2="{height - 14}" stroke="black"/></svg>')
    return "\n".join(parts) + "\n"


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def tables(targeted: Rows, others: Rows) -> str:
    lines = ["| Key | Ours | Peer | Ratio | Against | Target |", "|---|--:|--:|--:|---|---|"]
    for key, row in targeted.items():
        verdict = "met" if share_of_target(row) >= 1 else "**missed**"
        lines.append(f"| `{key}` | {figure(row['ours'])} | {figure(row['peer'])} | {ratio(row):.2f} | "
                     f"{row['against']} | {row['target']:g}, {verdict} |")
    lines += ["", "| Key | Ours | Unit | Peer | Ratio | Against |", "|---|--:|---|--:|--:|---|"]
    for key, row in others.items():
        shown = f"{ratio(row):.2f}" if row["peer"] else ""
        lines.append(f"| `{key}` | {figure(row['ours'])} | {row['unit']} | {figure(row['peer'])} | {shown} | "
                     f"{row.get('against', '')} |")
    return "\n".join(lines)


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        sys.exit(__doc__)
    rows: Rows = json.loads(Path(arguments[0]).read_text())
    targeted = {key: row for key, row in rows.items() if "target" in row and row["peer"]}
    Path(arguments[1]).write_text(chart(targeted))
    print(tables(targeted, {key: row for key, row in rows.items() if key not in targeted}))


if __name__ == "__main__":
    main(sys.argv[1:])
