"""The board as Markdown, CSV and LaTeX."""

import csv
import io
from collections.abc import Sequence

from tabulate import tabulate

from unlearnbench.leaderboard.columns import KEY, RULES, grid
from unlearnbench.leaderboard.ranking import Table
from unlearnbench.reporting.escape import latex, markdown, markdown_table, spreadsheet


def as_markdown(
    tables: Sequence[Table], top: int | None = None, columns: Sequence[str] = ()
) -> str:
    parts = []
    for table in tables:
        rows = [{k: v for k, v in row.items() if k in (columns or row)} for row in grid(table, top)]
        texts = [[cell.text for cell in row.values()] for row in rows]
        parts += [f"### {markdown(table.protocol.title)}", RULES[table.by_distance]]
        parts.append(markdown_table(list(rows[0]), texts))
    return "\n\n".join([*parts, KEY]) + "\n"


def as_latex(tables: Sequence[Table], top: int | None = None) -> str:
    parts = []
    for table in tables:
        rows = grid(table, top)
        texts = [[latex(cell.text) for cell in row.values()] for row in rows]
        body = tabulate(texts, list(rows[0]), "latex_raw", disable_numparse=True)
        caption = latex(f"{table.protocol.title}. {RULES[table.by_distance]} {KEY}")
        parts.append(
            f"\\begin{{table*}}\n\\caption{{{caption}}}\n\\tiny\n{body}\n\\end{{table*}}\n"
        )
    return "\n".join(parts)


def as_csv(tables: Sequence[Table], top: int | None = None) -> str:
    """Numbers stay numbers, with each interval in a column of its own."""
    records = []
    for table in tables:
        for row in grid(table, top):
            record: dict[str, object] = {"Protocol": spreadsheet(table.protocol.title)}
            for name, cell in row.items():
                text = "" if cell.text == "-" else spreadsheet(cell.text)
                record[name] = text if cell.value is None else round(cell.value, 4)
                if cell.margin is not None:
                    record[f"{name} margin"] = round(cell.margin, 4)
            records.append(
                record
                | {"Forgets and retains": row["Rank"].text[0] != "(" if row["Rank"].value else ""}
            )
    sheet = io.StringIO()
    names = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(sheet, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return sheet.getvalue()


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}
