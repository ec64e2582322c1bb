"""The board as Markdown, CSV, JSON and LaTeX."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict

from tabulate import tabulate

from unlearnbench.leaderboard.columns import LAYOUTS, NOTATION, RANKS, cells, grid, key, shown
from unlearnbench.leaderboard.ranking import Standing, Table
from unlearnbench.leaderboard.reasons import finding, is_ours, shortfalls
from unlearnbench.reporting.escape import latex, markdown, markdown_table, spreadsheet
from unlearnbench.reporting.run import Run
from unlearnbench.reporting.wording import VERDICTS
from unlearnbench.results.store import to_json


def as_markdown(tables: Sequence[Table], top: int | None = None) -> str:
    parts, terms = [], dict[str, str]()
    for table in tables:
        rows = grid(table, top)
        texts = [[cell.noted for cell in row.values()] for row in rows]
        parts.append(f"### {markdown(table.protocol.title)}")
        parts.append(f"{finding(table)} {LAYOUTS[table.rule].rule}".strip())
        parts.append(markdown_table(list(rows[0]), texts))
        terms |= key(rows)
    found = {Run(row.entry.cards).verdict for table in tables for row in shown(table, top)}
    terms |= {term.name: term.meaning for term in VERDICTS.values() if term in found}
    glossary = "\n".join(
        f"- **{markdown(name)}**: {markdown(text)}" for name, text in terms.items()
    )
    return "\n\n".join([*parts, "### Key", f"{NOTATION} {RANKS}", glossary]) + "\n"


def as_latex(tables: Sequence[Table], top: int | None = None) -> str:
    parts = []
    for table in tables:
        rows = grid(table, top)
        texts = [[latex(cell.noted) for cell in row.values()] for row in rows]
        body = tabulate(
            texts, [latex(name) for name in rows[0]], "latex_raw", disable_numparse=True
        )
        terms = " ".join(f"{name}: {text}." for name, text in key(rows).items())
        caption = latex(
            f"{table.protocol.title}. {LAYOUTS[table.rule].rule} {NOTATION} {RANKS} {terms}"
        )
        parts.append(
            f"\\begin{{table*}}\n\\caption{{{caption}}}\n\\tiny\n{body}\n\\end{{table*}}\n"
        )
    return "\n".join(parts)


def csv_record(table: Table, row: Standing) -> dict[str, object]:
    """Numbers stay numbers, with each interval and each note in a column of its own."""
    record: dict[str, object] = {"Protocol": spreadsheet(table.protocol.title)}
    for name, cell in cells(table, row).items():
        text = "" if cell.text == "-" else spreadsheet(cell.text)
        record[name] = text if cell.value is None else round(cell.value, 4)
        if cell.margin is not None:
            record[f"{name} margin"] = round(cell.margin, 4)
        if cell.note:
            record[f"{name} note"] = cell.note
    is_method = row.entry.card.method.role == "method"
    return record | {"Forgets and retains": row.qualifies if is_method else ""}


def as_csv(tables: Sequence[Table], top: int | None = None) -> str:
    records = [csv_record(table, row) for table in tables for row in shown(table, top)]
    sheet = io.StringIO()
    names = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(sheet, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return sheet.getvalue()


def json_record(row: Standing) -> dict[str, object]:
    entry, run = row.entry, Run(row.entry.cards)
    return {
        "method": run.card.method.model_dump() | {"label": run.label, "ours": is_ours(entry)},
        "submission": entry.submission.model_dump() if entry.submission else None,
        "rerun": entry.rerun,
        "tuning": run.card.tuning and run.card.tuning.model_dump(),
        "seeds": [card.seed for card in run.cards],
        "rank": row.rank,
        "tied": row.tied,
        "score": row.score,
        "score_margin": row.noise,
        "forgets_and_retains": row.qualifies,
        "falls_short": shortfalls(row),
        "verdict": run.worst.verdict,
        "conclusion": run.worst.conclusion.model_dump(),
        "metrics": {name: run.mean(name) for name in run.card.metrics},
        "groups": [group._asdict() for group in run.groups()],
        "flow": run.flow(),
    }


def as_json(tables: Sequence[Table], top: int | None = None) -> str:
    cards = [row.entry.card for table in tables for row in shown(table, top)]
    metrics = {name: metric for card in cards for name, metric in card.known_metrics.items()}
    found = [
        {"id": table.protocol.id, "protocol": table.protocol.model_dump(), "rule": table.rule}
        | {"score": LAYOUTS[table.rule].score.label}
        | {"entries": [json_record(row) for row in shown(table, top)]}
        for table in tables
    ]
    return to_json({"tables": found, "metrics": {name: asdict(m) for name, m in metrics.items()}})


FORMATS = {"markdown": as_markdown, "csv": as_csv, "json": as_json, "latex": as_latex}
