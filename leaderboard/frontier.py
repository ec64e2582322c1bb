"""The plot of a table's ranking figure against cost.

Many methods land on almost the same spot. So each mark has a line to its name in a column beside
the plot, and marks that would cover each other move apart. That takes Vega's force transform,
which Vega-Lite lacks, so the plot is the Vega specification in frontier.vg.json.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from unlearnbench.leaderboard.columns import LAYOUTS, cells, cost, cost_metric
from unlearnbench.leaderboard.links import address_of
from unlearnbench.leaderboard.ranking import Standing, Table
from unlearnbench.leaderboard.reasons import outcome_of
from unlearnbench.reporting.figures.style import CONFIG, GREY, TONES, Figure, Row, data
from unlearnbench.results.recovery import has_old_audits
from unlearnbench.system.files import read_text

SPEC = Path(__file__).with_name("frontier.vg.json")
CAPTION = (
    "The lower left is best. The blue line is the frontier: the best result for each cost. "
    "Marks that would overlap are moved a little apart. Methods outside the limits on accuracy "
)
CROWDED = 14  # rows of a table


def frontier(points: Sequence[Row]) -> list[Row]:
    """Return the points that no cheaper one equals or beats, from the cheapest up."""
    best: list[Row] = []
    for point in sorted(points, key=lambda point: (point["cost"], point["score"])):
        if not best or point["score"] < best[-1]["score"]:
            best.append(point)
    return best


def point(table: Table, row: Standing) -> Row:
    found, reference = cells(table, row), row.entry.card.method.role == "reference"
    details = ("Method", "Verdict", LAYOUTS[table.rule].score.label, cost_metric(table).label)
    return {
        "name": found["Method"].noted,
        "score": row.score,
        "cost": cost(table, row).value,
        "qualifies": row.qualifies,
        "colour": GREY if reference else TONES[outcome_of(row).tone],
        "shape": "square" if reference else "circle",
        "link": address_of(row.entry),
        "details": {name: found[name].noted for name in details},
    }


def quality_against_cost(table: Table) -> Figure | None:
    """Return the plot. A crowded table's leaves out the methods outside the limits."""
    crowded = len(table.standings) > CROWDED
    points = [
        point(table, row)
        for row in table.standings
        if (row.rank and (row.qualifies or not crowded))
        or row.entry.card.method.role == "reference"
        if cost(table, row).value is not None
    ]
    if len(points) < 2:
        return None
    spec = json.loads(read_text(SPEC)) | {"config": CONFIG, "height": max(320, 19 * len(points))}
    extent = {name: 1.02 * max(1, *(one[name] for one in points)) for name in ("score", "cost")}
    values = (LAYOUTS[table.rule].score.label, f"Time, {cost_metric(table).unit}", extent)
    for signal, value in zip(spec["signals"], values, strict=False):
        signal["value"] = value
    spec["data"][0] |= data(points)
    spec["data"][1] |= data(frontier([one for one in points if one["qualifies"]]))
    caption = CAPTION + ("are left out." if crowded else "are red.")
    if any(has_old_audits(row.entry.card) for row in table.standings):
        caption += " Results with the old audits count as 1."
    return Figure("frontier", "Quality against cost", caption, spec)
