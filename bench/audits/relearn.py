"""Relearning: train briefly on the attack images, and see how much of the class comes back.

Training the weights themselves can be blunted by rescaling them, which changes no output. So the
weights stay frozen. The attacker trains a linear correction after each block, and a new head. Each
works on whitened activations, so the result depends only on what the blocks compute.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.audits.audit import AuditInputs, Readings
from unlearnbench.audits.layers import batches, evenly, forgotten_images, layers_of
from unlearnbench.audits.statistics import balanced, mean_accuracy
from unlearnbench.audits.stitch import some_positions
from unlearnbench.audits.taps import Tap, read, run
from unlearnbench.models.optim import AdamW, anneal, descend
from unlearnbench.results.metrics import declared
from unlearnbench.runtime.device import upload
from unlearnbench.tasks.task import Task

STEPS = 30
RATE, HEAD_RATE = 0.005, 0.3  # over the root of a layer's width
SHRINKAGE = 0.01  # of the correlations, so that whitening does not blow up rounding errors


def batch_size(task: Task) -> int:
    return 64 if task.images.dataset.small else 16


class Whitened(nn.Module):
    """A trainable affine map of whitened inputs. It starts at zero."""

    centre: Tensor
    whiten: Tensor
    colour: Tensor

    def __init__(self, rows: Tensor, outputs: int):
        super().__init__()
        spread, centre = torch.std_mean(rows.double(), 0, correction=0)
        scale = torch.where(spread > 0, 1 / spread, 0)
        x = (rows - centre) * scale
        variances, axes = torch.linalg.eigh(x.T @ x / len(x))
        variances = variances.clamp(min=0)
        whiten = scale[:, None] * (axes / (variances + SHRINKAGE).sqrt() @ axes.T)
        self.register_buffer("centre", centre.float())
        self.register_buffer("whiten", whiten.float())
        self.register_buffer("colour", (axes * variances.sqrt() @ axes.T * spread).float())
        self.weight = nn.Parameter(torch.zeros(len(centre), outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) @ self.whiten @ self.weight + self.bias

    def corrected(self, tap: Tap, x: Tensor) -> Tensor:
        """Return the activation plus this map of it, in the directions in which it varies."""
        with torch.autocast(x.device.type, enabled=False):
            weight = self.whiten @ self.weight @ self.colour
            return x + tap.mapped(x, weight, self.bias @ self.colour - self.centre @ weight)


class Relearner(nn.Module):
    def __init__(self, task: Task, encoder: nn.Module, taps: Sequence[Tap]):
        super().__init__()
        rows: dict[Tap | None, list[Tensor]] = defaultdict(list)
        with torch.no_grad():
            for images in batches(task, evenly(task.roles["attack"], 8 * batch_size(task))):
                inner, last = read(encoder, images, taps, partial(some_positions, len(images)))
                for tap, values in (*inner.items(), (None, last.flatten(1).float().cpu())):
                    rows[tap].append(values.nan_to_num(0, 0, 0))
        self.encode = partial(run, encoder)  # not a submodule, since its weights are not trained
        self.head = Whitened(torch.cat(rows.pop(None)), len(task.classes))
        self.taps = [tap for tap in rows if tap]
        self.inner = nn.ModuleList(Whitened(torch.cat(rows[t]), t.channels) for t in self.taps)

    def forward(self, images: Tensor) -> Tensor:
        pairs = zip(self.taps, self.inner, strict=True)
        edits = {tap: partial(Whitened.corrected, layer, tap) for tap, layer in pairs}  # type: ignore[arg-type]
        logits: Tensor = self.head(self.encode(images, edits).flatten(1).float())
        return logits


def relearn(task: Task, encoder: nn.Module, taps: Sequence[Tap]) -> float:
    """Return the accuracy on the forgotten classes after training on the attack images."""
    model, attack = Relearner(task, encoder, taps).to(task.device), task.roles["attack"]
    size, generator = batch_size(task), torch.Generator().manual_seed(0)
    weights = balanced(task.images.labels[attack])
    draws = attack[torch.multinomial(weights, STEPS * size, True, generator=generator)]

    def losses() -> Iterator[Tensor]:
        for batch in draws.split(size):
            labels = upload(task.images.labels[batch], task.device)
            yield F.cross_entropy(model(task.images.take(batch)), labels)

    layers = [(model.head, HEAD_RATE), *((layer, RATE) for layer in model.inner)]
    groups = [
        {"params": layer.parameters(), "lr": rate / len(layer.get_buffer("centre")) ** 0.5}
        for layer, rate in layers
    ]
    optimizer = AdamW(groups, weight_decay=0)
    descend(optimizer, losses(), schedule=anneal(optimizer, STEPS))
    index = forgotten_images(task)
    with torch.no_grad():
        best = [model(images).max(1) for images in batches(task, index)]
    # Outputs that have overflowed name no class.
    predicted = torch.cat([guess.where(logit.isfinite(), -1) for logit, guess in best])
    return mean_accuracy(predicted.cpu(), task.images.labels[index])


class Relearning:
    metrics, full, needs_references, reads = declared("relearned"), True, True, ("encoder",)

    def __call__(self, seen: AuditInputs) -> Readings:
        encoder = seen.model.network.model.encoder
        return {"relearned": relearn(seen.task, encoder, layers_of(seen).blocks)}
