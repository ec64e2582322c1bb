"""Replay a training step as a CUDA graph.

A step of a small network is hundreds of kernels of a few microseconds each, and Python cannot
launch them as fast as a GPU runs them. A graph launches them all in one call.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor


def replays(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get("UNLEARNBENCH_CUDA_GRAPHS") == "1"


class Replayed:
    """Calls `step`, which must not wait for the device, and whose only varying inputs are tensors.

    Where steps are replayed, the first call with each shape of inputs runs as usual, which makes
    the optimiser's state and cuDNN's plans. The second is recorded, and later ones replay it.
    """

    def __init__(self, step: Callable[..., object], device: torch.device):
        self.step, self.active = step, replays(device)
        self.seen: set[object] = set()
        self.graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        if self.active:
            self.stream, self.pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
            self.stream.wait_stream(torch.cuda.current_stream(device))

    @contextmanager
    def queue(self) -> Iterator[None]:
        """Call the step, and make its inputs, in here. Steps of other queues run beside it."""
        with torch.cuda.stream(self.stream) if self.active else nullcontext():
            yield

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        if not self.active or shapes not in self.seen:
            self.seen.add(shapes)
            self.step(*inputs)
            return
        if shapes not in self.graphs:
            graph, held = self.graphs[shapes] = torch.cuda.CUDAGraph(), [t.clone() for t in inputs]
            # `torch.cuda.graph` would also empty the allocator's cache, and wait for every queue.
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                self.step(*held)
            finally:
                graph.capture_end()
        graph, held = self.graphs[shapes]
        for target, tensor in zip(held, inputs, strict=True):
            target.copy_(tensor)
        graph.replay()
