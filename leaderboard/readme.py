"""Render the committed results into this repository's pages. Run it from the root."""

import re
from collections.abc import Sequence
from pathlib import Path

from unlearnbench.leaderboard.columns import LAYOUTS, grid, key
from unlearnbench.leaderboard.entries import RESULTS, load_entries
from unlearnbench.leaderboard.formats import as_markdown
from unlearnbench.leaderboard.overview import recovered
from unlearnbench.leaderboard.ranking import Table, tables
from unlearnbench.leaderboard.reasons import finding, headline
from unlearnbench.reporting.escape import markdown, markdown_table
from unlearnbench.reporting.figures.export import as_svg
from unlearnbench.system.files import read_text, write_file

REGION = re.compile(r"(?<=<!-- board -->\n).*?(?=<!-- end of board -->)", re.DOTALL)
PICTURE = Path("docs/finding.svg")
SUITES = ("cifar10", "cifar10-samples")


def short_board(board: Sequence[Table]) -> str:
    """Return the references and the first three methods of each table, in a few columns."""
    parts, terms = [], dict[str, str]()
    for table in board:
        names = ["Rank", "Method", "Verdict", LAYOUTS[table.rule].score.label, "RA", "RTR"]
        rows = [{name: row[name] for name in names if name in row} for row in grid(table, top=3)]
        texts = [[cell.noted for cell in row.values()] for row in rows]
        parts.append(f"**{markdown(headline(table.protocol))}.** {finding(table)}")
        parts.append(markdown_table(list(rows[0]), texts))
        terms |= key(rows)
    glossary = " ".join(f"**{name}**: {markdown(text)}." for name, text in terms.items())
    return "\n\n".join([*parts, glossary]) + "\n"


def main_tables(board: Sequence[Table]) -> list[Table]:
    fullest = {table.protocol.name: table for table in reversed(board)}
    return [fullest[name] for name in SUITES if name in fullest]


def rendered(root: Path) -> dict[Path, str]:
    """Return the pages that hold a board, as they should be."""
    board = tables(load_entries([root / RESULTS]))
    parts = {
        root / "leaderboard/README.md": as_markdown(board),
        root / "README.md": short_board(main_tables(board)),
    }
    return {
        page: REGION.sub(lambda _, text=text: text, read_text(page))  # type: ignore[misc]
        for page, text in parts.items()
    }


def picture(root: Path) -> str:
    """Return the main finding as SVG. It has its own background, so it reads in any theme."""
    table = main_tables(tables(load_entries([root / RESULTS])))[0]
    return as_svg(recovered(table) | {"background": "#fff"}).replace("currentColor", "#1a1f26")


if __name__ == "__main__":
    for page, content in (rendered(Path()) | {PICTURE: picture(Path())}).items():
        write_file(page, content)
