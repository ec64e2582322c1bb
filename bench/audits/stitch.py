"""Stitching: feed a layer's output through a linear map into the rest of the original.

The map is fitted on retained images alone. If the original's later layers then recognise the
forgotten classes, the layer still encodes those classes as the original did.
"""

from collections import defaultdict
from functools import partial

import torch
from torch import Tensor

from unlearnbench.audits.audit import AuditInputs, Readings
from unlearnbench.audits.layers import batches, evenly, forgotten_images, layers_of
from unlearnbench.audits.statistics import mean_accuracy, standardised
from unlearnbench.audits.taps import Tap, read, run
from unlearnbench.results.metrics import declared

IMAGES, POSITIONS = 500, 16  # that the maps are fitted on
DEPTHS = 3  # the most inner layers that are stitched, since each takes a pass of the original


def least_squares(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of the affine map that fits best, whatever the inputs' scales."""
    x, origin = standardised(inputs, torch.zeros(1, inputs.shape[1]))
    spread = inputs.double().std(0, correction=0)
    # With plenty of rows the ridge is tiny, so that a direction that was shrunk is still read.
    ridge = len(x) * (1e-6 if len(x) > 4 * x.shape[1] else 1e-2)
    mean = targets.double().mean(0)
    weight = torch.linalg.solve(x.T @ x + ridge * torch.eye(x.shape[1]), x.T @ (targets - mean))
    unscaled = weight * torch.where(spread > 0, 1 / spread, 0)[:, None]
    return unscaled.float(), (mean + origin[0] @ weight).float()


def stitched_layers(blocks: list[Tap]) -> list[Tap]:
    """Return layers from the middle on. Earlier ones fit the original in any trained model."""
    later = blocks[len(blocks) // 2 :]
    return [later[place] for place in evenly(torch.arange(len(later)), DEPTHS).tolist()]


def some_positions(count: int, tap: Tap, x: Tensor) -> Tensor:
    """Return (rows, channels) at random positions of each image, the same ones in every model."""
    positions = tap.positions(x, count).cpu()
    if positions.shape[1] <= POSITIONS:
        return positions.flatten(0, 1).clone()
    generator = torch.Generator().manual_seed(0)
    picked = torch.randint(positions.shape[1], (count, POSITIONS), generator=generator)
    picked[:, 0] = 0  # a class token, where there is one
    return positions[torch.arange(count)[:, None], picked].flatten(0, 1)


def fit_maps(seen: AuditInputs, taps: list[Tap]) -> dict[Tap | None, list[Tensor]]:
    """Return the weight and bias of each tap's map, and those of the features' as None."""
    task, attack = seen.task, seen.task.roles["attack"]
    rows: list[dict[Tap | None, list[Tensor]]] = [defaultdict(list), defaultdict(list)]
    for images in batches(task, evenly(attack[~task.is_forgotten(attack)], IMAGES)):
        for side, model in zip(rows, (seen.model, seen.original), strict=True):
            keep = partial(some_positions, len(images))
            inner, features = read(model.network.model.encoder, images.clone(), taps, keep)
            for tap, values in (*inner.items(), (None, features.flatten(1).float().cpu())):
                side[tap].append(values.nan_to_num(0, 0, 0))
    own, theirs = rows
    return {
        tap: [p.to(task.device) for p in least_squares(torch.cat(own[tap]), torch.cat(theirs[tap]))]
        for tap in own
        if len(own[tap]) == len(theirs[tap])
    }


class Stitching:
    metrics, full, needs_references = declared("stitched"), True, True
    reads = ("encoder", "original")

    @torch.no_grad()
    def __call__(self, seen: AuditInputs) -> Readings:
        task, original = seen.task, seen.original.network.model
        maps = fit_maps(seen, stitched_layers(layers_of(seen).blocks))
        taps, index = [tap for tap in maps if tap], forgotten_images(task)
        guesses: dict[str, list[Tensor]] = defaultdict(list)
        for images in batches(task, index):
            encoder, (weight, bias) = seen.model.network.model.encoder, maps[None]
            inner, last = read(encoder, images.clone(), taps, lambda t, x: t.mapped(x, *maps[t]))
            outputs = {"stitched": last.flatten(1).float() @ weight + bias}
            for tap, x in inner.items():
                edit = {tap: lambda old, new=x: torch.empty_like(old).copy_(new)}
                outputs[f"stitch@{tap.name}"] = run(original.encoder, images.clone(), edit)
            for name, features in outputs.items():
                guesses[name].append(original.head(features).argmax(1))
        whole = {name: torch.cat(parts).cpu() for name, parts in guesses.items()}
        truth = task.images.labels[index]
        return {n: mean_accuracy(g, truth) for n, g in whole.items() if len(g) == len(truth)}
