"""The harness finds the blocks of any network by itself, and reads their channels."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision import models

from unlearnbench.audits.taps import all_taps, block_taps, read, run
from unlearnbench.evaluation.feature_cache import pool
from unlearnbench.models.architectures import resnet18

IMAGES = torch.rand(5, 3, 32, 32, generator=torch.Generator().manual_seed(0))


class Functional(nn.Module):
    """A residual net in one module, with no submodule to hook."""

    def __init__(self):
        super().__init__()
        self.first = nn.Parameter(torch.randn(6, 3, 3, 3))
        self.rest = nn.Parameter(torch.randn(4, 6, 6, 1, 1))

    def forward(self, x):
        x = F.conv2d(x, self.first).relu()
        for one, other in self.rest.split(2):
            x = x + F.conv2d(F.conv2d(x, one).relu(), other)
        return x.mean((2, 3))


class TokensFirst(nn.Module):
    """A transformer whose activations are (tokens, images, channels)."""

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 8, 8, 8)
        self.blocks = nn.Sequential(*(nn.TransformerEncoderLayer(8, 2, 24) for _ in range(2)))

    def forward(self, x):
        return self.blocks(self.patches(x).flatten(2).permute(2, 0, 1))[0]


def vit():
    net = models.VisionTransformer(32, 8, 2, 2, 12, 20)
    net.heads = nn.Identity()
    return net


def convnext():
    stages = [models.convnext.CNBlockConfig(6, 10, 2), models.convnext.CNBlockConfig(10, None, 1)]
    return models.ConvNeXt(stages, layer_scale=1)


# Each network, and the channels between its blocks.
NETS = {
    "resnet": (lambda: resnet18(10, 8).encoder, [8, 8, 8, 16, 16, 32, 32, 64]),
    "functional": (Functional, [6, 6]),
    "vit": (vit, [12] * 5),
    "tokens first": (TokensFirst, [8] * 5),
    "convnext": (convnext, [6, 6, 6, 10, 10]),
    "swin": (
        lambda: models.SwinTransformer([4, 4], 6, [1, 1], [2, 2], [4, 4]),
        [6, 6, 24, 12, 12, 12],
    ),
}


@pytest.mark.parametrize("name", NETS)
@torch.no_grad()
def test_each_block_is_found_and_read_image_by_image(name):
    torch.manual_seed(0)
    net, channels = NETS[name][0]().eval(), NETS[name][1]
    blocks = block_taps(net, IMAGES, all_taps(net, IMAGES))
    assert [tap.channels for tap in blocks] == channels
    assert len({tap.name for tap in blocks}) == len(blocks)
    together, outputs = read(net, IMAGES, blocks, lambda tap, x: tap.positions(x, 5).clone())
    alone, _ = read(net, IMAGES[3:4], blocks, lambda tap, x: tap.positions(x, 1).clone())
    assert torch.allclose(outputs, net(IMAGES), atol=1e-4)
    for tap in blocks:
        assert torch.allclose(together[tap][3], alone[tap][0], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", NETS)
@torch.no_grad()
def test_replacing_a_block_s_output_decides_the_network_s(name):
    torch.manual_seed(0)
    net = NETS[name][0]().eval()
    blocks = block_taps(net, IMAGES, all_taps(net, IMAGES))
    for tap, x in read(net, IMAGES, blocks, lambda tap, x: x.clone())[0].items():
        stitched = run(net, torch.zeros_like(IMAGES), {tap: lambda old, x=x: x})
        assert torch.allclose(stitched, net(IMAGES), rtol=1e-3, atol=1e-4)


def test_blocks_are_named_after_the_layer_that_gave_them():
    net = resnet18(10, 8).encoder.eval()
    names = [tap.name for tap in block_taps(net, IMAGES, all_taps(net, IMAGES))]
    assert names[:5] == ["stem", "layer1.0", "layer1", "layer2.0", "layer2"]


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2d(3, 6, 1), (2, 6, 4, 5)),
        (nn.Linear(3, 6), (2, 4, 4, 6)),
        (nn.Linear(3, 6), (2, 9, 6)),
        (nn.Sequential(nn.LayerNorm(6), nn.Linear(6, 6)), (2, 4, 5, 6)),
        (models.convnext.CNBlock(6, 1, 0), (2, 6, 4, 4)),
        (nn.ReLU(), (2, 4, 4, 6)),
    ],
)
def test_the_middle_layer_keeps_its_channels(layer, shape):
    assert pool(torch.zeros(shape), layer).shape == (2, 6)
