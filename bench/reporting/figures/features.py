"""Figures of the original model's feature space."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.manifold import TSNE

from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.geometry import geometry
from unlearnbench.reporting.figures.style import (
    BLUE,
    CONFIG,
    ORANGE,
    Figure,
    Spec,
    category,
    data,
    heat,
    keyed,
    layer,
    number,
)
from unlearnbench.results.accuracy import unpack
from unlearnbench.results.scorecard import Scorecard

POINTS = 1600
MAX_PANELS = 11
MAX_COLOURS = 10


def shown_groups(evaluator: Evaluator) -> list[int]:
    """Return the forgotten groups, and as many others as can have a colour of their own."""
    forgotten = evaluator.task.forgotten.tolist()
    return sorted(sorted(range(len(forgotten)), key=lambda n: not forgotten[n])[:MAX_COLOURS])


def cosines(evaluator: Evaluator, seed: int) -> Figure:
    found, shown = geometry(evaluator, seed), shown_groups(evaluator)
    cells = [(found.groups[a], found.groups[b], found.cosines[a][b]) for a in shown for b in shown]
    spec = heat(cells, ".3f", min(0.99, *(value for *_, value in cells)), 1)
    caption = "The cosine of two groups' mean features, in the original model. 1 is most alike."
    return Figure("cosines", "Which groups are alike", caption, spec)


def scatter(colour: Spec) -> Spec:
    x, y = (number(name, axis=None, scale={"zero": False}) for name in "xy")
    mark = {"type": "circle", "size": 14, "opacity": 0.85}
    return {"width": 230, "height": 210, **layer(mark, x=x, y=y, color=colour)}


def tsne(evaluator: Evaluator, cards: Sequence[Scorecard]) -> Figure:
    task, shown = evaluator.task, shown_groups(evaluator)
    labels = task.images.labels[task.scored].numpy()
    rows = np.concatenate([np.flatnonzero(labels == n)[: POINTS // len(shown)] for n in shown])
    source = evaluator.activations(task.models.original(cards[0].seed), task.scored)
    embed = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=500, random_state=0)
    embedded = embed.fit_transform(source.read(torch.from_numpy(rows)).cpu().numpy()).tolist()
    points = [
        {"x": x, "y": y, "group": task.classes[label]}
        for (x, y), label in zip(embedded, labels[rows], strict=True)
    ]
    place = np.argsort(np.argsort(labels, kind="stable"))  # a scorecard lists images by group
    answers = [
        point | {"name": card.method.label, "answer": "right" if right else "wrong"}
        for card in cards[:MAX_PANELS]
        for point, right in zip(points, unpack(card.correct, len(labels))[place[rows]], strict=True)
    ]
    by_group = scatter(category("group", scale={"scheme": "tableau10"}, legend={"orient": "right"}))
    by_answer = scatter(keyed("answer", {"right": BLUE, "wrong": ORANGE}))
    panels = [
        {"data": data(points), **by_group},
        {"data": data(answers), "facet": category("name"), "columns": 3, "spec": by_answer},
    ]
    spec: Spec = {"config": CONFIG, "resolve": {"scale": {"color": "independent"}}}
    spec["vconcat" if len(cards) > 1 else "hconcat"] = panels
    caption = "t-SNE of the original's features, by group and by whether each model is right."
    return Figure("tsne", "Where the mistakes lie", caption, spec, raster=True)
