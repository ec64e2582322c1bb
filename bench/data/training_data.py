"""The torch Dataset that a user's trainer is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from unlearnbench.data.large_images import LargeImages
from unlearnbench.data.source import Array


@dataclass(eq=False)
class TrainingData(Dataset[tuple[Tensor, int]]):
    """Pairs of a normalised input on the CPU and the number of its output. It can be pickled."""

    pixels: Array | LargeImages
    index: Array
    targets: list[int]
    normalize: nn.Module

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, position: int) -> tuple[Tensor, int]:
        return self.__getitems__([position])[0]

    def __getitems__(self, positions: Sequence[int]) -> list[tuple[Tensor, int]]:
        """Return a batch at once. A `DataLoader` calls this."""
        images = torch.from_numpy(self.pixels[self.index[np.array(positions)]])
        inputs = self.normalize(images.permute(0, 3, 1, 2) / 255).contiguous()
        return [(x, self.targets[n]) for x, n in zip(inputs, positions, strict=True)]
