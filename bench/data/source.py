"""What every layout's reader gives: labelled images, in any order."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from unlearnbench.system.hashing import digest, file_digest

Array = NDArray[Any]
READERS_VERSION = 1

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "0"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "1"], "validation"),
    **dict.fromkeys(["test", "testing", "2"], "test"),
}


class Record(NamedTuple):
    split: str  # train, validation or test; "all" where the data names none
    label: str
    name: str  # says which image is meant, in messages
    image: bytes | Array  # a file's bytes, or pixels as (height, width, 3)


@dataclass(frozen=True)
class Source:
    """A data set on disk.

    `containers` are the few files that hold all of it, where there are such, and `settings` is
    whatever else decides the records. `classes` fixes the labels' order, else they are sorted.
    """

    path: Path
    records: Callable[[], Iterator[Record]]
    containers: tuple[Path, ...] = ()
    settings: object = None
    classes: tuple[str, ...] = ()
    numbered: bool = False  # whether labels that are all numbers sort by their value

    def fingerprint(self) -> str:
        """A digest of the bytes on disk, taken without decoding an image."""
        content: object = [(file.name, file_digest(file)) for file in self.containers]
        if not self.containers:
            total = hashlib.sha256()
            for split, label, _, image in self.records():
                raw = image if isinstance(image, bytes) else image.tobytes()
                total.update(repr((split, label, len(raw))).encode() + raw)
            content = total.hexdigest()
        return digest(READERS_VERSION, content, self.settings, self.classes, self.numbered)
