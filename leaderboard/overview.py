"""Bar charts of a whole table: what attacks get back, and where the forgotten images go."""

from unlearnbench.leaderboard.columns import cells, cost
from unlearnbench.leaderboard.links import address_of
from unlearnbench.leaderboard.ranking import Table
from unlearnbench.leaderboard.reasons import outcome_of
from unlearnbench.reporting.figures.style import (
    GREY,
    TONES,
    Figure,
    Row,
    Spec,
    category,
    chart,
    fitted,
    layer,
    number,
)
from unlearnbench.reporting.run import Run
from unlearnbench.reporting.wording import listed

MAX_COLOURS = 9


def destinations(table: Table) -> Figure:
    flows = [(row, Run(row.entry.cards).flow()) for row in table.standings]
    names = list(dict.fromkeys(name for _, flow in flows for name in flow))
    common = sorted(names, key=lambda name: -sum(flow.get(name, 0) for _, flow in flows))
    rows = [
        {"name": Run(row.entry.cards).label, "link": address_of(row.entry)}
        | {"called": name, "percent": flow[name], "place": place}
        for row, flow in flows
        for place, name in enumerate(common[:MAX_COLOURS])
        if name in flow
    ]
    colour = category("called", scale={"scheme": "tableau10"}, legend={"columns": 2})
    spec = fitted(
        rows,
        step=18,
        **layer(
            {"type": "bar"},
            x=number("percent", "forgotten images, %", scale={"domain": [0, 100]}),
            y=category("name"),
            color=colour,
            order=number("place"),
            href=category("link"),
            description=category("name"),
            tooltip=[category("name"), category("called"), number("percent", "%", format=".1f")],
        ),
    )
    caption = f"What each model now calls the images of {listed(table.protocol.forget)}."
    return Figure("flow", "Where the forgotten images go", caption, spec)


def recovered(table: Table) -> Spec:
    """Return the README's picture: what attacks get back from the methods that seem to forget."""
    rows: list[Row] = []
    for row in table.standings:
        run, time = Run(row.entry.cards), cost(table, row).text
        if row.qualifies and row.rank and (share := run.worst.metrics["recovery"]) is not None:
            percent = 100 * min(max(share, 0), 1)
            remark = "" if run.worst.conclusion.kind == "hidden" else f": {run.verdict.name}"
            rows.append(
                {"name": cells(table, row)["Method"].noted, "percent": percent}
                | {"text": f"{percent:.0f}%{remark}", "time": f"{time}%"}
                | {"colour": TONES[outcome_of(row).tone]}
            )
    rows.sort(key=lambda row: row["percent"])
    ends = "{0: ['0%', 'as if never seen'], 100: ['100%', 'nothing removed']}[datum.value]"
    axis = {"values": [0, 100], "labelExpr": ends, "labelFlush": False, "gridOpacity": 0.6}
    x, y = number("percent", scale={"domain": [0, 100]}, axis=axis), category("name")
    column = {"type": "text", "align": "right", "x": 520}
    heading = column | {"y": -24, "text": ["time, against", "retraining"], "color": GREY}
    return chart(
        rows,
        width=420,
        height={"step": 22},
        padding=18,
        title={
            "text": f"These methods all make a model stop naming {listed(table.protocol.forget)}",
            "subtitle": f"How much an attacker gets back, on {table.protocol.name} (worst seed)",
            "fontSize": 16,
            "subtitleFontSize": 13,
            "subtitlePadding": 6,
            "offset": 10,
        },
        layer=[
            layer({"type": "bar", "height": 15}, x=x, y=y, color=category("colour", scale=None)),
            layer({"type": "text", "align": "left", "dx": 5}, x=x, y=y, text=category("text")),
            layer(column, y=y, text=category("time")),
            {"data": {"values": [{}]}, "mark": heading},
        ],
    )
