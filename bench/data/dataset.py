"""A data set in one canonical order, whatever its container and the order of its rows."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar
from zipfile import ZipFile

import numpy as np

from unlearnbench.data.decode import Preprocess, decode
from unlearnbench.data.source import Array, Record, Source
from unlearnbench.errors import BenchError, unknown
from unlearnbench.system import cache
from unlearnbench.system.console import progress
from unlearnbench.system.hashing import digest

T = TypeVar("T")
U = TypeVar("U")

SMALL = 64  # images up to this side are kept decoded; larger ones are decoded by the batch
# The attack images' outputs are held in memory, so there are at most so many a class, and in all.
ATTACK_EACH, ATTACK_ALL = 200, 10_000


def in_threads(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map` on a few items at a time, so that a large source is never in memory at once."""
    rest = iter(items)
    with ThreadPoolExecutor() as pool:
        while chunk := list(islice(rest, 64)):
            yield from pool.map(work, chunk)


def image_hash(pixels: Array) -> bytes:
    height, width, _ = pixels.shape
    return hashlib.sha256(f"{height}x{width}".encode() + pixels.tobytes()).digest()[:16]


def read_index(path: Path) -> list[Array]:
    with path.open("rb") as file, np.load(file) as arrays:
        return [arrays[name] for name in ("hashes", "labels", "splits", "classes", "order")]


class Dataset:
    """Images sorted by a hash of their pixels. Opening one proves that every image decodes."""

    def __init__(self, source: Source, preprocess: Preprocess):
        self.source, self.preprocess = source, preprocess
        self.small = preprocess.size <= SMALL
        self._key = digest(source.fingerprint(), self.small and asdict(preprocess))
        index = cache.entry("images", f"{self._key}.npz", self._write_index, read_index)
        self.hashes, self.labels, self.splits, classes, self._order = index
        self.classes: tuple[str, ...] = tuple(classes.tolist())
        self.digest = digest(
            self.hashes.tobytes(), self.labels.astype("<i8").tobytes(), self.splits.tolist()
        )

    def _inspect(self) -> tuple[list[tuple[bytes, str, str]], bytearray]:
        """Each image's hash, label and split, and small images' pixels, in the source's order."""

        def inspect(record: Record) -> tuple[bytes, str, str, bytes]:
            picture = decode(record.image, record.name)
            kept = self.preprocess(picture).tobytes() if self.small else b""
            return image_hash(np.asarray(picture)), record.label, record.split, kept

        # Tiny images decode faster than threads can hand them over.
        inspected = (map if self.small else in_threads)(inspect, self.source.records())
        rows, pixels = [], bytearray()
        with progress(f"reading {self.source.path.name}", None) as bar:
            for image, label, split, kept in inspected:
                rows.append((image, label, split))
                pixels += kept
                bar.update()
        return rows, pixels

    def _write_index(self, path: Path) -> None:
        rows, pixels = self._inspect()
        if not rows:
            raise BenchError(f"{self.source.path} holds no labelled images")
        order = sorted(range(len(rows)), key=rows.__getitem__)
        hashes, labels, splits = zip(*(rows[i] for i in order), strict=True)
        numbered = self.source.numbered and all(map(str.isdecimal, labels))
        classes = self.source.classes or sorted(set(labels), key=int if numbered else str)
        numbers = {name: number for number, name in enumerate(classes)}
        if strangers := set(labels) - set(classes):
            raise unknown("class", min(strangers), classes, str(self.source.path))
        if self.small:
            self._mapped(lambda: pixels, np.array(order))
        with path.open("wb") as file:
            np.savez(
                file,
                hashes=np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, 16),
                labels=np.array([numbers[label] for label in labels]),
                splits=np.array(splits),
                classes=np.array(classes),
                order=np.array(order),
            )

    def _mapped(self, decoded: Callable[[], bytearray], order: Array) -> Array:
        def write(path: Path) -> None:
            side = self.preprocess.size
            with path.open("wb") as file:
                np.save(file, np.frombuffer(decoded(), np.uint8).reshape(-1, side, side, 3)[order])

        read = partial(np.load, mmap_mode="c")
        return np.asarray(cache.entry("images", f"{self._key}.npy", write, read))

    def pixels(self) -> Array:
        """All of a small data set, mapped from the cache: (images, side, side, 3)."""
        return self._mapped(lambda: self._inspect()[1], self._order)

    @cached_property
    def pack(self) -> ZipFile:
        """Large images' files in one archive, since some containers cannot be read out of order."""

        def write(path: Path) -> None:
            with ZipFile(path, "w") as archive:
                for number, record in enumerate(self.source.records()):
                    if isinstance(record.image, bytes):
                        archive.writestr(str(number), record.image)
                    else:
                        with archive.open(str(number), "w") as member:
                            decode(record.image, record.name).save(member, "ppm")

        return cache.entry("images", f"{self._key}.zip", write, ZipFile)

    def decoded(self, index: Array) -> Array:
        """Some images of a large data set: (images, side, side, 3)."""
        files = (self.pack.read(str(number)) for number in self._order[index])
        images = in_threads(lambda file: self.preprocess(decode(file, "a cached image")), files)
        return np.stack(list(images))

    def roles(self, plan: Mapping[str, Mapping[str, float]]) -> dict[str, Array]:
        """Deal each split's images out to roles, class by class, in the canonical order.

        `plan` gives each role's share of a split. A split's last role takes what is left.
        """
        dealt: dict[str, list[Array]] = {}
        caps = {"attack": min(ATTACK_EACH, max(5, ATTACK_ALL // len(self.classes)))}
        for split, shares in plan.items():
            inside = self.splits == split
            for label, name in enumerate(self.classes):
                members = np.flatnonzero(inside & (self.labels == label))
                sizes = [
                    min(max(1, round(share * len(members))), caps.get(role, len(members)))
                    for role, share in list(shares.items())[:-1]
                ]
                if len(members) <= sum(sizes):
                    raise BenchError(
                        f"{self.source.path}: {name!r} has {len(members)} images in the {split} "
                        f"split, too few to fill its parts ({', '.join(shares)})"
                    )
                parts = np.split(members, np.cumsum(sizes, dtype=int))
                for role, part in zip(shares, parts, strict=True):
                    dealt.setdefault(role, []).append(part)
        return {role: np.sort(np.concatenate(parts)) for role, parts in dealt.items()}
