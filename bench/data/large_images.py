"""Large images, decoded by the batch on threads."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from unlearnbench.data.decode import Preprocess, decode
from unlearnbench.data.source import Array

KEPT_BYTES = 2 << 30  # about 14,000 images of 224 x 224
KEPT_AT_ONCE = 256 << 20
MAX_AHEAD = 1024  # images that were prefetched and not yet taken


@cache
def decoding_threads(process: int) -> ThreadPoolExecutor:
    """Return the pool of this process. A forked process cannot use its parent's threads."""
    return ThreadPoolExecutor(min(16, os.cpu_count() or 1), "decode")


class LargeImages:
    """The images in `archive`, whose member `order[n]` is image n.

    Images are kept decoded until `KEPT_BYTES` are full, and nothing is evicted, since every epoch
    reads them all. Past `KEPT_AT_ONCE` only those asked for a second time are kept, so a single
    pass needs little memory. A data loader's worker processes can use this object too.
    """

    def __init__(self, archive: Path, order: Array, preprocess: Preprocess):
        self.archive, self.order, self.preprocess = archive, order, preprocess
        self._asked = np.zeros(len(order), bool)
        self._kept: dict[int, Array] = {}
        self._ahead: dict[int, Future[Array]] = {}
        self._opened: tuple[int, ZipFile] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return LargeImages, (self.archive, self.order, self.preprocess)

    def _start(self, index: list[int]) -> None:
        process = os.getpid()
        if self._opened is None or self._opened[0] != process:
            # Forked processes would share one position in the file.
            self._opened, self._ahead = (process, ZipFile(self.archive)), {}
        for number in index:
            if number not in self._kept and number not in self._ahead:
                file = self._opened[1].read(str(self.order[number]))
                self._ahead[number] = decoding_threads(process).submit(self._decode, file)

    def _decode(self, file: bytes) -> Array:
        return self.preprocess(decode(file, "a cached image"))

    def prefetch(self, index: Array) -> None:
        """Start to decode images that will soon be asked for."""
        self._start(index[:MAX_AHEAD].tolist())
        for number in list(self._ahead)[:-MAX_AHEAD]:
            self._ahead.pop(number).cancel()

    def _take(self, number: int) -> Array:
        if number in self._kept:
            return self._kept[number]
        image = self._ahead.pop(number).result()
        room = KEPT_BYTES if self._asked[number] else KEPT_AT_ONCE
        if (len(self._kept) + 1) * image.nbytes <= room:
            self._kept[number] = image
        self._asked[number] = True
        return image

    def __getitem__(self, index: Array) -> Array:
        """Return a new array of (images, height, width, 3)."""
        numbers = index.tolist()
        self._start(numbers)
        images = {number: self._take(number) for number in dict.fromkeys(numbers)}
        return np.stack([images[number] for number in numbers])
