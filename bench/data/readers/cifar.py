"""CIFAR-10 and CIFAR-100: torchvision's batches or their archive, Parquet, or class folders."""

import io
import pickle
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from unlearnbench.data.readers import parquet
from unlearnbench.data.readers.class_folders import class_folders
from unlearnbench.data.readers.file_tree import MAX_FILE_BYTES, Tree
from unlearnbench.data.source import Record, Source
from unlearnbench.errors import BenchError

BATCHES = {
    10: {f"data_batch_{n}": "train" for n in range(1, 6)} | {"test_batch": "test"},
    100: {"train": "train", "test": "test"},
}
META = {10: "batches.meta", 100: "meta"}


class ArraysOnly(pickle.Unpickler):
    """Unpickles plain values and NumPy arrays. A file that names any other code is refused."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("numpy.core.numeric", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
            ("_codecs", "encode"): str.encode,
        }
        if found := allowed.get((module.replace("numpy._core", "numpy.core"), name)):
            return found
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def unpickle(raw: bytes) -> dict[str, Any]:
    fields = ArraysOnly(io.BytesIO(raw), encoding="latin1").load()
    return {text(key): value for key, value in fields.items()}


def text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def from_batches(files: dict[str, bytes], count: int, where: Path) -> Iterator[Record]:
    prefix = "fine_" if count == 100 else ""
    name = META[count]
    try:
        classes = dict(enumerate(map(text, unpickle(files[name])[f"{prefix}label_names"])))
        for name, split in BATCHES[count].items():
            batch = unpickle(files[name])
            images = batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            for image, label in zip(images, batch[f"{prefix}labels"], strict=True):
                yield Record(split, classes[label], name, image)
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = f"is not a whole CIFAR batch ({error})" if name in files else "is missing"
        raise BenchError(f"{where}: {name} {cause}; download it again") from error


def unpack(archive: Path, wanted: list[str]) -> dict[str, bytes]:
    try:
        with tarfile.open(archive) as members:
            return {
                name: file.read()
                for member in members
                if (name := PurePosixPath(member.name).name) in wanted
                and member.size <= MAX_FILE_BYTES
                and (file := members.extractfile(member))
            }
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise BenchError(f"{archive} is not a whole tar archive; download it again") from error


def read_cifar(path: Path, count: int, classes: tuple[str, ...] = ()) -> Source:
    """`count` is 10 or 100. With `classes`, labels may be numbers or be in any letter case."""
    source = layout(path, count)
    names = {f"{number:03d}": name for number, name in enumerate(classes)}

    def records() -> Iterator[Record]:
        for record in source.records():
            label = record.label.casefold()
            label = label.zfill(3) if label.isdecimal() else label
            yield record._replace(label=names.get(label, label))

    return replace(source, records=records, classes=classes, settings=f"cifar{count}")


def layout(path: Path, count: int) -> Source:
    wanted = [META[count], *BATCHES[count]]
    if path.is_file() and path.suffix.casefold() not in (".zip", *parquet.SUFFIXES):
        return Source(path, lambda: from_batches(unpack(path, wanted), count, path), (path,))
    tree = Tree(path.parent if path.suffix.casefold() in parquet.SUFFIXES else path)
    if found := {name: file for name in wanted if (file := tree.find(name))}:
        return Source(
            path,
            lambda: from_batches({n: tree.read(file) for n, file in found.items()}, count, path),
            tree.containers() or tuple(path / file for file in found.values()),
        )
    if archive := tree.find(f"cifar-{count}-python.tar.gz"):
        return layout(path / archive, count)
    if files := parquet.parquet_files(tree):

        def records() -> Iterator[Record]:
            parquet.check_shards(files)
            for file in files:
                split = parquet.split_of(file)
                for where, image, (label,), name in parquet.rows(file, ("fine_label", "label")):
                    yield Record(split, str(label), where, image, name)

        return Source(path, records, files)
    return class_folders(tree)
