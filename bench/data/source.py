"""What every layout's reader gives: labelled images, in any order."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from unlearnbench.errors import unknown
from unlearnbench.system.hashing import digest, file_digest

Array = NDArray[Any]
READERS_VERSION = 2

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "0"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "1"], "validation"),
    **dict.fromkeys(["test", "testing", "2"], "test"),
}


def split_named(word: str, where: str) -> str:
    if word.casefold() not in SPLIT_NAMES:
        raise unknown("split", word, ["train", "validation", "test"], where)
    return SPLIT_NAMES[word.casefold()]


class Record(NamedTuple):
    split: str  # train, validation or test; "all" where the data names none
    label: str
    name: str  # says which image is meant, in messages
    image: bytes | Array  # a file's bytes, or pixels as (height, width, 3)
    id: str = ""  # the name by which the user knows the image; without one it gets its row number
    subject: str = ""  # the person, patient or customer that the image belongs to
    file: str = ""  # its path below the images' folder, where that is not its id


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
    likely_orders: tuple[tuple[str, ...], ...] = ()  # the first one that has all labels holds

    def class_order(self, labels: set[str]) -> list[str]:
        """Return the classes in the order of the model's outputs, given the labels that occur."""
        if self.classes:
            if strangers := labels - set(self.classes):
                raise unknown("class", min(strangers), self.classes, str(self.path))
            return list(self.classes)
        for order in self.likely_orders:
            if labels <= set(order):
                return [name for name in dict.fromkeys(order) if name in labels]
        return sorted(labels, key=int if self.numbered and all(map(str.isdecimal, labels)) else str)

    def fingerprint(self) -> str:
        """Return a digest of the bytes on disk, taken without decoding an image."""
        content: object = [(file.name, file_digest(file)) for file in self.containers]
        if not self.containers:
            total = hashlib.sha256()
            for split, label, _, image, *names in self.records():
                raw = image if isinstance(image, bytes) else image.tobytes()
                size = len(raw) if isinstance(image, bytes) else image.shape
                total.update(repr((split, label, names, size)).encode() + raw)
            content = total.hexdigest()
        order = self.classes, self.numbered, self.likely_orders
        return digest(READERS_VERSION, content, self.settings, order)
