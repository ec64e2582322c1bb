"""Figures drawn from scorecards alone. Each run is one method's seeds on one protocol."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from unlearnbench.data.source import Array
from unlearnbench.reporting.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    ORANGE,
    heat,
    panels,
    short,
    single,
)
from unlearnbench.results.noise import mean
from unlearnbench.results.scorecard import Scorecard

Runs = Sequence[Sequence[Scorecard]]
MAX_GROUPS = 14


def labels(runs: Runs) -> list[str]:
    return [cards[0].method.label for cards in runs]


def averaged(cards: Sequence[Scorecard], name: str) -> float:
    return mean([card.metrics for card in cards], name) or 0


def largest(values: Array, runs: Runs, among: Sequence[int]) -> tuple[Array, list[str]]:
    """The columns with the largest values, in the groups' order, and their names."""
    chosen = sorted(sorted(among, key=lambda group: -abs(values[:, group]).max())[:MAX_GROUPS])
    return values[:, chosen], [runs[0][0].groups[group].name for group in chosen]


def shifts(runs: Runs) -> Figure:
    values = np.array([np.mean([[g.shift for g in c.groups] for c in cards], 0) for cards in runs])
    retained = [n for n, group in enumerate(runs[0][0].groups) if not group.forgotten]
    values, names = largest(values, runs, retained)
    limit = max(float(abs(values).max()), 2)
    return heat(values, labels(runs), names, "points", "+z.1f", (-limit, limit))


def flows(runs: Runs) -> Figure:
    lost = [group.forgotten for group in runs[0][0].groups]
    counts = np.array(
        [np.sum([np.array(c.confusion)[lost].sum(0) for c in cards], 0) for cards in runs]
    )
    values, names = largest(100 * counts / counts.sum(1, keepdims=True), runs, range(len(lost)))
    return heat(values, labels(runs), names, "percent", ".0f", (0, 100))


def biases(runs: Runs) -> Figure | None:
    cards = [cards[0] for cards in runs if cards[0].head.bias and cards[0].head.original_bias]
    if not cards:
        return None
    figure, axes = panels(len(cards), 3.8, 2.8)
    for one, card in zip(axes, cards, strict=True):
        lost = np.array([group.forgotten for group in card.groups])
        x, after = np.arange(len(lost)), np.array(card.head.bias)
        one.scatter(x, np.array(card.head.original_bias), marker="_", s=130, c=GREY, label="before")
        one.scatter(x[~lost], after[~lost], c=BLUE, s=22, label="retained, after")
        one.scatter(x[lost], after[lost], c=ORANGE, marker="^", s=40, label="forgotten, after")
        one.set(title=short(card.method.label), ylabel="bias")
        if len(x) <= MAX_GROUPS:
            one.set_xticks(
                x, [short(group.name, 16) for group in card.groups], rotation=50, ha="right"
            )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def parity(runs: Runs) -> Figure:
    figure, axes = panels(2, 5, 1 + 0.3 * len(runs))
    titles = {"dp": "DP, all groups", "dp_retained": "DP, retained groups"}
    for one, (name, title) in zip(axes, titles.items(), strict=True):
        one.barh(
            range(len(runs)), [averaged(cards, name) for cards in runs], color=BLUE, label="after"
        )
        before = mean([card.references.original for card in runs[0]], name) or 0
        one.axvline(before, color=ORANGE, linestyle="--", linewidth=2, label="before")
        names = [short(label, 44) if one is axes[0] else "" for label in labels(runs)]
        one.set_yticks(range(len(runs)), names)
        one.set(xlabel=title, xlim=(0, 1), ylim=(len(runs) - 0.5, -0.5))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def trade_off(runs: Runs) -> Figure:
    """A method's settings are joined in the order of their values."""
    figure, axes = single(8.5, 4.8)
    names = list(dict.fromkeys(cards[0].method.name for cards in runs))
    marked: list[tuple[float, float]] = []
    for name, colour, marker in zip(names, cycle(COLOURS), cycle(MARKERS)):
        own = [cards for cards in runs if cards[0].method.name == name]
        settings = [cards[0].method.explicit for cards in own]
        varied = [
            k
            for k in sorted(set().union(*settings))
            if any(s.get(k) != settings[0].get(k) for s in settings)
        ]
        values = [[setting.get(key) for key in varied] for setting in settings]
        order = sorted(
            range(len(own)),
            key=lambda n: [
                (0, v) if isinstance(v, int | float) else (1, str(v)) for v in values[n]
            ],
        )
        points = [(averaged(own[n], "fa"), averaged(own[n], "rs")) for n in order]
        label = short(f"{name} ({', '.join(varied)})" if varied else name)
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker, alpha=0.85, label=label)
        for n, point in zip(order, points, strict=True):
            if varied and all(abs(point[0] - x) > 4 or abs(point[1] - y) > 1.5 for x, y in marked):
                marked.append(point)
                text = short(", ".join(map(str, values[n])))
                axes.annotate(text, point, (4, 6), textcoords="offset points", size=9)
    axes.set(
        xlabel="FA, % (lower is better)", ylabel="RS, points (lower is better)", xlim=(-3, 105)
    )
    figure.legend(loc="outside right upper", ncols=1 + len(names) // 20)
    return figure


FIGURES = {
    "shifts": ("The shift in each retained group's accuracy.", shifts),
    "flow": ("What the forgotten images are now taken for.", flows),
    "biases": ("The head's biases before and after, with the first seed.", biases),
    "dp": ("The gap between the best and the worst group's accuracy.", parity),
    "fa-rs": ("FA against RS. A line joins one method's settings.", trade_off),
}
