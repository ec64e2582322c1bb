"""Split a user's net into an encoder and a linear head, without changing its code."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized

from unlearnbench.models.architectures import Normalize
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.key_matching import Weights

NEVER = -1e4  # the bias of a stand-in for a deleted row


class NormalizeGrey(Normalize):
    """Turn RGB into one channel with Pillow's weights, and standardise it."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]):
        super().__init__(mean[:1], std[:1])

    def forward(self, images: Tensor) -> Tensor:
        red, green, blue = images.split(1, 1)
        return super().forward(green + 0.299 * (red - green) + 0.114 * (blue - green))


class Tap(nn.Module):
    """Stands where the head stood and keeps its input, whatever the model does afterwards."""

    def __init__(self, outputs: int):
        super().__init__()
        self.outputs = outputs
        self.seen: list[Tensor] = []

    def forward(self, features: Tensor) -> Tensor:
        self.seen[:] = [features]
        return features.new_zeros(*features.shape[:-1], self.outputs)


class Headless(nn.Module):
    """Takes images of range 0..1, and returns what the net gives to its heads, side by side."""

    channels_last = False  # whether the net can take that layout; a `view` in its code cannot

    def __init__(
        self, normalize: Normalize, net: nn.Module, heads: Sequence[str], shape: tuple[int, int]
    ):
        super().__init__()
        self.normalize, self.net, self.heads, self.input_shape = normalize, net, heads, shape
        for name in heads:
            head = linear_at(net, name)
            tap = Tap(head.out_features)
            for alias, layer in list(net.named_modules(remove_duplicate=False)):
                if layer is head:
                    net.set_submodule(alias, tap)

    def forward(self, images: Tensor) -> Tensor:
        inputs = self.normalize(images)
        fast = self.channels_last and inputs.is_cpu and not torch.is_grad_enabled()
        self.net(inputs if fast else inputs.contiguous())
        taps = [self.net.get_submodule(name) for name in self.heads]
        return torch.cat([tap.seen.pop() for tap in taps if isinstance(tap, Tap)], -1)


@torch.no_grad()
def try_channels_last(encoder: Headless, images: Tensor) -> None:
    """Use that layout, if it works, for inference on a CPU, where it speeds up convolutions."""
    expected, encoder.channels_last = encoder(images), True
    try:
        encoder.channels_last = torch.allclose(encoder(images), expected, 1e-4, 1e-5)
    except Exception:  # the user's own code
        encoder.channels_last = False


def layers_in_order(net: nn.Module, inputs: Tensor) -> list[str]:
    """Run `net`, and return the names of its linear and convolutional layers as they ran."""
    ran: list[tuple[str, int]] = []
    hooks = [
        layer.register_forward_hook(lambda _, __, out, name=name: ran.append((name, len(out))))
        for name, layer in net.named_modules()
        if name and isinstance(layer, nn.Linear | nn.Conv2d)
    ]
    try:
        net(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    # With `view(-1, 784)`, a net for grey images takes each colour for an image of its own.
    if ran and ran[-1][1] == 3 * len(inputs):
        raise ValueError("it gives three outputs for each image")
    return [name for name, _ in ran]


def with_linear_outputs(net: nn.Module, inputs: Tensor) -> tuple[object, dict[str, Tensor]]:
    """Return the net's output, and that of each of its linear layers."""
    outputs: dict[str, Tensor] = {}
    with ExitStack() as hooks:
        for name, layer in net.named_modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(
                    layer.register_forward_hook(
                        lambda _, __, out, name=name: outputs.update({name: out.clone()})
                    )
                )
        return net(inputs), outputs


def linear_at(net: nn.Module, name: str) -> nn.Linear:
    layer = net.get_submodule(name)
    assert isinstance(layer, nn.Linear)
    return layer


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), bias is not None, device="meta")
    layer.weight = nn.Parameter(weight.detach().clone())
    if bias is not None:
        layer.bias = nn.Parameter(bias.detach().clone())
    return layer


def length_and_direction(layer: nn.Linear) -> tuple[Tensor, Tensor] | None:
    """Return g and v of a layer with either form of `weight_norm`, whose weight is g v / |v|."""
    own: Any = layer
    if hasattr(own, "weight_g") and hasattr(own, "weight_v"):
        return own.weight_g, own.weight_v
    steps: Any = own.parametrizations.weight if is_parametrized(layer, "weight") else ()
    if [type(step).__name__ for step in steps] == ["_WeightNorm"]:
        return steps.original0, steps.original1
    return None


