"""CelebA: the official folder or zip, torchvision's root, Kaggle's CSV files, or Parquet.

Only the validation and test partitions are read.
"""

from collections.abc import Iterator
from pathlib import Path

from unlearnbench.data.groups import Groups
from unlearnbench.data.labels import read_rows
from unlearnbench.data.readers import parquet
from unlearnbench.data.readers.file_tree import ImageFinder, Tree
from unlearnbench.data.source import SPLIT_NAMES, Record, Source
from unlearnbench.errors import BenchError, unknown

ATTRIBUTES = ("list_attr_celeba.txt", "list_attr_celeba.csv")
PARTITION = ("list_eval_partition.txt", "list_eval_partition.csv")
IMAGES = "img_align_celeba.zip"


def label_file(tree: Tree, names: tuple[str, ...]) -> str:
    if found := tree.find(*names):
        return found
    raise BenchError(f"{tree.path} has no {' or '.join(names)}; put CelebA's copy of it there")


def labelled(tree: Tree, groups: Groups) -> Iterator[tuple[str, str, str, str]]:
    """Each validation and test image's split, group, file name and place in the label file."""
    attributes, partition = label_file(tree, ATTRIBUTES), label_file(tree, PARTITION)
    splits = {}
    for row in read_rows(tree.read(partition), tree.show(partition)):
        if row.values[0].casefold() not in SPLIT_NAMES:
            raise unknown("partition", row.values[0], "012", row.where)
        splits[row.image.casefold()] = SPLIT_NAMES[row.values[0].casefold()]
    for row in read_rows(tree.read(attributes), tree.show(attributes), groups.attributes):
        split = splits.pop(row.image.casefold(), None)
        if split is None:
            raise BenchError(f"{row.where} lists {row.image!r}, which {partition} lacks")
        if split != "train":
            yield split, groups.name(row.values, row.where), row.image, row.where
    if unlabelled := [image for image, split in splits.items() if split != "train"]:
        raise BenchError(
            f"{tree.show(attributes)} has no row for {unlabelled[0]!r}, which {partition} lists; "
            "is it cut short?"
        )


def image_tree(tree: Tree) -> Tree:
    archive = tree.find(IMAGES) if tree.path.is_dir() else None
    unpacked = any("img_align_celeba/" in name for name in tree.names)
    return Tree(tree.path / archive) if archive and not unpacked else tree


def read_celeba(path: Path, groups: Groups) -> Source:
    tree = Tree(path.parent if path.name.casefold() == IMAGES else path)
    settings = ("celeba", groups.attributes)
    if files := parquet.parquet_files(tree):
        files = tuple(file for file in files if parquet.split_of(file) != "train")

        def from_parquet() -> Iterator[Record]:
            parquet.check_shards(files)
            for file in files:
                split = parquet.split_of(file)
                for name, image, values in parquet.rows(file, *zip(groups.attributes)):
                    yield Record(split, groups.name(values, name), name, image)

        return Source(path, from_parquet, files, settings, groups.names())

    images = image_tree(tree)

    def from_files() -> Iterator[Record]:
        finder = ImageFinder(images)
        listed = [(s, g, finder.find(file, where)) for s, g, file, where in labelled(tree, groups)]
        for split, group, name in listed:
            yield Record(split, group, images.show(name), images.read(name))

    containers = images.containers()
    if images is not tree:
        containers += tuple(tree.path / label_file(tree, n) for n in (ATTRIBUTES, PARTITION))
    return Source(path, from_files, containers, settings, groups.names())
