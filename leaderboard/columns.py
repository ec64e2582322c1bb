"""The board's columns and cells, which every format shows alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from unlearnbench.leaderboard.ranking import Rule, Standing, Table
from unlearnbench.leaderboard.reasons import is_ours, shortfalls
from unlearnbench.reporting.run import Run
from unlearnbench.reporting.wording import OLD_AUDITS, definition
from unlearnbench.results.findings import VerdictKind
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS, PROMPT_ATTACKS
from unlearnbench.results.noise import margin, mean, present

DISTANCE = Metric(
    "Distance", "0 to 1", "lower", "how far from a retrained model (0) towards the original (1)"
)
TRIALS = Metric("Trials", "count", None, "settings tried in tuning; a dash if not recorded")
HEAD_BIAS = ("bsc", "mbg", "mbs")
MAX_SHIFTS = 4
OLD = "old audits"
OLD_MEANING = f"{OLD_AUDITS} Its Distance counts as at least 1."


class Layout(NamedTuple):
    rule: str  # what orders the table, in words
    score: Metric
    figures: tuple[str, ...]
    minor: tuple[str, ...]  # those that the site shows only on request
    optional: tuple[str, ...] = ()  # further figures, for a table in which any row has them


LAYOUTS: dict[Rule, Layout] = {
    "distance": Layout(
        "Methods that forget and retain come first, in order of their distance from a model that "
        "was retrained without the data.",
        DISTANCE,
        ("fa", "ra", "rs", "dp", *HEAD_BIAS),
        ("dp", *HEAD_BIAS),
        ("rs_beyond",),
    ),
    "leakage": Layout(
        "Methods that keep their accuracy come first, in order of how much the forgotten images "
        "still leak.",
        replace(METRICS["leak"], better="lower"),
        ("leak_auc", "canary_auc", "fa", "train_accuracy", "ra", "rs", "gap"),
        ("train_accuracy", "rs", "gap"),
    ),
    "fairness": Layout(
        "There is no retrained model to compare with, so this table has no ranks and no winner. "
        "It shows which groups gain and lose.",
        METRICS["dp_retained"],
        ("fa", "ra", "rs", "dp", *HEAD_BIAS),
        ("dp_retained", "rs", "dp", *HEAD_BIAS, *PROMPT_ATTACKS),
        ("misdirected", *PROMPT_ATTACKS),
    ),
}
NOTATION = (
    "Figures are means over the seeds, and ± is half of a 95% interval. A verdict is the worst "
    "seed's."
)
RANKS = "In a rank, = marks a tie within the noise, and brackets a method outside the limits."


class Cell(NamedTuple):
    text: str
    value: float | None = None
    margin: float | None = None
    metric: Metric | None = None  # what the column measures
    note: str = ""  # a remark that follows the text

    @property
    def noted(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


def figure(metric: Metric, value: float | None, noise: float | None = None) -> Cell:
    spread = "" if noise is None or value is None else f" ± {metric.show(noise)}"
    return Cell(metric.show(value) + spread, value, noise, metric)


def cost_name(table: Table) -> str:
    """Time is measured against retraining's, or in epochs where nothing can be retrained."""
    return "rtr" if table.protocol.recipe else "cost"


def cost_metric(table: Table) -> Metric:
    return METRICS[cost_name(table)]


def cost_range(table: Table, rows: Sequence[Standing]) -> str:
    """Return the least and the greatest cost of these rows in words, if any was timed."""
    metric = cost_metric(table)
    times = sorted(time for row in rows if (time := cost(table, row).value) is not None)
    ends = dict.fromkeys(map(metric.show, times[:1] + times[-1:]))
    return f"{' to '.join(ends)} {metric.unit}" if times else ""


def cost(table: Table, row: Standing) -> Cell:
    """Return the mean over the seeds whose time is certain."""
    cards = row.entry.cards
    alone = [c.metrics for c in cards if not c.timing or c.timing.bounds[0] >= c.timing.bounds[1]]
    return figure(cost_metric(table), mean(alone, cost_name(table)))


def redistribution(table: Table, run: Run) -> dict[str, Cell]:
    """Return the retained groups' shifts, if they are few, and where the forgotten images go."""
    names = [group.name for group in table.standings[0].entry.card.groups if not group.forgotten]
    if table.rule == "leakage" or (table.rule == "distance" and len(names) > MAX_SHIFTS):
        return {}
    shifts, found = {group.name: group.shift for group in run.groups()}, {}
    for name in names if len(names) <= MAX_SHIFTS else ():
        metric = Metric(f"Shift of {name}", "points", None, "change in this group's accuracy")
        shift = shifts.get(name)
        found[metric.label] = Cell("-" if shift is None else f"{shift:+z.1f}", shift, None, metric)
    flow = [f"{name} {share:.0f}%" for name, share in run.flow().items() if share >= 5]
    return found | {"Forgotten images go to": Cell(", ".join(flow[:3]) or "-")}


def rank(row: Standing) -> Cell:
    role, place = row.entry.card.method.role, f"{'=' * row.tied}{row.rank}"
    if row.rank is None:
        return Cell("-" if role == "method" else role)
    return Cell(place if row.qualifies else f"({place})", row.rank)


def cells(table: Table, row: Standing) -> dict[str, Cell]:
    run, layout = Run(row.entry.cards), LAYOUTS[table.rule]
    unaudited = table.rule == "distance" and run.has_old_audits
    figures = [figure(layout.score, row.score, row.noise)._replace(note=OLD * unaudited)]
    measured = [other.entry.card.metrics for other in table.standings]
    for name in (*layout.figures, *(n for n in layout.optional if present(measured, n))):
        noise = margin(run.cards, name) if name in run.card.intervals else None
        figures.append(figure(run.known[name], run.mean(name), noise))
    is_method = run.card.method.role != "reference"
    return {
        "Rank": rank(row),
        "Method": Cell(run.label, note="ours" * is_ours(row.entry)),
        **{cell.metric.label: cell for cell in figures if cell.metric},
        **redistribution(table, run),
        cost_metric(table).label: cost(table, row),
        "Verdict": Cell(run.worst.verdict, note=run.dissent),
        "Falls short": Cell("; ".join(shortfalls(row) if is_method else ()) or "-"),
        TRIALS.label: figure(TRIALS, run.card.tuning.trials if run.card.tuning else None),
        "Seeds": Cell(str(len(run.cards)), len(run.cards)),
        "Status": Cell("re-run" if row.entry.rerun else "self-reported"),
    }


def verdict_order(run: Run) -> float:
    """Return a number by which verdicts sort from the best to the worst."""
    found = run.worst.conclusion
    size = abs(found.amount or 0) if found.bound is None else found.bound
    return size / (1 + size) - get_args(VerdictKind).index(found.kind)  # the first term is below 1


def shown(table: Table, top: int | None = None) -> list[Standing]:
    """Return the table's rows. With `top`, those are the references and that many methods."""
    if top is None:
        return table.standings
    references, methods = (
        [row for row in table.standings if row.entry.card.method.role == role]
        for role in ("reference", "method")
    )
    return references + methods[:top] or table.standings


def grid(table: Table, top: int | None = None) -> list[dict[str, Cell]]:
    return [cells(table, row) for row in shown(table, top)]


def key(rows: Sequence[dict[str, Cell]]) -> dict[str, str]:
    """Return the definition of each figure in these rows."""
    terms = {name: definition(c.metric) for row in rows for name, c in row.items() if c.metric}
    is_old = any(cell.note == OLD for row in rows for cell in row.values())
    return terms | ({OLD: OLD_MEANING.removesuffix(".")} if is_old else {})
