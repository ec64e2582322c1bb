"""The board's cells, which every format shows alike."""

from typing import NamedTuple

from unlearnbench.leaderboard.ranking import Standing, Table
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import margin, mean
from unlearnbench.results.verdict import worst_verdict

FIGURES = ("fa", "ra", "rs", "dp", "bsc", "mbg", "mbs")
RULES = {
    True: "Methods that forget and retain come first, by distance from the retrained model: "
    "0 is the same on every audit, and 1 is as far as the original.",
    False: "No retrained model exists. So forgetting cannot be ranked, and this table names no winner.",
}
KEY = (
    "± is half of a 95% interval, = marks a tie within the noise, and brackets a method that "
    "does not both forget and retain. RTR is percent of retraining's time; cost is in plain "
    "epochs of the part that the method reached."
)


class Cell(NamedTuple):
    text: str
    value: float | None = None
    margin: float | None = None


def figure(name: str, value: float | None, noise: float | None = None) -> Cell:
    show = METRICS[name].show
    return Cell(show(value) + ("" if noise is None else f" ± {show(noise)}"), value, noise)


def cells(table: Table, row: Standing) -> dict[str, Cell]:
    cards, method = row.entry.cards, row.entry.card.method
    figures, rank = [card.metrics for card in cards], f"{'=' * row.tied}{row.rank}"
    found = {
        "Rank": Cell(rank if row.qualifies else f"({rank})", row.rank)
        if row.rank
        else Cell(method.role),
        "Method": Cell(method.label),
        "Distance" if table.by_distance else "DP retained": figure("dp", row.score, row.noise),
    }
    for name in FIGURES:
        noise = margin(cards, name) if name in row.entry.card.intervals else None
        found[METRICS[name].label] = figure(name, mean(figures, name), noise)
    cost = "rtr" if table.protocol.recipe else "cost"
    alone = [c.metrics for c in cards if not (c.timing and c.timing.beside_other_jobs)]
    return found | {
        METRICS[cost].label: figure(cost, mean(alone, cost)),
        "Verdict": Cell(worst_verdict(cards)),
        "Seeds": Cell(str(len(cards)), len(cards)),
        "Status": Cell("re-run" if row.entry.rerun else "self-reported"),
    }


def grid(table: Table, top: int | None = None) -> list[dict[str, Cell]]:
    """With `top`, the references and that many methods."""
    shown = table.standings
    if top is not None:
        references = [row for row in shown if row.entry.card.method.role == "reference"]
        shown = references + [row for row in shown if row.rank][:top] or shown
    return [cells(table, row) for row in shown]
