"""What the attacks find in one run, beside the original and the retrained models."""

from collections.abc import Iterator

from unlearnbench.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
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
from unlearnbench.reporting.wording import BY_DEPTH
from unlearnbench.results.attacks import FAMILIES

# Each model has one colour and one shape in every figure.
MODELS = {"retrained": (GREEN, "diamond"), "original": (GREY, "square"), "this": (BLUE, "circle")}
NAMES = {"retrained": "retrained", "original": "original", "this": "this model"}


def model_points(rows: list[Row], size: float = 1) -> tuple[Spec, Spec]:
    """Return the mark and the encoding that tell the three models apart."""
    shown = [key for key in reversed(MODELS) if any(row["model"] == NAMES[key] for row in rows)]
    own = {"test": f"datum.model == '{NAMES['this']}'", "value": 60 * size}
    return {"type": "point", "filled": True, "opacity": 1}, {
        "color": keyed("model", {NAMES[key]: MODELS[key][0] for key in shown}),
        "shape": keyed("model", {NAMES[key]: MODELS[key][1] for key in shown}),
        "size": {
            "condition": own,
            "value": 150 * size,
        },  # the others show behind a model that equals them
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
        for row in beside(one.label, one.retrained, one.original, one.accuracy, noise=one.noise)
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


def by_depth(run: Run) -> Iterator[Figure]:
    for attack, layers in run.by_depth().items():
        last = [run.attack(key) for key in FAMILIES[attack][:1] if key in run.worst.recovery]
        rows = [
            row
            for one in layers + last
            for row in beside(
                one.layer or "last features",
                one.retrained,
                one.original,
                one.accuracy,
                noise=one.noise,
            )
        ]
        mark, encoding = model_points(rows, 0.5)
        y = number("value", "recognised, %", scale={"domain": [0, 100]})
        band = {"type": "area", "color": GREEN, "opacity": 0.25, "clip": True}
        spec = fitted(
            rows,
            height=270,
            encoding={
                "x": category(
                    "name", axis={"labelAngle": -40, "labelOverlap": True, "labelLimit": 80}
                )
            },
            layer=[
                layer(band, y=y | {"field": "low"}, y2={"field": "high"})
                | {"transform": [{"filter": "isValid(datum.low)"}]},
                layer({"type": "line", "strokeWidth": 1.5}, y=y, color=encoding["color"]),
                layer(mark, y=y, **encoding),
            ],
        )
        caption = f"{BY_DEPTH[attack]} The input is on the left."
        yield Figure(attack, f"{attack.capitalize()}, layer by layer", caption, spec)
