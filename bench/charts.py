#!/usr/bin/env python3
"""Draws SVG bar charts from the output of `l1bench SCENARIO --json`.

Each result becomes DIRECTORY/SCENARIO.svg. The result of `hits` is the headline chart.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

Row = dict[str, Any]
Tables = dict[str, list[Row]]

LIBRARY = "libl1cache"
DISPLAY_NAMES = {
    "hyperclock": "HyperClockCache",
    "uthash": "uthash + rwlock",
    "ck_hs": "ck_hs + ck_epoch",
    "bare": "hiredis, bare",
    "tracked": "hiredis, tracked",
}

WIDTH = 880
MARGIN = 20
HEADER_HEIGHT = 68
PANEL_HEADING_HEIGHT = 22
PANEL_GAP = 16
BAR_PITCH = 21
BAR_HEIGHT = 15
NAME_WIDTH = 122
FIGURE_WIDTH = 104

# The chart paints its own background: a page's theme need not be the one that the system prefers.
STYLE = """
text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #24292f }
.page { fill: #ffffff; stroke: #d0d7de }
.title { font-size: 17px; font-weight: 600 }
.heading, text.ours { font-weight: 600 }
.aside { fill: #57606a }
rect.ours { fill: #0b6bcb }
rect.theirs { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .page { fill: #0d1117; stroke: #30363d }
  .aside { fill: #9da7b3 }
  rect.ours { fill: #4c9ffe }
  rect.theirs { fill: #66707b }
}
"""


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    remark: str = ""
    ours: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    panels: dict[str, list[Bar]]
    shared_scale: bool = False


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def comparison_panels(
    rows: list[Row], heading: Callable[[Row], str], ns_per_unit: float = 1
) -> dict[str, list[Bar]]:
    panels: dict[str, list[Bar]] = {}
    for row in rows:
        name = "l1_get" if row["peer"] == "l1_source_get" else LIBRARY
        ours = Bar(name, row["l1_ns"] / ns_per_unit, ours=True)
        bars = panels.setdefault(heading(row), [ours])
        if row["peer_ns"] is not None:
            bars.append(Bar(row["peer"], row["peer_ns"] / ns_per_unit, f"{row['speedup']:.2f}×"))
    return panels


def hit_heading(row: Row) -> str:
    keys = plural(row["keys"], "key")
    case = {"hot": "One hot key", "zipf": f"Zipf, {keys}", "uniform": f"Uniform, {keys}"}
    return f"{case[row['case']]}, {plural(row['threads'], 'thread')}"


def sized_hit_heading(row: Row) -> str:
    return f"{row['key_bytes']:,} + {row['value_bytes']:,} bytes: {hit_heading(row)}"


def hit_chart(title: str, tables: Tables, heading: Callable[[Row], str] = hit_heading) -> Chart:
    # A round trip is so much longer that the other bars would vanish beside it.
    rows = [row for row in tables["cases"] if not row["peer"].startswith("hiredis")]
    explanation = "Nanoseconds per key; shorter is better. ×: the median ratio to libl1cache."
    return Chart(title, explanation, comparison_panels(rows, heading))


def misses_chart(tables: Tables, title: str = "Misses and writes") -> Chart:
    def heading(row: Row) -> str:
        return f"{row['case']}, {plural(row['threads'], 'thread')}"

    explanation = "Microseconds per key; shorter is better. ×: the median ratio to libl1cache."
    return Chart(title, explanation, comparison_panels(tables["cases"], heading, 1e3))


def latency_chart(title: str, rows: list[Row], name: str) -> Chart:
    panels = {
        percentile: [
            Bar(row[name], row[f"{percentile}_ns"], ours=row[name] != "hiredis") for row in rows
        ]
        for percentile in ("p50", "p99", "p99.9")
    }
    return Chart(title, "Nanoseconds; shorter is better.", panels)


def invalidation_chart(tables: Tables) -> Chart:
    panels = {
        row["case"]: [
            Bar("removal, p50", row["p50_ns"] / 1e3, ours=True),
            Bar("round trip, p50", row["trip_p50_ns"] / 1e3),
            Bar("removal, p99", row["p99_ns"] / 1e3, ours=True),
            Bar("round trip, p99", row["trip_p99_ns"] / 1e3),
        ]
        for row in tables["cases"]
    }
    title = "From another client's acknowledged write to the entry's removal"
    return Chart(title, "Microseconds; shorter is better.", panels, shared_scale=True)


def memory_chart(tables: Tables) -> Chart:
    smallest: dict[str, float] = {}
    for row in sorted(tables["entries"], key=lambda row: row["bytes_per_entry"]):
        smallest.setdefault(row["subject"], row["bytes_per_entry"])
    bars = [Bar(name, size, ours=name == LIBRARY) for name, size in smallest.items()]
    heading = f"{tables['entries'][0]['payload_bytes']} bytes of key and value"
    return Chart("Memory per entry", "Resident bytes; shorter is better.", {heading: bars})


def defence_chart(
    title: str, tables: Tables, heading: str, field: str, table: str = "cases"
) -> Chart:
    def bars(rows: list[Row], name: str, per_unit: float = 1) -> list[Bar]:
        return [
            Bar(row["case"], row[name] / per_unit, ours=not row["case"].endswith(("plain", "off")))
            for row in rows
        ]

    panels = {
        heading: bars(tables[table], field),
        "p99.9 latency of a read, ms": bars(tables["cases"], "p99.9_ns", 1e6),
    }
    explanation = "SQLite is the origin. Grey bars have no defence; shorter is better."
    return Chart(title, explanation, panels)


CHARTS: dict[str, Callable[[Tables], Chart]] = {
    "workload": lambda tables: latency_chart("Latency of a read", tables["speed"], "client"),
    "hits": lambda tables: hit_chart("The cost of a hit", tables),
    "sizes": lambda tables: hit_chart("Hits by key and value size", tables, sized_hit_heading),
    "mget": lambda tables: hit_chart("l1_mget of 32 keys against single lookups", tables),
    "churn": lambda tables: latency_chart("Latency of hits under churn", tables["cases"], "case"),
    "misses": misses_chart,
    "invalidation": invalidation_chart,
    "memory": memory_chart,
    "source-hits": lambda tables: hit_chart("A hit through a source against l1_get", tables),
    "write-behind": lambda tables: misses_chart(tables, "A write-behind put against l1_set"),
    "topology-hits": lambda tables: hit_chart("Hits against those on one plain server", tables),
    "stampede": lambda tables: defence_chart(
        "Every thread misses one key", tables, "Origin queries for the key", "per_key"
    ),
    "expiry": lambda tables: defence_chart(
        "A hot key keeps expiring", tables, "Origin queries per expiry", "per_expiry"
    ),
    "penetration": lambda tables: defence_chart(
        "Keys that do not exist", tables, "Origin queries per 100 reads", "origin_percent"
    ),
    "avalanche": lambda tables: defence_chart(
        "All keys expire, or Redis is killed",
        tables,
        "Origin queries in the busiest second",
        "peak_per_s",
        "origin",
    ),
    "races": lambda tables: defence_chart(
        "A write overtakes a slow load", tables, "Old values left in Redis", "old_stored"
    ),
}


def text(x: float, y: float, content: str, style: str, anchor: str = "start") -> str:
    position = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {position} class="{style}">{escape(content)}</text>'


def draw_bar(bar: Bar, x: float, y: float, length: float) -> list[str]:
    style = "ours" if bar.ours else "theirs"
    baseline = y + BAR_HEIGHT - 3
    label = figure(bar.value) + (f" ({bar.remark})" if bar.remark else "")
    size = f'width="{max(length, 1):.1f}" height="{BAR_HEIGHT}" rx="2"'
    return [
        text(x - 8, baseline, DISPLAY_NAMES.get(bar.name, bar.name), style, "end"),
        f'<rect x="{x:.0f}" y="{y:.0f}" {size} class="{style}"/>',
        text(x + length + 6, baseline, label, style),
    ]


def draw(chart: Chart, footer: str) -> str:
    columns = 2 if len(chart.panels) % 2 == 0 else 1
    panel_width = (WIDTH - 2 * MARGIN) / columns
    most_bars = max(len(bars) for bars in chart.panels.values())
    panel_height = PANEL_HEADING_HEIGHT + most_bars * BAR_PITCH + PANEL_GAP
    every_bar = [bar for bars in chart.panels.values() for bar in bars]
    shapes = [text(MARGIN, 32, chart.title, "title"), text(MARGIN, 52, chart.explanation, "aside")]
    for index, (heading, bars) in enumerate(chart.panels.items()):
        left = MARGIN + index % columns * panel_width
        top = HEADER_HEIGHT + index // columns * panel_height
        longest = max(bar.value for bar in (every_bar if chart.shared_scale else bars)) or 1
        shapes.append(text(left, top + 13, heading, "heading"))
        for place, bar in enumerate(bars):
            length = bar.value / longest * (panel_width - NAME_WIDTH - FIGURE_WIDTH)
            y = top + PANEL_HEADING_HEIGHT + place * BAR_PITCH
            shapes += draw_bar(bar, left + NAME_WIDTH, y, length)
    height = HEADER_HEIGHT + len(chart.panels) // columns * panel_height + 24
    if len(chart.panels) > 1 and not chart.shared_scale:
        footer = f"Each panel has its own scale. {footer}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" role="img">',
            f"<title>{escape(chart.title)}</title>",
            f"<style>{STYLE}</style>",
            f'<rect x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="8" class="page"/>',
            *shapes,
            text(MARGIN, height - 16, footer, "aside"),
            "</svg>\n",
        ]
    )


def convert(source: Path, directory: Path) -> Path:
    result = json.loads(source.read_bytes())
    scenario, setup = result["scenario"], result["setup"]
    if scenario not in CHARTS:
        sys.exit(f"{source}: `{scenario}` has no chart")
    machine = f"{setup['processor']}, {plural(setup['cores'], 'core')}, Redis {setup['redis']}"
    picture = draw(CHARTS[scenario](result["tables"]), f"l1bench {scenario} on {machine}.")
    directory.mkdir(parents=True, exist_ok=True)
    destination = directory / f"{scenario}.svg"
    destination.write_text(picture, encoding="utf-8")
    return destination


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, metavar="RESULT.json")
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="DIRECTORY")
    arguments = parser.parse_args()
    for source in arguments.results:
        try:
            print(convert(source, arguments.output))
        except OSError as error:
            sys.exit(str(error))
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"{source} is not a full result from `l1bench --json`: {error!r}")


if __name__ == "__main__":
    main()
