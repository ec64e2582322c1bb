"""The board as static pages that need no server and load nothing from elsewhere."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from unlearnbench.leaderboard.columns import KEY, RULES, cells
from unlearnbench.leaderboard.ranking import Standing, Table
from unlearnbench.reporting.html import render
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import mean, spread
from unlearnbench.results.scorecard import slug
from unlearnbench.system.files import write_file


class Axis(NamedTuple):
    label: str
    low: float
    step: float
    steps: int

    def at(self, value: float) -> float:
        """The share of the axis at which `value` lies."""
        return min(max((value - self.low) / (self.step * self.steps), 0), 1)

    def ticks(self) -> list[float]:
        return [self.low + n * self.step for n in range(self.steps + 1)]


def axis(label: str, values: Sequence[float]) -> Axis:
    span = max(max(values) - min(values), 0.05)
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(factor * power for factor in (1, 2, 5, 10) if span / (factor * power) <= 6)
    low = math.floor(min(values) / step) * step
    return Axis(label, low, step, max(1, math.ceil((max(values) - low) / step)))


def trade_off(table: Table) -> dict[str, object]:
    """RA against the ranking's figure. Failed methods would crowd the rest, and are left out."""
    rows = [r for r in table.standings if r.qualifies or r.entry.card.method.role == "reference"]
    rows = rows or table.standings
    ra = [mean([card.metrics for card in row.entry.cards], "ra") or 0 for row in rows]
    label = "Distance from the retrained model" if table.by_distance else "DP of retained groups"
    x, y = axis(f"{label} (lower is better)", [row.score for row in rows]), axis("RA, %", ra)
    points, taken = [], list[tuple[float, float]]()
    for row, value in zip(rows, ra, strict=True):
        across, up = x.at(row.score), y.at(value)
        if named := all(abs(across - a) > 0.17 or abs(up - b) > 0.05 for a, b in taken):
            taken.append((across, up))
        points.append((row, across, up, named))
    return {"x": x, "y": y, "points": points}


def page_of(row: Standing) -> str:
    return f"method-{slug(row.entry.card.method.name)}.html"


def write_site(tables: Sequence[Table], folder: Path) -> Path:
    shared = {
        "cells": cells,
        "page_of": page_of,
        "metrics": METRICS,
        "mean": mean,
        "spread": spread,
    }
    pages: dict[str, list[tuple[Table, Standing]]] = {}
    for table in tables:
        for row in table.standings:
            pages.setdefault(page_of(row), []).append((table, row))
    for name, results in pages.items():
        write_file(folder / name, render(__package__, "method.html", results=results, **shared))
    index = render(
        __package__,
        "index.html",
        tables=tables,
        rules=RULES,
        key=KEY,
        trade_off=trade_off,
        **shared,
    )
    write_file(folder / "index.html", index)
    return folder / "index.html"
