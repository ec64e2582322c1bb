"""Which layers of a model the audits by depth read."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from unlearnbench.audits.audit import AuditedModel, AuditInputs
from unlearnbench.audits.taps import Tap, all_taps, block_taps
from unlearnbench.tasks.task import Task


class Layers(NamedTuple):
    taps: list[Tap]  # all of the model's own
    blocks: list[Tap]  # the original's taps between blocks, if the model runs the same layers


_originals: WeakKeyDictionary[AuditedModel, Layers] = WeakKeyDictionary()


def evenly(index: Tensor, count: int) -> Tensor:
    """Return at most `count` of these images, evenly spaced."""
    if len(index) <= count:
        return index
    return index[torch.arange(count) * len(index) // count]


def batches(task: Task, index: Tensor) -> Iterator[Tensor]:
    """Yield these images on the device, and decode each batch while the one before it runs."""
    parts = index.split(task.batch_size)
    for number, part in enumerate(parts):
        images = task.images.take(part)
        if number + 1 < len(parts):
            task.images.prefetch(parts[number + 1])
        yield images


def layers_of(seen: AuditInputs) -> Layers:
    images = seen.task.images.take(evenly(torch.cat([seen.task.roles["attack"], seen.task.fit]), 3))
    if seen.original not in _originals:
        encoder = seen.original.network.model.encoder
        taps = all_taps(encoder, images)
        _originals[seen.original] = Layers(taps, block_taps(encoder, images, taps))
    original = _originals[seen.original]
    if seen.model.network.plain:
        return original
    taps = all_taps(seen.model.network.model.encoder, images)
    same_start = taps[: len(original.taps)] == original.taps
    return Layers(taps, original.blocks if same_start else [])


def forgotten_images(task: Task) -> Tensor:
    """Return the images on which every attack is scored."""
    return task.scored[task.is_forgotten(task.scored)]
