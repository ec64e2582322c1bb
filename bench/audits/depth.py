"""An attacker who has the weights fits a linear probe after every block."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.audits.audit import AuditInputs, Missing, Readings
from unlearnbench.audits.layers import batches, forgotten_images, layers_of
from unlearnbench.audits.probe import probe
from unlearnbench.audits.statistics import mean_accuracy, standardised
from unlearnbench.audits.taps import Tap, read
from unlearnbench.results.metrics import declared
from unlearnbench.tasks.task import Task

WIDEST = 2048  # a wider activation is averaged down to this many features


def pooled(count: int, tap: Tap, x: Tensor) -> Tensor:
    """Return the mean over positions. Tokens also give their first, which may be a class token."""
    positions = tap.positions(x, count)
    features = positions.mean(1)
    if x.ndim == 3:
        features = torch.cat([features, positions[:, 0]], 1)
    return F.adaptive_avg_pool1d(features.cpu(), min(WIDEST, features.shape[1]))


def activations(
    task: Task, encoder: nn.Module, index: Tensor, taps: Sequence[Tap]
) -> dict[Tap | None, Tensor]:
    """Return (images, features) for each tap that all images reach, and for the output as None."""
    parts: dict[Tap | None, list[Tensor]] = defaultdict(list)
    for images in batches(task, index):
        seen, features = read(encoder, images, taps, partial(pooled, len(images)))
        for tap, values in (*seen.items(), (None, features.flatten(1).float().cpu())):
            parts[tap].append(values)
    whole = {tap: torch.cat(values).nan_to_num_(0, 0, 0) for tap, values in parts.items()}
    return {tap: values for tap, values in whole.items() if len(values) == len(index)}


def in_span(known: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """With fewer images than features, return both in a basis of the known images."""
    if len(known) >= known.shape[1]:
        return known, new
    known, new = standardised(known, new)
    basis = torch.linalg.qr(known.T).Q
    return known @ basis, new @ basis


class DepthProbes:
    metrics, needs_references, reads = declared("probe_best"), True, ("encoder",)

    @torch.no_grad()
    def __call__(self, seen: AuditInputs) -> Readings:
        task, network, layers = seen.task, seen.model.network, layers_of(seen)
        # In another architecture the class could pass by any route, so every tap is read.
        taps = layers.blocks if network.plain else layers.taps
        indices = task.roles["attack"], forgotten_images(task)
        known, new = (activations(task, network.model.encoder, index, taps) for index in indices)
        labels, truth = (task.images.labels[index] for index in indices)
        found = {}
        for tap in known.keys() & new.keys():
            if (known[tap] != known[tap][0]).any():
                fitted, scored = in_span(known[tap], new[tap])
                found[tap] = mean_accuracy(probe(fitted, labels, scored), truth)
        best = max(found.values(), default=Missing("no layer's output varies between images"))
        by_layer = {f"probe@{tap.name}": found.get(tap, 0.0) for tap in layers.blocks}
        return {"probe_best": best, **by_layer}
