"""Figures that compare the runs of one protocol. Each run has a row, so none hides another."""

from collections.abc import Sequence

from unlearnbench.reporting.figures.style import MAX_GROUPS, Figure, heat
from unlearnbench.reporting.figures.trade_off import fa_against_rs, parity
from unlearnbench.reporting.run import Run

Runs = Sequence[Run]
Values = dict[str, dict[str, float]]  # by row, then by column


def largest(values: Values) -> list[tuple[str, str, float]]:
    """Return the cells of the columns that hold the largest values, in the columns' own order."""
    columns = list(dict.fromkeys(column for row in values.values() for column in row))
    kept = sorted(columns, key=lambda c: -max(abs(row.get(c, 0)) for row in values.values()))
    shown = [column for column in columns if column in kept[:MAX_GROUPS]]
    return [(name, c, row[c]) for name, row in values.items() for c in shown if c in row]


def recovery(runs: Runs) -> Figure | None:
    attacks = {run.label: run.attacks() for run in runs}
    cells = largest(
        {
            label: {one.label: 100 * one.share for one in rows if one.share is not None}
            for label, rows in attacks.items()
        }
    )
    caption = (
        "In percent: 100 is as much as from the original model, and 0 is what a model that never "
        "saw the class gives. An attack that cannot tell those two apart is left out."
    )
    spec = heat(cells, "z.0f", 0, 100)
    return Figure("recovery", "What each attack gets back", caption, spec) if cells else None


def leakage(runs: Runs) -> Figure | None:
    cells = largest({r.label: {one.metric.label: one.auc for one in r.leak_tests()} for r in runs})
    caption = "Each test's AUC in the worst seed. 0.5 is a coin toss, and 1 is certainty."
    spec = heat(cells, ".2f", 0.5, 1)
    return Figure("leakage", "What each test detects", caption, spec) if cells else None


def shifts(runs: Runs) -> Figure:
    cells = largest(
        {r.label: {g.name: g.shift for g in r.groups() if not g.forgotten} for r in runs}
    )
    limit = max(2, *(abs(value) for *_, value in cells))
    caption = "Each retained group's accuracy less the original model's, in points."
    return Figure(
        "shifts", "Which groups gain and lose", caption, heat(cells, "+z.1f", -limit, limit)
    )


def flow(runs: Runs) -> Figure | None:
    names, flows = [group.name for group in runs[0].card.groups], {r.label: r.flow() for r in runs}
    cells = largest({label: {n: f.get(n, 0) for n in names} for label, f in flows.items() if f})
    caption = "What each model now calls the images of the forgotten classes, in percent."
    spec = heat(cells, ".0f", 0, 100)
    return Figure("flow", "Where the forgotten images go", caption, spec) if cells else None


def biases(runs: Runs) -> Figure | None:
    first = runs[0].card
    rows = {"(before)": first.head.original_bias} | {r.label: r.card.head.bias for r in runs}
    names = [f"{'✗ ' * group.forgotten}{group.name}" for group in first.groups]
    cells = largest({k: dict(zip(names, row, strict=False)) for k, row in rows.items() if row})
    if not cells or first.suite.kind != "classes":
        return None
    caption = (
        "The last layer's biases, with the first seed. ✗ marks a forgotten class. A bias far "
        "below the others hides its class, and gives it away."
    )
    return Figure("biases", "The head's biases", caption, heat(cells, "z.2f", -3, 3, 50))


def figures_of(runs: Runs) -> list[Figure]:
    drawn = (
        draw(runs) for draw in (recovery, leakage, shifts, flow, fa_against_rs, parity, biases)
    )
    return [figure for figure in drawn if figure]
