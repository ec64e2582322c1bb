"""What all figures share.

Users' names go only into a figure's data, never into a field name or an expression, so Vega draws
them as text. Lettering takes the page's colour, and the other colours show on light and on dark.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from unlearnbench.system.console import printable

Spec = dict[str, Any]
Row = dict[str, Any]

INK = "currentColor"
BLUE, ORANGE, GREEN, RED, GREY = "#2f7fd1", "#e08a00", "#12a073", "#d6506a", "#8a919b"
TONES = {"good": GREEN, "warn": ORANGE, "bad": RED, "plain": GREY}
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
WIDTH = 340  # pixels, which fit a phone
MAX_GROUPS = 14
# Vega groups data in plain objects, and fails on a name that they inherit. So it gets a space.
INHERITED = re.compile(
    r"__\w+__|constructor|to(Locale)?String|valueOf"
    "|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
)

LETTERING = {"labelColor": INK, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12}
LETTERING |= {"titleFontWeight": "normal", "labelLimit": 130}
GRID = {"gridColor": GREY, "gridOpacity": 0.25}
CONFIG = {
    "font": FONT,
    "background": None,
    "view": {"stroke": None},
    "axis": LETTERING
    | {"domain": False, "ticks": False, "labelPadding": 6, "titlePadding": 8}
    | GRID,
    "axisQuantitative": {"tickCount": 5},
    "legend": LETTERING | {"orient": "top", "title": None, "offset": 8, "symbolOpacity": 1},
    "header": LETTERING | {"labelLimit": 200, "title": None},
    "title": {"color": INK, "subtitleColor": INK, "anchor": "start", "fontSize": 12},
    "text": {"color": INK, "fontSize": 12},
}


@dataclass(frozen=True)
class Figure:
    name: str  # the end of its file's name
    title: str
    caption: str
    spec: Spec
    raster: bool = False  # it has too many marks to be put on a page as SVG


def data(rows: Iterable[Row]) -> Spec:
    def clean(value: object) -> object:
        if isinstance(value, float):
            return round(value, 4)
        if isinstance(value, str):
            return printable(value) + " " * bool(INHERITED.fullmatch(value))
        return value

    return {"values": [{key: clean(value) for key, value in row.items()} for row in rows]}


def chart(rows: Iterable[Row], **spec: Any) -> Spec:
    return {"data": data(rows), "config": CONFIG, **spec}


def fitted(rows: Sequence[Row], *, step: int = 24, **spec: Any) -> Spec:
    """Return a chart that a page may stretch to its own width, with `step` pixels for each name."""
    height = step * len({row["name"] for row in rows}) + 80  # the legend and the axis take 80
    fit = {"type": "fit", "contains": "padding"}
    return chart(rows, **{"width": WIDTH, "height": height, "autosize": fit} | spec)


def number(field: str, title: str | list[str] | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, **more: Any) -> Spec:
    """Return a channel whose names keep the order of the data."""
    return {"field": field, "type": "nominal", "title": None, "sort": None, **more}


def keyed(field: str, values: dict[str, str]) -> Spec:
    """Return a channel that maps each of our own words to a colour or a shape."""
    return category(field, scale={"domain": list(values), "range": list(values.values())})


def layer(mark: Spec, **encoding: Any) -> Spec:
    return {"mark": mark, "encoding": encoding}


def heat(
    cells: Sequence[tuple[str, str, float]], form: str, low: float, high: float, width: int = 46
) -> Spec:
    """Return a table of (row, column, value) on a colour scale, which diverges if `low` < 0."""
    middle = 0 if low < 0 else low
    rows = [
        {"row": row, "column": column, "value": value, "text": format(value, form)}
        | {"ink": "#fff" if abs(value - middle) > 0.6 * (high - middle) else "#111"}
        for row, column, value in cells
    ]
    domain, colours = [middle, high], ["#f1f3f6", "#14549a"]
    if low < 0:
        domain, colours = [low, *domain], ["#a85400", *colours]
    scale = {"domain": domain, "range": colours, "clamp": True, "interpolate": "lab"}
    return chart(
        rows,
        width={"step": width},
        height={"step": 22},
        encoding={
            "x": category(
                "column", axis={"orient": "top", "labelAngle": -35, "labelAlign": "left"}
            ),
            "y": category("row", axis={"labelLimit": 220}),
        },
        layer=[
            layer({"type": "rect"}, fill=number("value", scale=scale, legend=None)),
            layer({"type": "text"}, text=category("text"), color=category("ink", scale=None)),
        ],
    )
