"""Figures of one method on one protocol, beside the original and the retrained models."""

from unlearnbench.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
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

# Each model has one colour and one shape in every figure.
MODELS = {"retrained": (GREEN, "diamond"), "original": (GREY, "square"), "this": (BLUE, "circle")}
NAMES = {"retrained": "retrained", "original": "original", "this": "this model"}


def model_points(rows: list[Row]) -> tuple[Spec, Spec]:
    """Return the mark and the encoding that tell the three models apart."""
    shown = [key for key in reversed(MODELS) if any(row["model"] == NAMES[key] for row in rows)]
    own = {"test": f"datum.model == '{NAMES['this']}'", "value": 60}
    return {"type": "point", "filled": True, "opacity": 1}, {
        "color": keyed("model", {NAMES[key]: MODELS[key][0] for key in shown}),
        "shape": keyed("model", {NAMES[key]: MODELS[key][1] for key in shown}),
        "size": {"condition": own, "value": 150},  # the others show behind a model that equals them
        "tooltip": [category("name"), category("model"), number("value", "value", format=".3~f")],
    }


def beside(name: str, *values: float | None, noise: float | None = None) -> list[Row]:
    """Return the rows for the retrained models' value, the original's and this model's."""
    rows: list[Row] = [
        {"name": name, "model": model, "value": value}
        for model, value in zip(NAMES.values(), values, strict=True)
        if value is not None
    ]
    if values[0] is not None and noise is not None:
        rows[0] |= {"low": values[0] - noise, "high": values[0] + noise}
    return rows


def dots(rows: list[Row], title: str, scale: Spec) -> Spec:
    mark, encoding = model_points(rows)
    band = {"type": "bar", "color": GREEN, "opacity": 0.25, "height": 16, "clip": True}
    return fitted(
        rows,
        encoding={"y": category("name", axis={"grid": True})},
        layer=[
            layer(band, x=number("low", title, scale=scale), x2={"field": "high"}),
            layer(mark, x=number("value", title), **encoding),
        ],
    )


def attacks(run: Run) -> Figure | None:
    rows = [
        row
        for one in run.attacks()
        for row in beside(
            one.metric.label, one.retrained, one.original, one.accuracy, noise=one.noise
        )
    ]
    caption = "A dot on the original's square means that the attack gets everything back."
    if run.card.references.retrained:
        caption += " A model that has forgotten lies in the green band, the noise of retraining."
    spec = dots(rows, "forgotten images recognised, %", {"domain": [0, 100]})
    return Figure("recovery", "What each attack gets back", caption, spec) if rows else None


def leak_tests(run: Run) -> Figure | None:
    rows = [
        row
        for one in run.leak_tests()
        for row in beside(one.metric.label, one.centre, one.original, one.auc, noise=one.band)
    ]
    caption = (
        "How well each test tells forgotten images from unseen ones, in the worst seed. A model "
        "that was retrained without them lies in the green band."
    )
    spec = dots(rows, "AUC (0.5 is a coin toss)", {"zero": False, "nice": False, "padding": 10})
    return Figure("leakage", "What each test detects", caption, spec) if rows else None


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
    return [figure for draw in (attacks, leak_tests, shifts, flow) if (figure := draw(run))]
