"""Figures of the original model's feature space."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.geometry import geometry
from unlearnbench.reporting.figures.scores import MAX_GROUPS
from unlearnbench.reporting.figures.style import BLUE, COLOURS, MARKERS, ORANGE, heat, panels, short
from unlearnbench.results.accuracy import unpack
from unlearnbench.results.scorecard import Scorecard

POINTS = 1600
MAX_PANELS = 11


def shown_groups(evaluator: Evaluator) -> list[int]:
    """The forgotten groups, and as many others as can be told apart."""
    forgotten = evaluator.task.forgotten.tolist()
    return sorted(sorted(range(len(forgotten)), key=lambda n: not forgotten[n])[:MAX_GROUPS])


def cosines(evaluator: Evaluator, seed: int) -> Figure:
    found, shown = geometry(evaluator, seed), shown_groups(evaluator)
    values, names = np.array(found.cosines)[np.ix_(shown, shown)], [found.groups[n] for n in shown]
    return heat(values, names, names, "cosine", ".3f", (min(float(values.min()), 0.99), 1))


def tsne(evaluator: Evaluator, cards: Sequence[Scorecard]) -> Figure:
    task, shown = evaluator.task, shown_groups(evaluator)
    labels = task.images.labels[task.scored].numpy()
    rows = np.concatenate([np.flatnonzero(labels == n)[: POINTS // len(shown)] for n in shown])
    source = evaluator.activations(task.models.original(cards[0].seed), task.scored)
    embed = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=500, random_state=0)
    points = embed.fit_transform(source.read(torch.from_numpy(rows)).cpu().numpy())
    figure, axes = panels(1 + len(cards[:MAX_PANELS]), 3.7, 3.5)
    for group, colour, marker in zip(shown, cycle(COLOURS), cycle(MARKERS)):
        own, name = points[labels[rows] == group], short(task.classes[group], 20)
        axes[0].scatter(own[:, 0], own[:, 1], s=7, c=colour, marker=marker, label=f" {name}")
    axes[0].set_title("by group")
    place = np.argsort(np.argsort(labels, kind="stable"))  # a scorecard lists images by group
    for one, card in zip(axes[1:], cards, strict=False):
        right = unpack(card.correct, len(labels))[place[rows]]
        one.scatter(points[right, 0], points[right, 1], s=7, c=BLUE, label="right")
        one.scatter(points[~right, 0], points[~right, 1], s=12, c=ORANGE, marker="x", label="wrong")
        one.set_title(short(card.method.label))
    for one in axes:
        one.set_axis_off()
    by_group, by_outcome = (one.get_legend_handles_labels() for one in axes[:2])
    figure.legend(*by_group, loc="outside upper center", ncols=5, markerscale=2.5)
    figure.legend(*by_outcome, loc="outside lower center", ncols=2, markerscale=2.5)
    return figure
