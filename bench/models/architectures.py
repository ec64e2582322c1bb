"""The networks that the suites train from scratch."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from unlearnbench.models.classifier import Classifier, mark_middle
from unlearnbench.runtime.device import mixed_training


class Normalize(nn.Module):
    """Standardise images of range 0..1, and lay them out as convolutions run fastest."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]):
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


def in_turn(layers: nn.Sequential, x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


class Stages(nn.Sequential):
    """An encoder whose last child is its last block. It trains in bfloat16 where that pays.

    Scoring, which is in eval mode and without gradients, is always in float32.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not ((self.training or torch.is_grad_enabled()) and mixed_training(input.device)):
            return in_turn(self, input)
        with torch.autocast(input.device.type, torch.bfloat16):
            return in_turn(self, input).float()


def is_plain(layer: object, kind: type) -> bool:
    """Whether `layer` still does just what its class says: a method may have changed it."""
    if not isinstance(layer, nn.Module) or type(layer) is not kind or layer.training:
        return False
    return not (layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer))


class ConvBn(nn.Sequential):
    """For inference, BatchNorm is folded into the filters, which saves a pass over the output."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or len(self) != 2:
            return in_turn(self, input)
        conv: Any = self[0]
        bn: Any = self[1]
        plain = is_plain(conv, nn.Conv2d) and is_plain(bn, nn.BatchNorm2d)
        if not plain or bn.running_var is None:
            return in_turn(self, input)
        weight, bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias
        )
        return torch.as_tensor(conv._conv_forward(input, weight, bias))


def conv_bn(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return ConvBn(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs)))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1):
        super().__init__()
        self.first = conv_bn(inputs, outputs, stride=stride)
        self.second = conv_bn(outputs, outputs)
        self.skip = nn.Identity() if stride == 1 else conv_bn(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.second(self.first(x).relu_()) + self.skip(x)
        return y.relu_()


def pooled(block: nn.Module) -> nn.Sequential:
    return nn.Sequential(block, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def resnet18(classes: int, width: int) -> Classifier:
    """ResNet-18 (He et al. 2016) with the 3x3 stem that small images need. Full width is 64."""
    a, b, c, d = (width << stage for stage in range(4))
    stages: OrderedDict[str, nn.Module] = OrderedDict(
        normalize=Normalize([0.48] * 3, [0.25] * 3),
        stem=nn.Sequential(conv_bn(3, a), nn.ReLU(inplace=True)),
        layer1=nn.Sequential(Residual(a, a), Residual(a, a)),
        layer2=nn.Sequential(Residual(a, b, 2), Residual(b, b)),
        layer3=mark_middle(nn.Sequential(Residual(b, c, 2), Residual(c, c))),
        layer4=Residual(c, d, 2),
        last=pooled(Residual(d, d)),
    )
    return Classifier(Stages(stages), nn.Linear(d, classes))


def small_convnet(classes: int, width: int) -> Classifier:
    """Three convolutions, for 8x8 images."""

    def layer(inputs: int, outputs: int, stride: int) -> nn.Module:
        return nn.Sequential(conv_bn(inputs, outputs, stride=stride), nn.ReLU(inplace=True))

    stages: OrderedDict[str, nn.Module] = OrderedDict(
        normalize=Normalize([0.3] * 3, [0.38] * 3),
        stem=layer(3, width, 1),
        middle=mark_middle(layer(width, 2 * width, 2)),
        last=pooled(layer(2 * width, 2 * width, 1)),
    )
    return Classifier(nn.Sequential(stages), nn.Linear(2 * width, classes))


NETS = {"resnet18": resnet18, "convnet": small_convnet}
