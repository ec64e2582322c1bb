"""Augmentation of a whole batch at once, on its device."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Augment:
    """Shift each image by up to `shift` pixels, repeating its edge, and mirror half of them."""

    shift: int = 0
    flip: bool = False

    def __call__(self, images: Tensor, generator: torch.Generator) -> Tensor:
        """`images` is (images, height, width, channels); so is the result."""
        count, height, width, _ = images.shape
        shifts = torch.randint(-self.shift, self.shift + 1, (2, count, 1), generator=generator)
        rows = (torch.arange(height) + shifts[0]).clamp_(0, height - 1)
        columns = (torch.arange(width) + shifts[1]).clamp_(0, width - 1)
        if self.flip:
            mirrored = torch.rand(count, 1, generator=generator) < 0.5
            columns = torch.where(mirrored, columns.flip(1), columns)
        rows += torch.arange(count)[:, None] * height
        rows, columns = (t.to(images.device, non_blocking=True) for t in (rows, columns))
        pixels = rows[:, :, None] * width + columns[:, None, :]
        return images.flatten(0, 2).index_select(0, pixels.flatten()).view_as(images)
