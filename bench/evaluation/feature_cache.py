"""A frozen network's outputs, computed once and kept in the cache."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor, nn

from unlearnbench.data.source import Array
from unlearnbench.models.classifier import find_middle
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.device import mixed_encoding, upload
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of, off_the_clock, timed
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.hashing import digest
from unlearnbench.system.journal import append_piece, keep_intact_pieces
from unlearnbench.tasks.task import Task

ACTIVATIONS_VERSION = 1


def pool(activation: Tensor, layer: nn.Module) -> Tensor:
    """Return a layer's output as (images, channels), averaged over its positions or tokens."""
    if activation.ndim not in (3, 4):
        return activation.flatten(1).float().clone()
    if isinstance(layer, nn.Conv1d | nn.Conv2d):
        channels_last = False
    elif isinstance(layer, nn.Linear) or activation.ndim == 3:
        channels_last = True
    else:  # a block's channels are as many as one of its layers has, and its sides often equal
        _, first, middle, last = activation.shape
        widths = {p.shape[0] for p in layer.parameters() if p.ndim}
        channels_last = (last in widths, first == middle) > (first in widths, middle == last)
    positions = range(1, activation.ndim - 1) if channels_last else range(2, activation.ndim)
    return activation.float().mean(tuple(positions))


@contextmanager
def tapped(**layers: nn.Module | None) -> Iterator[dict[str, Tensor]]:
    """Hold the pooled output of each layer, from the latest forward pass."""
    seen: dict[str, Tensor] = {}

    def keep(name: str) -> Callable[..., None]:
        def hook(layer: nn.Module, inputs: object, output: object) -> None:
            if isinstance(output, Tensor):
                seen[name] = pool(output, layer)

        return hook

    hooks = [m.register_forward_hook(keep(name)) for name, m in layers.items() if m is not None]
    try:
        yield seen
    finally:
        for handle in hooks:
            handle.remove()


def append_rows(
    path: Path, count: int, step: int, compute: Callable[[slice], Array], what: str
) -> None:
    """Write a .npy file batch by batch, going on from the last intact batch that it holds."""
    done = 0
    if keep_intact_pieces(path):
        with path.open("rb") as draft:
            npy.read_magic(draft)
            dtype, header = npy.read_array_header_1_0(draft)[2], draft.tell()
        done = (path.stat().st_size - header) // dtype.itemsize
    with progress(what, count, done) as bar:
        for start in range(done, count, step):
            rows, header_bytes = compute(slice(start, start + step)), io.BytesIO()
            if start == 0:
                layout = npy.header_data_from_array_1_0(rows) | {"shape": (count,)}
                npy.write_array_header_1_0(header_bytes, layout)
            append_piece(path, header_bytes.getvalue() + rows.tobytes())
            bar.update(len(rows))


def features_key(network: LazyModel, task: Task) -> str:
    """Return a digest of all that determines a network's features, but for images and device."""
    return digest(ACTIVATIONS_VERSION, network.key, asdict(task.images.dataset.preprocess))


class Activations:
    """One network's outputs on a fixed list of images."""

    def __init__(self, network: LazyModel, task: Task, index: Tensor):
        self.network, self.images, self.index = network, task.images, index
        self.batching = task.batching
        self._tables: dict[str, Array] = {}

    def _forward(self, part: str, index: Tensor) -> dict[str, Tensor]:
        encoder = self.network.model.encoder
        with torch.no_grad():
            if part == "trunk":
                return {"outputs": self.network.halves[0](self.images.take(index))}
            with tapped(middle=find_middle(encoder)) as seen:
                return {"outputs": encoder(self.images.take(index)), **seen}

    def _rows(self, part: str, rows: slice) -> Array:
        index = self.index[rows]
        self.images.prefetch(self.index[rows.stop : rows.stop + self.batching.images])
        fields, seconds = timed(lambda: self._forward(part, index), self.images.device)
        fields["seconds"] = torch.full((len(index),), seconds / len(index))
        table = np.empty(len(index), [(k, "<f4", tuple(v.shape[1:])) for k, v in fields.items()])
        for name, values in fields.items():
            table[name] = values.cpu().numpy()
        return table

    def file_name(self, part: str = "features") -> str:
        """Return the table's name in the cache: a digest of all that determines it."""
        dataset, device = self.images.dataset, self.images.device
        images = dataset.hashes[self.index.numpy()].tobytes(), asdict(dataset.preprocess)
        precision = "mixed" if mixed_encoding(device) else "float32"
        made_by = ACTIVATIONS_VERSION, self.network.key, part, device.type, precision
        return f"{digest(*images, made_by)}.npy"

    def table(self, part: str = "features") -> Array:
        """Return a read-only record for each image. `part` is "features" or "trunk"."""
        if part not in self._tables:

            def build(path: Path) -> None:
                count, rows, size = len(self.index), partial(self._rows, part), self.batching
                with isolated(0):
                    size.backing_off(
                        lambda: append_rows(path, count, size.images, rows, "encoding")
                    )

            with off_the_clock():
                name = self.file_name(part)
                found = cache.entry("features", name, build, lambda p: np.load(p, mmap_mode="r"))
                self._tables[part] = np.asarray(found)
        return self._tables[part]

    def read(self, rows: Tensor | slice, field: str = "outputs", part: str = "features") -> Tensor:
        """Return these rows as a new tensor on the device."""
        column = self.table(part)[field]
        values = column[rows].copy() if isinstance(rows, slice) else column[rows.numpy()]
        return upload(torch.from_numpy(values), self.images.device)

    def middle(self, rows: Tensor | slice) -> Tensor | None:
        return self.read(rows, "middle") if "middle" in (self.table().dtype.names or ()) else None

    def seconds_per_image(self, part: str, *, measure: bool) -> float:
        """Return the time as it is now if `measure`, else as it was when the cache was filled."""
        if not measure:
            return float(np.median(self.table(part)["seconds"]))
        index = self.index[: self.batching.images]
        return best_of(2, lambda: self._forward(part, index), self.images.device) / len(index)
