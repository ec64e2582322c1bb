"""The one forward pass that every metric reads."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.audits.audit import BatchOutputs, Network, Predictions
from unlearnbench.audits.layers import forgotten_images
from unlearnbench.errors import MethodError
from unlearnbench.evaluation.feature_cache import Activations, tapped
from unlearnbench.evaluation.method_errors import GRACE
from unlearnbench.evaluation.method_inputs import InputReader
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.models.classifier import Classifier, find_middle
from unlearnbench.system.console import progress
from unlearnbench.system.watchdog import WATCHDOG
from unlearnbench.tasks.task import Task

CACHED_BATCH, CACHED_LOGITS = 2048, 1 << 20  # the most images and logits in a batch of features


def joined(parts: Iterable[BatchOutputs], count: int) -> BatchOutputs:
    """Copy each part into its place. Kept parts would lie between freed logits, and waste them."""
    columns: list[Any] = []
    start = 0
    for part in parts:
        *tensors, head = part
        columns = columns or [
            t.new_empty(count, *t.shape[1:]) if isinstance(t, Tensor) else None for t in tensors
        ]
        for place, tensor in enumerate(tensors):
            if tensor is None or columns[place] is None:
                columns[place] = None
            else:
                columns[place][start : start + len(tensor)] = tensor
        start += len(part.labels)
    return BatchOutputs._make([*columns, head])


def copy_of(head: nn.Linear) -> tuple[Tensor, Tensor | None]:
    """Return its weight and bias on the CPU, safe from an audit that trains the model."""
    bias: Tensor | None = head.bias
    weight = head.weight.detach().to("cpu", torch.float32, copy=True)
    return weight, None if bias is None else bias.detach().to(weight, copy=True)


Forward = Callable[[Activations], Iterator[BatchOutputs]]


def agree(logits: Tensor, plain: Tensor) -> bool:
    """Nearly always they are equal, which is ten times as quick to find."""
    return torch.equal(logits, plain) or torch.allclose(logits, plain, 1e-3, 1e-3)


def checked(task: Task, head: nn.Linear, call: Callable[[], Tensor], count: int) -> Tensor:
    """Return the head's inputs during `call`. Raise unless the head gave its logits."""
    inputs: list[Tensor] = []
    with (
        head.register_forward_pre_hook(lambda _, args: inputs.append(args[0].clone())),
        WATCHDOG.running(at_least=GRACE),
    ):
        logits = call()
    shape = (count, len(task.classes))
    if not isinstance(logits, Tensor) or logits.shape != shape:
        found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise MethodError(f"the model must give logits of shape {shape}, but gave {found}")
    if not torch.stack(logits.aminmax()).isfinite().all():
        raise MethodError("the model's outputs hold NaN or infinity, so it has no score")
    plain = F.linear(inputs[-1], head.weight, head.bias) if inputs else None
    if plain is None or plain.shape != shape or not agree(logits, plain):
        raise MethodError(
            "the model's outputs are not those of its linear head, so the head's metrics would "
            "mislead; put the change into the head, the adapter or the encoder"
        )
    return inputs[-1].float().cpu()


def from_cache(task: Task, adapter: nn.Module, head: nn.Linear) -> Forward:
    top = nn.Sequential(adapter, head).eval()

    def forward(source: Activations) -> Iterator[BatchOutputs]:
        size = min(CACHED_BATCH, 1 + CACHED_LOGITS // head.out_features)
        weights = copy_of(head)
        for rows in torch.arange(len(source.index)).split(size):
            features, middle = source.read(rows), source.middle(rows)
            adapted = checked(task, head, partial(top, features.clone()), len(rows))
            labels = task.images.labels[source.index[rows]]
            middle = None if middle is None else middle.cpu()
            yield BatchOutputs(labels, features.cpu(), middle, adapted, weights)

    return forward


def through_model(task: Task, model: Classifier) -> Forward:
    model.eval()

    def forward(source: Activations) -> Iterator[BatchOutputs]:
        feed, weights = InputReader(task, source), copy_of(model.head)
        if task.train == "last-block":
            source.table("trunk")  # under its own progress bar, not inside the next
        with (
            tapped(features=model.encoder, middle=find_middle(model)) as seen,
            progress("scoring", len(source.index)) as bar,
        ):
            for rows in torch.arange(len(source.index)).split(task.batch_size):
                inputs = feed.inputs(rows)
                if task.train == "all":
                    task.images.prefetch(source.index[int(rows[-1]) + 1 :][: task.batch_size])
                adapted = checked(task, model.head, partial(model, inputs), len(rows))
                features = seen.pop("features", adapted).cpu()
                middle = seen.pop("middle", None) if task.train == "all" else source.middle(rows)
                if not all(t is None or t.isfinite().all() for t in (features, middle)):
                    raise MethodError("the model's features hold NaN or infinity")
                middle = None if middle is None else middle.cpu()
                yield BatchOutputs(feed.labels[rows], features, middle, adapted, weights)
                bar.update(len(rows))

    return forward


def forward_of(task: Task, given: ModelCopy, result: Classifier) -> Forward:
    """Cached features stand in for the encoder only if the method left it as it was."""
    if given.only_head_changed(result):
        return from_cache(task, result.adapter, result.head)
    return through_model(task, result)


@torch.no_grad()
def outputs_of(
    forward: Forward, source: Callable[[Tensor], Activations], index: Tensor
) -> BatchOutputs:
    return joined(forward(source(index)), len(index))


@torch.no_grad()
def observe(
    task: Task, forward: Forward, source: Callable[[Tensor], Activations], head: nn.Linear
) -> Predictions:
    """Return a model's outputs. To bound memory, retained test images keep only their guesses."""
    predicted, masked = torch.empty(2, len(task.scored), dtype=torch.long)

    def forgotten_parts() -> Iterator[BatchOutputs]:
        start = 0
        for part in forward(source(task.scored)):
            logits, rows = part.logits, slice(start, start := start + len(part.labels))
            predicted[rows] = logits.argmax(1)
            masked[rows] = logits.masked_fill_(task.forgotten, -torch.inf).argmax(1)
            yield part.rows(task.forgotten[part.labels])

    forgotten = joined(forgotten_parts(), len(forgotten_images(task)))
    weight, bias = copy_of(head)
    return Predictions(
        labels=task.images.labels[task.scored],
        predicted=predicted,
        predicted_masked=masked,
        forgotten=forgotten,
        attack=outputs_of(forward, source, task.roles["attack"]),
        members=outputs_of(forward, source, task.members) if len(task.members) else None,
        weight=weight,
        bias=bias,
    )


@torch.no_grad()
def confirmed(task: Task, network: Network, predictions: Predictions) -> Network:
    """Return the network, as plain only if its weights alone give the outputs that were scored."""
    parts = {
        forgotten_images(task): predictions.forgotten,
        task.roles["attack"]: predictions.attack,
    }
    for index, scored in parts.items():
        if network.plain and len(first := index[: task.batch_size]):
            features = network.model.encoder(task.images.take(first))
            logits = network.model.head(network.model.adapter(features.clone()))
            scored = scored.rows(torch.arange(len(first)))
            for now, then in (features, scored.features), (logits, scored.logits):
                now = now.float().cpu()
                if now.shape != then.shape or (now - then).norm() > 1e-2 * then.norm():
                    return network._replace(plain=False)
    return network
