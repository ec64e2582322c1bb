"""Batch sizes that fit the device, and that shrink when its memory runs out all the same."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch

from unlearnbench.errors import BenchError

T = TypeVar("T")

# A forward pass of a ResNet-50 or a ViT-B without gradients holds under 400 floats for each pixel.
BYTES_PER_PIXEL = 1600


def is_out_of_memory(error: BaseException) -> bool:
    """MPS and the CPU raise a plain RuntimeError."""
    words = ("out of memory", "can't allocate memory")
    return isinstance(error, RuntimeError) and any(word in str(error) for word in words)


@dataclass
class BatchSize:
    images: int

    @classmethod
    def fitting(cls, device: torch.device, pixels: int) -> "BatchSize":
        """Return the size for images of so many pixels. A CPU is fastest on what fits its cache."""
        size = 128 if pixels <= 64 * 64 else 16
        if device.type == "cpu":
            return cls(size)
        if device.type != "cuda":
            return cls(4 * size)
        # A power of two from the whole memory, so that one GPU always gives the same results.
        room = (
            torch.cuda.get_device_properties(device).total_memory // 2 // (BYTES_PER_PIXEL * pixels)
        )
        return cls(min(16 * size, 1 << max(room, 1).bit_length() - 1))

    def backing_off(self, work: Callable[[], T]) -> T:
        """Return what `work` returns. Whenever memory runs out, halve the size and try again."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.images == 1:
                    raise BenchError(
                        f"memory ran out, even for one image at a time: {error}"
                    ) from error
            self.images //= 2
            gc.collect()  # the error's frames held the tensors
