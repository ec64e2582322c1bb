"""What all figures share. The colours are Okabe and Ito's, safe for colour-blind readers."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unlearnbench.data.source import Array
from unlearnbench.system.console import printable

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], "#8a8a8a"
MARKERS = "o^sDv"
SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # names are users' text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def short(name: str, width: int = 32) -> str:
    return "\n".join(textwrap.wrap(printable(name), width, max_lines=2, placeholder="...")) or "?"


def single(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def panels(count: int, width: float, height: float, across: int = 3) -> tuple[Figure, list[Axes]]:
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Figure((width * across, height * down + 0.5), layout="constrained")
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]


def heat(
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    unit: str,
    form: str,
    limits: tuple[float, float],
) -> Figure:
    """A table of numbers on a colour scale, which diverges if `limits` lie around 0."""
    low, high = limits
    figure, axes = single(4 + 0.7 * len(columns), 1.9 + 0.36 * len(rows))
    colours = "PuOr" if low == -high else "Blues"
    image = axes.imshow(values, cmap=colours, vmin=low, vmax=high, aspect="auto")
    axes.set_xticks(
        range(len(columns)), [short(name, 20) for name in columns], rotation=35, ha="right"
    )
    axes.set_yticks(range(len(rows)), [short(name, 44) for name in rows])
    for y, row in enumerate(values):
        for x, value in enumerate(row):
            dark = sum(image.cmap(image.norm(value))[:3]) < 1.5
            colour = "white" if dark else "black"
            axes.text(x, y, format(value, form), ha="center", va="center", color=colour, size=9)
    figure.colorbar(image, label=unit)
    return figure
