"""A data set in one canonical order, whatever its container and the order of its rows."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np

from unlearnbench.data.decode import Preprocess, decode
from unlearnbench.data.large_images import LargeImages, decoding_threads
from unlearnbench.data.roles import deal
from unlearnbench.data.source import Array, Record, Source
from unlearnbench.errors import BenchError
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.hashing import digest

T = TypeVar("T")
U = TypeVar("U")

SMALL = 64  # images up to this side are kept decoded; larger ones are decoded by the batch


def in_threads(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map a few items at a time, so that a large source is never in memory at once."""
    rest = iter(items)
    while chunk := list(islice(rest, 64)):
        yield from decoding_threads(os.getpid()).map(work, chunk)


def image_hash(pixels: Array) -> bytes:
    height, width, _ = pixels.shape
    return hashlib.sha256(f"{height}x{width}".encode() + pixels.tobytes()).digest()[:16]


def read_index(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)


def distinct_names(records: Sequence[Record]) -> list[str]:
    """Return the images' ids, else with their splits before them, else their row numbers."""
    splits = ["" if record.split == "all" else f"{record.split}/" for record in records]
    ids = [record.id for record in records]
    for names in ids, [split + name for split, name in zip(splits, ids, strict=True)]:
        if all(ids) and len(set(names)) == len(names):
            return names
    rows: Counter[str] = Counter()
    numbered = []
    for split in splits:
        numbered.append(f"{split}{rows[split]}")
        rows[split] += 1
    return numbered


class Dataset:
    """Images sorted by a hash of their pixels. Opening one proves that every image decodes.

    `hashes`, `labels`, `splits`, `names` and `subjects` have one entry for each image, in that
    order. `subjects` is None where the data names none. Names are no part of the digest.
    """

    def __init__(self, source: Source, preprocess: Preprocess):
        self.source, self.preprocess = source, preprocess
        self.small = max(preprocess.shape) <= SMALL
        self._key = digest(source.fingerprint(), self.small and asdict(preprocess))
        index = cache.entry("images", f"{self._key}.npz", self._write_index, read_index)
        self.hashes, self.labels, self.splits = index["hashes"], index["labels"], index["splits"]
        self.names, self.files, self._order = index["names"], index["files"], index["order"]
        self.subjects = index["subjects"] if any(index["subjects"]) else None
        self.classes: tuple[str, ...] = tuple(index["classes"].tolist())
        content = [self.hashes.tobytes(), self.labels.astype("<i8").tobytes(), self.splits.tolist()]
        self.digest = digest(*content, *([] if self.subjects is None else [self.subjects.tolist()]))

    def __len__(self) -> int:
        return len(self.labels)

    def _inspect(self) -> tuple[list[bytes], list[Record], bytearray]:
        """Return the hashes, the records and small images' pixels, in the source's order."""

        def inspect(record: Record) -> tuple[bytes, Record, bytes]:
            picture = decode(record.image, record.name)
            whole, kept = np.asarray(picture), b""
            if self.small:
                fits = self.preprocess.leaves_alone(picture)
                kept = (whole if fits else self.preprocess(picture)).tobytes()
            return image_hash(whole), record._replace(image=b""), kept

        # Tiny images decode faster than threads can hand them over.
        inspected = (map if self.small else in_threads)(inspect, self.source.records())
        hashes, records, pixels = [], [], bytearray()
        with progress(f"reading {self.source.path.name}", None) as bar:
            for hashed, record, kept in inspected:
                hashes.append(hashed)
                records.append(record)
                pixels += kept
                bar.update()
        return hashes, records, pixels

    def _write_index(self, path: Path) -> None:
        hashes, records, pixels = self._inspect()
        if not records:
            raise BenchError(f"{self.source.path} holds no labelled images")
        rows = [(h, r.label, r.split, r.subject) for h, r in zip(hashes, records, strict=True)]
        order = np.array(sorted(range(len(rows)), key=rows.__getitem__))
        classes = self.source.class_order({record.label for record in records})
        numbers = {name: number for number, name in enumerate(classes)}
        if self.small:
            self._mapped(lambda: pixels, order)
        columns: dict[str, Any] = {
            "hashes": np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, 16),
            "labels": np.array([numbers[record.label] for record in records]),
            "splits": np.array([record.split for record in records]),
            "names": np.array(distinct_names(records)),
            "files": np.array([record.file for record in records]),
            "subjects": np.array([record.subject for record in records]),
        }
        index = {name: column[order] for name, column in columns.items()}
        with path.open("wb") as file:
            np.savez(file, **index, classes=np.array(classes), order=order)

    def _mapped(self, decoded: Callable[[], bytearray], order: Array) -> Array:
        def write(path: Path) -> None:
            images = np.frombuffer(decoded(), np.uint8).reshape(-1, *self.preprocess.shape, 3)
            with path.open("wb") as file:
                np.save(file, images[order])

        read = partial(np.load, mmap_mode="c")
        return np.asarray(cache.entry("images", f"{self._key}.npy", write, read))

    def pixels(self) -> Array:
        """Return all of a small data set, mapped from the cache: (images, height, width, 3)."""
        return self._mapped(lambda: self._inspect()[2], self._order)

    @cached_property
    def large(self) -> LargeImages:
        """The images' files in one archive, since some containers cannot be read out of order."""

        def write(path: Path) -> None:
            with ZipFile(path, "w") as archive:
                for number, record in enumerate(self.source.records()):
                    if isinstance(record.image, bytes):
                        archive.writestr(str(number), record.image)
                    else:
                        with archive.open(str(number), "w") as member:
                            decode(record.image, record.name).save(member, "ppm")

        def read(path: Path) -> LargeImages:
            ZipFile(path).close()
            return LargeImages(path, self._order, self.preprocess)

        return cache.entry("images", f"{self._key}.zip", write, read)

    def decoded(self, index: Array) -> Array:
        """Return some images of a large data set: (images, height, width, 3)."""
        return self.large[index]

    def roles(self, plan: Mapping[str, Mapping[str, float]]) -> dict[str, Array]:
        """Return each role's images, given each role's share of a split in `plan`.

        Each class is dealt on its own, and a split's last role takes what is left. Within a split,
        all images of a subject get the same role.
        """
        dealt: dict[str, list[Array]] = {}
        for split, shares in plan.items():
            inside = np.flatnonzero(self.splits == split)
            subjects = None if self.subjects is None else self.subjects[inside]
            where = f"the {split} split of " * (split != "all") + str(self.source.path)
            roles = deal(self.labels[inside], subjects, self.classes, shares, where)
            for number, role in enumerate(shares):
                dealt.setdefault(role, []).append(inside[roles == number])
        return {role: np.sort(np.concatenate(parts)) for role, parts in dealt.items()}