def weight_of(layer: nn.Linear) -> Tensor:
    """Return the weight. The older `weight_norm` renews `layer.weight` only in a forward pass."""
    if not (parts := length_and_direction(layer)):
        return layer.weight
    length, direction = parts
    return direction * (length / direction.square().sum_to_size(length.shape).sqrt())


def set_weight(layer: nn.Linear, weight: Tensor) -> None:
    if parts := length_and_direction(layer):
        length, direction = (part.detach() for part in parts)
        length.copy_(weight.square().sum_to_size(length.shape).sqrt())
        direction.copy_(weight.where(length > 0, 1))  # a direction of zeros would give NaN
    else:
        layer.weight.detach().copy_(weight)


def resize_heads(net: nn.Module, heads: Sequence[str], weights: Weights) -> None:
    """Give each head as many rows as it has in `weights`, and a bias only if it has one there."""
    for name in heads:
        head, rows = linear_at(net, name), weights.get(f"{name}.weight")
        if rows is not None and rows.ndim == 2:
            has_bias = f"{name}.bias" in weights
            if (head.out_features, head.bias is not None) != (len(rows), has_bias):
                fresh = nn.Linear(head.in_features, len(rows), has_bias)
                head.out_features, head.weight, head.bias = len(rows), fresh.weight, fresh.bias


def joined_head(net: nn.Module, heads: Sequence[str]) -> nn.Linear:
    """Return one layer that gives the heads' mean. Distilled DeiT averages two heads."""
    layers = [linear_at(net, name) for name in heads]
    biases: list[Tensor] = [layer.bias for layer in layers if layer.bias is not None]
    weight = torch.cat([weight_of(layer) for layer in layers], 1) / len(layers)
    return linear(weight, torch.stack(biases).sum(0) / len(layers) if biases else None)


def split_head(head: nn.Linear, net: nn.Module, heads: Sequence[str]) -> None:
    """Write `head` into the net's heads. This is the inverse of `joined_head`."""
    layers = [linear_at(net, name) for name in heads]
    parts = head.weight.detach().split([layer.in_features for layer in layers], 1)
    for layer, part in zip(layers, parts, strict=True):
        set_weight(layer, part * len(layers))
        if layer.bias is not None:
            layer.bias.detach().copy_(torch.tensor(0) if head.bias is None else head.bias.detach())


def tensors_in(output: object) -> list[Tensor]:
    """Return the tensors that could be a net's logits: it may return a tuple or a dictionary."""
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    if isinstance(named, Tensor):
        return [named]
    if isinstance(output, Mapping | list | tuple):
        parts = output.values() if isinstance(output, Mapping) else output
        return [tensor for part in parts for tensor in tensors_in(part)]
    return [output] if isinstance(output, Tensor) else []


def gives(output: object, logits: Tensor) -> bool:
    """Whether a net's output holds these logits, their softmax or their sigmoid."""
    forms = logits, logits.softmax(-1), logits.log_softmax(-1), logits.sigmoid()
    return logits.ndim == 2 and any(
        found.squeeze().shape == form.squeeze().shape
        and torch.allclose(found.squeeze(), form.squeeze(), 1e-3, 1e-4)
        for found in tensors_in(output)
        for form in forms
    )


@torch.no_grad()
def reorder_rows(model: Classifier, rows: Sequence[int | None]) -> Classifier:
    """Return the model with row `rows[n]` for class n. A class without a row is never predicted."""
    head = model.head
    if head.out_features == 1 and list(rows) == [0, 1]:
        # One logit z, as for a binary cross-entropy, gives the probabilities of (-z/2, z/2).
        halves = torch.tensor([-0.5, 0.5])
        head = linear(
            halves[:, None] * head.weight, None if head.bias is None else halves * head.bias
        )
    there = torch.tensor([row is not None for row in rows])
    index = [row or 0 for row in rows]
    bias = torch.zeros(len(rows)) if head.bias is None else head.bias[index]
    needs_bias = head.bias is not None or not there.all()
    weight = head.weight[index].where(there[:, None], 0)
    reordered = linear(weight, bias.where(there, NEVER) if needs_bias else None)
    return Classifier(model.encoder, reordered).eval()
