"""Refuse an original that is fed or read wrongly, since any model would then seem to forget."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from math import log, sqrt

import numpy as np
import torch
from torch import Tensor

from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError
from unlearnbench.models.model_set import Normalization
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.task import Task

Scaling = tuple[list[float], list[float]]  # a mean and a std

USUAL: list[Scaling] = [
    ([0.0] * 3, [1.0] * 3),  # the model normalises its inputs itself, or not at all
    ([0.5] * 3, [0.5] * 3),  # also what `transform_input` does in Inception and GoogLeNet
    ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),  # ImageNet
    ([0.0] * 3, [0.00392157] * 3),  # inputs of range 0..255
    ([0.1307] * 3, [0.3081] * 3),  # MNIST
]
# The accuracy that another scaling must add: to a default, and to values that the user gave.
LEAST_GAIN = {False: 0.03, True: 0.1}
TRIED_IMAGES = 64  # of those that the original gets wrong, and of those that it gets right


def refuse_misread(task: Task, labels: Tensor, predicted: Tensor) -> None:
    """Raise if the original's predictions on the scored split show that the suite is wrong."""
    if not task.models.may_be_misread:
        return
    if given := task.models.normalization:
        key = digest("misread", task.models.original(0).key, task.key, asdict(given))
        right = labels == predicted
        if advice := cache.fact(key, lambda: [better_scaling(task, given, right)])[0]:
            raise BenchError(advice)
    names, count = task.classes, len(task.classes)
    confusion = np.zeros((count, count), np.int32)
    np.add.at(confusion, (labels.numpy(), predicted.numpy()), 1)
    if order := better_order(confusion, names):
        text = json.dumps(order, ensure_ascii=False) if "," in "".join(order) else ", ".join(order)
        raise BenchError(
            f"the model's outputs seem to be in another order; set `classes` to {text}"
        )
    totals = confusion.sum(1)
    mean = 100 * (confusion.diagonal()[totals > 0] / totals[totals > 0]).mean()
    if mean < 100 / count + 5:
        raise BenchError(
            f"the original model gets only {mean:.0f}% right, which is about chance, "
            "so nothing can be told; check `classes`, `size`, `mean` and `std`"
        )


@torch.no_grad()
def accuracy_with(task: Task, given: Normalization, other: Scaling, index: Tensor) -> float:
    """Return the original's accuracy on these images if they are scaled by `other`."""
    mean, std, new_mean, new_std = (
        torch.tensor(values, device=task.device).view(3, 1, 1)
        for values in (given.mean, given.std, *other)
    )
    model, hits = task.models.original(0).model, 0
    for batch in index.split(16) if len(index) else ():
        # The model applies the given scaling itself, so that is undone here.
        inputs = (task.images.take(batch) - new_mean) / new_std * std + mean
        hits += int((model(inputs).argmax(1).cpu() == task.images.labels[batch]).sum())
    return hits / max(1, len(index))


def better_scaling(task: Task, given: Normalization, right: Tensor) -> str | None:
    """Return advice if a usual scaling is clearly more accurate than the given one."""
    before, least = float(right.float().mean()), LEAST_GAIN[given.stated]
    wrong_ones, right_ones = (task.scored[mask][:TRIED_IMAGES] for mask in (~right, right))
    others = [given.suggested, *USUAL] if given.suggested else USUAL
    others = [(m, s) for m, s in others if not given.grey or len({*m}) == len({*s}) == 1]
    found: list[tuple[float, Scaling]] = []
    for other in others if 1 - before > least else ():
        mended = accuracy_with(task, given, other, wrong_ones)
        if (1 - before) * mended > least:
            spoilt = 1 - accuracy_with(task, given, other, right_ones)
            # Each sampled image stands for this share of the split, as in a sign test.
            up, down = (1 - before) / len(wrong_ones), before / max(1, len(right_ones))
            gain = (1 - before) * mended - before * spoilt
            noise = sqrt((1 - before) * mended * up + before * spoilt * down)
            if gain > max(least, 3 * noise):
                found.append((gain, other))
    if not found:
        return None
    gain, best = max(found, key=lambda one: one[0])
    mean, std = (
        ",".join(f"{v:g}" for v in (values if len({*values}) > 1 else values[:1]))
        for values in best
    )
    return (
        f"the inputs seem to be normalised wrongly: the original gets {before:.0%} right, and "
        f"about {before + gain:.0%} with other values; set `mean` to {mean} and `std` to {std}, "
        "or to the values that it was trained with"
    )


def matched_outputs(confusion: Array) -> Array:
    """Give each class an output of its own, the most frequent pairs first."""
    outputs, taken = np.full(len(confusion), -1), set()
    pairs = np.argwhere(confusion)
    for label, output in pairs[np.argsort(-confusion[tuple(pairs.T)], kind="stable")].tolist():
        if outputs[label] < 0 and output not in taken:
            outputs[label] = output
            taken.add(output)
    for label in np.flatnonzero(outputs < 0).tolist():  # a class keeps its output if that is free
        if label not in taken:
            outputs[label] = label
    outputs[outputs < 0] = np.setdiff1d(np.arange(len(outputs)), outputs)
    return outputs


def better_order(confusion: Array, names: Sequence[str]) -> list[str] | None:
    """Return the classes in the order of the outputs, if that clearly is not their order."""
    labels = np.arange(len(names))
    matched, outputs, seen = matched_outputs(confusion), labels.copy(), set()
    for label in labels.tolist():
        cycle = []  # classes that have each other's outputs
        while label not in seen:
            seen.add(label)
            cycle.append(label)
            label = int(matched[label])
        now, then = confusion[cycle, cycle].sum(), confusion[cycle, matched[cycle]].sum()
        # A sign test, whose limit grows with the number of cycles that luck could have made.
        clear = then > 4 * now and then - now > (1 + sqrt(2 * log(len(names)))) * sqrt(then + now)
        if clear or then == confusion[cycle].sum() > 3:
            outputs[cycle] = matched[cycle]
    if (outputs == labels).all():
        return None

    def by_number(name: str) -> list[str | int]:
        return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name))]

    # Classes that look alike can be matched crosswise, so a sorted order wins if it is as good.
    best, numbers = confusion[labels, outputs].sum(), {name: n for n, name in enumerate(names)}
    for order in (sorted(names, key=key) for key in (by_number, str, str.casefold)):
        hits = confusion[[numbers[name] for name in order], labels].sum()
        if order != list(names) and hits >= best - sqrt(best):
            return order
    return [names[label] for label in np.argsort(outputs)]
