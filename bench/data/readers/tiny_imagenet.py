"""Tiny-ImageNet's own layout. Its test images have no labels, so `val` is the test split."""

from collections.abc import Iterator
from pathlib import Path

from unlearnbench.data.labels import read_rows
from unlearnbench.data.readers.file_tree import ImageFinder, Tree
from unlearnbench.data.source import Record, Source
from unlearnbench.errors import BenchError


def read_tiny_imagenet(path: Path) -> Source:
    tree = Tree(path)
    annotations = tree.find("val/val_annotations.txt")
    if annotations is None:
        if archive := tree.find("tiny-imagenet-200.zip"):
            return read_tiny_imagenet(path / archive)
        raise BenchError(f"{path} is not Tiny-ImageNet: it has no val/val_annotations.txt")
    train = annotations[: -len("val/val_annotations.txt")] + "train/"

    def records() -> Iterator[Record]:
        for name in tree.names:
            if name.startswith(train) and not name.endswith(".txt"):
                label = name.removeprefix(train).partition("/")[0]
                yield Record("train", label, tree.show(name), tree.read(name), name)
        finder = ImageFinder(tree)
        for row in read_rows(tree.read(annotations), tree.show(annotations)):
            name = finder.find(row.image, row.where)
            yield Record("test", row.values[0], tree.show(name), tree.read(name), name)

    return Source(path, records, tree.containers(), "tiny-imagenet")
