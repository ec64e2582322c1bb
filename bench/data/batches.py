"""A data set as batches of tensors on a device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from unlearnbench.data.dataset import Dataset
from unlearnbench.runtime.device import upload
from unlearnbench.runtime.timing import off_the_clock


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
        rows, columns = upload(rows, images.device), upload(columns, images.device)
        pixels = rows[:, :, None] * width + columns[:, None, :]
        return images.flatten(0, 2).index_select(0, pixels.flatten()).view_as(images)


Augmentation = Callable[[Tensor, torch.Generator], Tensor]


class Images:
    def __init__(self, dataset: Dataset, device: torch.device, augment: Augmentation):
        self.dataset, self.device, self.augment = dataset, device, augment
        self.labels = torch.from_numpy(dataset.labels)

    @cached_property
    def resident(self) -> Tensor:
        """Small images stay on the device, as bytes."""
        with off_the_clock():
            return torch.from_numpy(self.dataset.pixels()).to(self.device)

    def prefetch(self, index: Tensor) -> None:
        """Start to decode the next batch, so that it is ready when the device has done this one."""
        if not self.dataset.small:
            self.dataset.large.prefetch(index.numpy())

    def take(self, index: Tensor, augment: torch.Generator | None = None) -> Tensor:
        """Return new (images, 3, height, width) of range 0..1, augmented if given a generator."""
        if self.dataset.small:
            batch = self.resident.index_select(0, upload(index, self.device))
        else:
            batch = upload(torch.from_numpy(self.dataset.decoded(index.numpy())), self.device)
        if augment is not None:
            batch = self.augment(batch, augment)
        return batch.permute(0, 3, 1, 2).contiguous().float().div_(255)
