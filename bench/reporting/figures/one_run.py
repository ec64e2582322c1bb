"""The figures of one method on one protocol."""

from unlearnbench.reporting.figures.attacks import attacks, by_depth, leak_tests
from unlearnbench.reporting.figures.style import (
    BLUE,
    GREEN,
    INK,
    MAX_GROUPS,
    ORANGE,
    Figure,
    Row,
    Spec,
    category,
    fitted,
    keyed,
    layer,
    number,
)
from unlearnbench.reporting.run import Run


def bars(rows: list[Row], title: str, colour: Spec, scale: Spec, *more: Spec) -> Spec:
    """Return a bar for each row's `value`, with its `text` in a column on the right."""
    figures = {"type": "text", "align": "right", "dx": 42}
    return fitted(
        rows,
        encoding={"y": category("name")},
        layer=[
            layer(
                {"type": "bar", "height": 14}, x=number("value", title, scale=scale), fill=colour
            ),
            layer(figures, x={"value": "width"}, text=category("text")),
            *more,
        ],
    )


def shifts(run: Run) -> Figure:
    retained = [group for group in run.groups() if not group.forgotten]
    shown = sorted(retained, key=lambda group: -abs(group.shift))[:MAX_GROUPS]
    other = run.retraining if run.retraining and run.retraining.label != run.label else None
    retrained = {group.name: group.shift for group in other.groups()} if other else {}
    rows = [
        {"name": group.name, "value": group.shift, "text": f"{group.shift:+z.1f}"}
        | {"side": "gains" if group.shift >= 0 else "loses", "retrained": retrained.get(group.name)}
        for group in sorted(shown, key=lambda group: group.shift)
    ]
    title = "change in accuracy, points"
    mark = {"type": "point", "shape": "diamond", "filled": True, "color": GREEN, "size": 90}
    mark |= {"opacity": 1, "stroke": INK, "strokeWidth": 0.5}
    colour = keyed("side", {"loses": ORANGE, "gains": BLUE})
    values = [-2, 2, *(v for group in shown for v in (group.shift, retrained.get(group.name, 0)))]
    scale = {"domain": [min(values), max(values)], "nice": True}
    spec = bars(rows, title, colour, scale, layer(mark, x=number("retrained", title)))
    caption = "Each retained group's accuracy, less the original model's."
    caption += " A green diamond is what retraining does." if retrained else ""
    if len(shown) < len(retained):
        caption += f" These are the {len(shown)} largest changes of {len(retained)}."
    return Figure("shifts", "Which groups gain and lose", caption, spec)


def flow(run: Run) -> Figure | None:
    forgotten = {group.name for group in run.groups() if group.forgotten}
    rows = [
        {"name": name, "value": share, "text": f"{share:.1f}"}
        | {"side": "forgotten class" if name in forgotten else "retained class"}
        for name, share in list(run.flow().items())[:MAX_GROUPS]
    ]
    colour = keyed("side", {"retained class": BLUE, "forgotten class": ORANGE})
    spec = bars(rows, "forgotten images, %", colour, {"domain": [0, 100]})
    caption = "What the model now calls the images of the forgotten classes."
    return Figure("flow", "Where the forgotten images go", caption, spec) if rows else None


def figures_of(run: Run) -> list[Figure]:
    drawn = (attacks(run), *by_depth(run), leak_tests(run), shifts(run), flow(run))
    return [figure for figure in drawn if figure]
