"""A data set as batches of tensors on a device."""

from functools import cached_property

import torch
from torch import Tensor

from unlearnbench.data.augment import Augment
from unlearnbench.data.dataset import Dataset
from unlearnbench.timing import off_the_clock


class Images:
    def __init__(self, dataset: Dataset, device: torch.device, augment: Augment):
        self.dataset, self.device, self.augment = dataset, device, augment
        self.labels = torch.from_numpy(dataset.labels)

    @cached_property
    def resident(self) -> Tensor:
        """Small images stay on the device, as bytes."""
        with off_the_clock():
            return torch.from_numpy(self.dataset.pixels()).to(self.device)

    def take(self, index: Tensor, augment: torch.Generator | None = None) -> Tensor:
        """A new (images, 3, side, side) tensor of range 0..1, augmented if given a generator."""
        if self.dataset.small:
            batch = self.resident.index_select(0, index.to(self.device, non_blocking=True))
        else:
            batch = torch.from_numpy(self.dataset.decoded(index.numpy())).to(self.device)
        if augment is not None:
            batch = self.augment(batch, augment)
        return batch.permute(0, 3, 1, 2).contiguous().float().div_(255)
