"""The board as static pages that need no server and load nothing from elsewhere."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from unlearnbench.leaderboard import columns, links, reasons
from unlearnbench.leaderboard.columns import LAYOUTS, Cell, cells
from unlearnbench.leaderboard.formats import as_csv, as_json
from unlearnbench.leaderboard.frontier import quality_against_cost
from unlearnbench.leaderboard.overview import destinations
from unlearnbench.leaderboard.ranking import Standing, Table
from unlearnbench.reporting.figures.export import library
from unlearnbench.reporting.figures.one_run import figures_of
from unlearnbench.reporting.figures.style import Figure
from unlearnbench.reporting.html import render
from unlearnbench.reporting.run import Run, runs_of
from unlearnbench.results.metrics import METRICS
from unlearnbench.system.files import write_file

# These cells have their own places in a row. The others follow the verdict, in order.
PLACED = ("Rank", "Method", "Verdict", "Falls short", "Seeds", "Status")


class Line(NamedTuple):
    """One entry, with all that the pages show of it."""

    table: Table
    standing: Standing
    run: Run
    cells: dict[str, Cell]

    @property
    def figures(self) -> dict[str, Cell]:
        return {name: cell for name, cell in self.cells.items() if name not in PLACED}


class Section(NamedTuple):
    table: Table
    lines: list[Line]
    plot: Figure | None

    @property
    def on_request(self) -> list[str]:
        return [METRICS[name].label for name in LAYOUTS[self.table.rule].minor]


def section_of(table: Table) -> Section:
    runs = runs_of([row.entry.cards for row in table.standings])
    pairs = zip(table.standings, runs, strict=True)
    lines = [Line(table, row, run, cells(table, row)) for row, run in pairs]
    plot = destinations(table) if table.rule == "fairness" else quality_against_cost(table)
    return Section(table, lines, plot)


def headlines(tables: Sequence[Table]) -> dict[str, str]:
    """Return each table's heading by its protocol's id: the full title where two are alike."""
    short = Counter(reasons.headline(table.protocol) for table in tables)
    return {
        protocol.id: text if short[text := reasons.headline(protocol)] == 1 else protocol.title
        for protocol in (table.protocol for table in tables)
    }


def repository() -> str | None:
    """Return the repository's address, which a GitHub workflow that builds the site knows."""
    server, name = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
    return f"{server}/{name}" if server and name else None


def write_site(tables: Sequence[Table], folder: Path) -> Path:
    titles = headlines(tables)

    def write_page(name: str, template: str, **values: object) -> None:
        shared: dict[str, object] = {
            "columns": columns,
            "links": links,
            "reasons": reasons,
            "Run": Run,
        }
        shared["headlines"] = titles
        write_file(folder / name, render(__package__, template, **shared, **values))

    sections, pages = [section_of(table) for table in tables], dict[str, list[Line]]()
    for line in (line for section in sections for line in section.lines):
        pages.setdefault(links.page_of(line.standing.entry), []).append(line)
    for name, lines in pages.items():
        write_page(name, "method.html", lines=lines, figures_of=figures_of)
    write_file(folder / "vega.js", library())
    write_file(folder / "leaderboard.csv", as_csv(tables))
    write_file(folder / "leaderboard.json", as_json(tables))
    write_page("index.html", "index.html", sections=sections, source=repository())
    return folder / "index.html"
