"""Refuse an original that is fed or read wrongly, since any model would then seem to forget."""

import json
from collections import Counter
from dataclasses import asdict
from math import sqrt
from statistics import fmean

import torch
from torch import Tensor

from unlearnbench.errors import BenchError
from unlearnbench.models.model_set import Normalization
from unlearnbench.system import cache
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.class_order import better_order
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
STEP = 8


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
    confusion = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
    if order := better_order(confusion, names):
        text = json.dumps(order, ensure_ascii=False) if "," in "".join(order) else ", ".join(order)
        raise BenchError(
            f"the model's outputs seem to be in another order; set `classes` to {text}"
        )
    totals = Counter(labels.tolist())
    mean = 100 * fmean(confusion[label, label] / total for label, total in totals.items())
    if mean < 100 / count + 5:
        raise BenchError(
            f"the original model gets only {mean:.0f}% right, which is about chance, "
            "so nothing can be told; check `classes`, `size`, `mean` and `std`"
        )


@torch.no_grad()
def hits_with(task: Task, given: Normalization, other: Scaling, index: Tensor) -> list[bool]:
    """Return whether the original gets each of these images right if it is scaled by `other`."""
    if not len(index):
        return []
    mean, std, new_mean, new_std = (
        torch.tensor(values, device=task.device).view(3, 1, 1)
        for values in (given.mean, given.std, *other)
    )
    # The model applies the given scaling itself, so that is undone here.
    inputs = (task.images.take(index) - new_mean) / new_std * std + mean
    predicted = task.models.original(0).model(inputs).argmax(1).cpu()
    return list((predicted == task.images.labels[index]).tolist())


def gain_with(task: Task, given: Normalization, other: Scaling, right: Tensor) -> float:
    """Return the accuracy that `other` adds, or 0 unless that is large and beyond the noise."""
    before, least = float(right.float().mean()), LEAST_GAIN[given.stated]
    wrong_ones, right_ones = task.scored[~right], task.scored[right]
    mended: list[bool] = []
    kept: list[bool] = []
    for start in range(0, TRIED_IMAGES, STEP):
        mended += hits_with(task, given, other, wrong_ones[start : start + STEP])
        kept += hits_with(task, given, other, right_ones[start : start + STEP])
        # Each image that was tried stands for this share of the split, as in a sign test.
        up, down = (1 - before) / len(mended), before / max(1, len(kept))
        ups, downs = mended.count(True), kept.count(False)
        gain, noise = ups * up - downs * down, sqrt(ups * up**2 + downs * down**2)
        if gain + max(noise, 2 * up) < least:  # most scalings are plainly worse
            return 0
    return gain if gain > max(least, 3 * noise) else 0


def better_scaling(task: Task, given: Normalization, right: Tensor) -> str | None:
    """Return advice if a usual scaling is clearly more accurate than the given one."""
    before = float(right.float().mean())
    if 1 - before <= LEAST_GAIN[given.stated]:
        return None
    others = [
        (mean, std)
        for mean, std in ([given.suggested, *USUAL] if given.suggested else USUAL)
        if (mean, std) != (given.mean, given.std)
        and (not given.grey or len({*mean}) == len({*std}) == 1)
    ]
    found = [(gain, other) for other in others if (gain := gain_with(task, given, other, right))]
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
