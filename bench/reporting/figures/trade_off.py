"""Figures that set two metrics of several runs against each other."""

from collections.abc import Sequence

from unlearnbench.reporting.figures.style import (
    BLUE,
    GREY,
    Figure,
    Row,
    Spec,
    category,
    chart,
    layer,
    number,
)
from unlearnbench.reporting.run import Run
from unlearnbench.reporting.wording import direction, listed
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import as_typed


def side_by_side(runs: Sequence[Run], *names: str) -> Spec:
    """Return a column of bars for each metric, with a row for the original and for each run."""
    rows: list[Row] = [{"name": "original", "colour": GREY}]
    rows[0] |= {name: runs[0].metric(name).original for name in names}
    rows += [
        {"name": run.label, "colour": BLUE} | {name: run.mean(name) for name in names}
        for run in runs
        if run.label != "original"
    ]
    columns: list[Spec] = []
    for name in names:
        metric = METRICS[name]
        for row in rows:
            row[f"{name}_text"] = metric.show(row[name])
        longest = max(0.01, *(row[name] or 0 for row in rows))
        x = number(name, axis=None, scale={"domain": [0, 1.4 * longest]})  # leaves room for text
        y = category("name", axis=None if columns else {"labelLimit": 200})
        layers = [
            layer({"type": "bar", "height": 12}, color=category("colour", scale=None)),
            layer({"type": "text", "align": "left", "dx": 4}, text=category(f"{name}_text")),
        ]
        title = {"text": metric.label, "subtitle": direction(metric), "frame": "group"}
        size = {"width": 115, "height": {"step": 22}}
        columns.append({"title": title, **size, "encoding": {"x": x, "y": y}, "layer": layers})
    return chart(rows, hconcat=columns, spacing=8)


def parity(runs: Sequence[Run]) -> Figure:
    caption = f"DP is the {METRICS['dp'].meaning}, from 0 to 1."
    return Figure("dp", "The gap between groups", caption, side_by_side(runs, "dp", "dp_retained"))


def in_order_of_settings(run: Run) -> tuple[str, list[tuple[float, str]]]:
    values = (value for _, value in sorted(run.card.method.explicit.items()))
    order = [(v, "") if isinstance(v, int | float) else (0, as_typed(v)) for v in values]
    return run.card.method.name, order


def along_settings(runs: Sequence[Run]) -> Spec:
    """Return a panel for each method, in which a line joins its settings in order of value."""
    tallest = max(1, *(run.mean("rs") or 0 for run in runs))
    rows, near = [], dict[tuple[str, int, int], tuple[Row, list[str]]]()
    for step, run in enumerate(sorted(runs, key=in_order_of_settings)):
        method, fa, rs = run.card.method, run.mean("fa") or 0, run.mean("rs") or 0
        keys = sorted(method.explicit)
        panel = f"{method.name}, by {listed(keys)}" if keys else method.name
        rows.append(row := {"name": panel, "fa": fa, "rs": rs, "step": step, "text": ""})
        # Settings that land in one cell of a coarse grid are listed together, at the first.
        first, texts = near.setdefault((panel, int(fa / 34), round(8 * rs / tallest)), (row, []))
        texts.append("/".join(as_typed(method.explicit[key]) for key in keys))
        first["text"] = ", ".join(texts)
    text = {"type": "text", "dy": -10, "fontSize": 11, "limit": 150}
    text["align"] = {"expr": "datum.fa > 60 ? 'right' : 'left'"}
    layers = [
        layer({"type": "line", "color": BLUE, "point": {"color": BLUE}}, order=number("step")),
        layer(text, text=category("text")),
    ]
    x = number("fa", "FA, percent", scale={"domain": [0, 100]})
    y = number("rs", "RS, points", scale={"domain": [0, 1.15 * tallest]})
    each = {"width": 250, "height": 190, "encoding": {"x": x, "y": y}, "layer": layers}
    return chart(rows, facet=category("name"), columns=3, spec=each)


def fa_against_rs(runs: Sequence[Run]) -> Figure | None:
    if runs[0].card.suite.kind != "classes":
        return None
    caption = f"FA is the {METRICS['fa'].meaning}, and RS the {METRICS['rs'].meaning}."
    if len({run.card.method.name for run in runs}) == len(runs):
        return Figure("fa-rs", "FA beside RS", caption, side_by_side(runs, "fa", "rs"))
    caption += " A line joins one method's settings, and the lower left is best."
    return Figure("fa-rs", "FA against RS", caption, along_settings(runs))
