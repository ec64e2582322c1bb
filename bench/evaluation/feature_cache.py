"""A frozen network's outputs, computed once and kept in the cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor, nn

from unlearnbench.data.source import Array
from unlearnbench.errors import NotApplicable
from unlearnbench.models.classifier import find_middle
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.device import mixed_encoding
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of, off_the_clock, timed
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.task import Task

ACTIVATIONS_VERSION = 1


def pool(activation: Tensor) -> Tensor:
    """Average over positions: (images, channels, height, width) or (images, tokens, channels)."""
    axes = {3: (1,), 4: (2, 3)}.get(activation.ndim)
    return activation.float().mean(axes) if axes else activation.flatten(1).float().clone()


@contextmanager
def tapped(**layers: nn.Module | None) -> Iterator[dict[str, Tensor]]:
    """Holds the pooled output of each layer, from the latest forward pass."""
    seen: dict[str, Tensor] = {}

    def keep(name: str) -> Callable[..., None]:
        def hook(layer: nn.Module, inputs: object, output: object) -> None:
            if isinstance(output, Tensor):
                seen[name] = pool(output)

        return hook

    hooks = [m.register_forward_hook(keep(name)) for name, m in layers.items() if m is not None]
    try:
        yield seen
    finally:
        for handle in hooks:
            handle.remove()


def cut(encoder: nn.Module) -> tuple[nn.Module, nn.Module]:
    """The trunk and the last block."""
    if not isinstance(encoder, nn.Sequential) or len(encoder) < 2:
        raise NotApplicable(
            "--train=last-block needs an encoder that is an nn.Sequential ending in its last "
            "block, and this model's is not; use --train=head or --train=all"
        )
    return encoder[:-1], encoder[-1:]


def append_rows(
    path: Path, count: int, step: int, compute: Callable[[slice], Array], what: str
) -> None:
    """Write a .npy file batch by batch, going on from the last whole batch that it holds."""
    done = end = 0
    with suppress(*cache.MISSING_OR_DAMAGED), path.open("rb") as draft:
        npy.read_magic(draft)
        dtype, header = npy.read_array_header_1_0(draft)[2], draft.tell()
        done = (path.stat().st_size - header) // dtype.itemsize // step * step
        end = header + done * dtype.itemsize if done else 0
    with path.open("ab") as file, progress(what, count, done) as bar:
        file.truncate(end)
        for start in range(done, count, step):
            rows = compute(slice(start, start + step))
            if start == 0:
                layout = npy.header_data_from_array_1_0(rows) | {"shape": (count,)}
                npy.write_array_header_1_0(file, layout)
            file.write(rows.tobytes())
            file.flush()
            bar.update(len(rows))


class Activations:
    """One network's outputs on a fixed list of images."""

    def __init__(self, network: LazyModel, task: Task, index: Tensor):
        self.network, self.images, self.index = network, task.images, index
        self.batch_size = task.batch_size
        self._tables: dict[str, Array] = {}

    def _forward(self, part: str, index: Tensor) -> dict[str, Tensor]:
        encoder = self.network.model.encoder
        with torch.no_grad():
            if part == "trunk":
                return {"outputs": cut(encoder)[0](self.images.take(index))}
            with tapped(middle=find_middle(encoder)) as seen:
                return {"outputs": encoder(self.images.take(index)), **seen}

    def _rows(self, part: str, rows: slice) -> Array:
        index = self.index[rows]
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
        """A read-only record for each image. `part` is "features" or "trunk"."""
        if part not in self._tables:

            def build(path: Path) -> None:
                count, step = len(self.index), self.batch_size
                with isolated(0):
                    append_rows(path, count, step, lambda r: self._rows(part, r), "encoding")

            with off_the_clock():
                name = self.file_name(part)
                found = cache.entry("features", name, build, lambda p: np.load(p, mmap_mode="r"))
                self._tables[part] = np.asarray(found)
        return self._tables[part]

    def read(self, rows: Tensor | slice, field: str = "outputs", part: str = "features") -> Tensor:
        """A new tensor on the device."""
        column = self.table(part)[field]
        values = column[rows].copy() if isinstance(rows, slice) else column[rows.numpy()]
        return torch.from_numpy(values).to(self.images.device)

    def middle(self, rows: Tensor | slice) -> Tensor | None:
        return self.read(rows, "middle") if "middle" in (self.table().dtype.names or ()) else None

    def seconds_per_image(self, part: str, *, measure: bool) -> float:
        """Timed now if `measure`, else as it was when the cache was filled."""
        if not measure:
            return float(np.median(self.table(part)["seconds"]))
        index = self.index[: self.batch_size]
        return best_of(2, lambda: self._forward(part, index), self.images.device) / len(index)
