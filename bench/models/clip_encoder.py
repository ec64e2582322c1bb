"""An open_clip image tower, cut into a trunk and a last block."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.models.architectures import Normalize
from unlearnbench.models.classifier import mark_middle
from unlearnbench.runtime.device import mixed_encoding, mixed_training

# Features and rows each have this length, which makes CLIP's logit scale of 100. With all of it
# in the rows, a trained head barely moves at published learning rates.
LENGTH = 10.0


class Trunk(nn.Module):
    """A vision transformer up to its last block: (images, tokens, width)."""

    def __init__(self, visual: Any):
        super().__init__()
        self.patches, self.norm = visual.conv1, visual.ln_pre
        self.class_token, self.positions = visual.class_embedding, visual.positional_embedding
        self.blocks = nn.Sequential(*visual.transformer.resblocks[:-1])
        mark_middle(self.blocks[len(self.blocks) * 2 // 3])

    def forward(self, images: Tensor) -> Tensor:
        learning = self.training or torch.is_grad_enabled()
        mixed = (mixed_training if learning else mixed_encoding)(images.device)
        dtype = torch.float16 if images.is_cuda and not learning else torch.bfloat16
        with torch.autocast(images.device.type, dtype, enabled=mixed):
            tokens = self.patches(images).flatten(2).transpose(1, 2)
            tokens = torch.cat([self.class_token.expand(len(tokens), 1, -1), tokens], 1)
            tokens = self.blocks(self.norm(tokens + self.positions))
        return torch.as_tensor(tokens).float()


class LastBlock(nn.Module):
    """The last block for the class token alone, since no other token reaches the embedding."""

    def __init__(self, visual: Any):
        super().__init__()
        self.block, self.norm = visual.transformer.resblocks[-1], visual.ln_post
        self.projection = visual.proj

    def forward(self, tokens: Tensor) -> Tensor:
        block, normed = self.block, self.block.ln_1(tokens)
        x = tokens[:, 0] + block.ls_1(block.attention(normed[:, :1], normed, normed)[:, 0])
        x = x + block.ls_2(block.mlp(block.ln_2(x)))
        return self.embed(x)

    def embed(self, x: Tensor) -> Tensor:
        return LENGTH * F.normalize(self.norm(x) @ self.projection, dim=-1)

    def patches(self, tokens: Tensor) -> Tensor:
        """Each patch, embedded as the class token is: (images, patches, features)."""
        return self.embed(self.block(tokens)[:, 1:])


class WholeTower(nn.Module):
    def __init__(self, visual: nn.Module, normalize: Normalize, size: int):
        super().__init__()
        self.normalize, self.visual, self.input_shape = normalize, visual, (size, size)

    def forward(self, images: Tensor) -> Tensor:
        embedded = self.visual(self.normalize(images))
        # CoCa gives the tokens for its captions too.
        return LENGTH * F.normalize(embedded[0] if isinstance(embedded, tuple) else embedded)


class QuickGelu(nn.Module):
    """x sigmoid(1.702 x), in place where no gradient needs x."""

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return x * torch.sigmoid(1.702 * x)
        return F.silu(x.mul_(1.702), inplace=True).div_(1.702)


class TokenLinear(nn.Linear):
    """On a CPU, a 1x1 convolution: that goes to oneDNN, which beats MKL on AMD processors."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 3 or not input.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        columns = input[:, :, None].permute(0, 3, 1, 2)  # (images, width, tokens, 1)
        return F.conv2d(columns, self.weight[:, :, None, None], self.bias)[..., 0].mT


def clip_encoder(visual: Any, mean: Sequence[float], std: Sequence[float], size: int) -> nn.Module:
    blocks = getattr(getattr(visual, "transformer", None), "resblocks", [])
    plain = (
        len(blocks) > 1
        and all(type(block).__name__ == "ResidualAttentionBlock" for block in blocks)
        and getattr(visual, "pool_type", None) == "tok"
        and visual.attn_pool is None
    )
    if not plain:
        return WholeTower(visual, Normalize(mean, std), size)
    for block in blocks:
        if type(block.mlp.gelu).__name__ == "QuickGELU":
            block.mlp.gelu = QuickGelu()
        block.mlp.c_fc.__class__ = block.mlp.c_proj.__class__ = TokenLinear
    return nn.Sequential(
        OrderedDict(normalize=Normalize(mean, std), trunk=Trunk(visual), last=LastBlock(visual))
    )
