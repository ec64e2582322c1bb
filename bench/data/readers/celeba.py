"""CelebA: the official folder or zip, torchvision's root, Kaggle's CSV files, or Parquet.

The training partition and the people's identities are read only where a suite asks for them.
"""

from collections.abc import Iterator
from pathlib import Path

from unlearnbench.data.groups import Groups
from unlearnbench.data.labels import read_rows
from unlearnbench.data.names import some
from unlearnbench.data.readers import parquet
from unlearnbench.data.readers.file_tree import ImageFinder, Tree
from unlearnbench.data.source import SPLIT_NAMES, Record, Source
from unlearnbench.errors import BenchError, unknown

ATTRIBUTES = ("list_attr_celeba.txt", "list_attr_celeba.csv")
PARTITION = ("list_eval_partition.txt", "list_eval_partition.csv")
IDENTITIES = ("identity_celeba.txt", "identity_celeba.csv")
HELD_OUT = ("validation", "test")
IMAGES = "img_align_celeba.zip"


def label_file(tree: Tree, names: tuple[str, ...]) -> str:
    if found := tree.find(*names):
        return found
    raise BenchError(f"{tree.path} has no {' or '.join(names)}; put CelebA's copy of it there")


def labelled(
    tree: Tree, groups: Groups, wanted: tuple[str, ...]
) -> Iterator[tuple[str, str, str, str]]:
    """Yield each wanted image's split, group, file name and place in the label file."""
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
        if split in wanted:
            yield split, groups.name(row.values, row.where), row.image, row.where
    if unlabelled := [image for image, split in splits.items() if split in wanted]:
        raise BenchError(
            f"{tree.show(attributes)} has no row for {unlabelled[0]!r}, which {partition} lists; "
            "is it cut short?"
        )


def image_tree(tree: Tree) -> Tree:
    archive = tree.find(IMAGES) if tree.path.is_dir() else None
    unpacked = any("img_align_celeba/" in name for name in tree.names)
    return Tree(tree.path / archive) if archive and not unpacked else tree


def identities(tree: Tree) -> dict[str, str]:
    file = label_file(tree, IDENTITIES)
    return {row.image: row.values[0] for row in read_rows(tree.read(file), tree.show(file))}


def check_all_there(wanted: frozenset[str] | None, found: set[str], path: Path) -> None:
    if absent := sorted((wanted or found) - found):
        raise BenchError(f"{path} has no labels for {some(absent)}; use a whole copy of CelebA")


def read_celeba(
    path: Path,
    groups: Groups,
    splits: tuple[str, ...] = HELD_OUT,
    people: bool = False,
    only: frozenset[str] | None = None,
) -> Source:
    """With `people`, each image's subject is the number of the person that it shows.

    `only` keeps the images with these file names, and no other image is looked for.
    """
    tree = Tree(path.parent if path.name.casefold() == IMAGES else path)
    settings = ("celeba", groups.attributes, splits, people, only and sorted(only))
    if files := parquet.parquet_files(tree):
        files = tuple(file for file in files if parquet.split_of(file) in splits)
        columns = [*zip(groups.attributes), *([("celeb_id", "identity")] if people else [])]

        def from_parquet() -> Iterator[Record]:
            parquet.check_shards(files)
            seen = set()
            for file in files:
                split = parquet.split_of(file)
                for where, image, values, name in parquet.rows(file, *columns):
                    if only is None or name in only:
                        seen.add(name)
                        person = str(values.pop()) if people else ""
                        yield Record(split, groups.name(values, where), where, image, name, person)
            check_all_there(only, seen, path)

        return Source(path, from_parquet, files, settings, groups.names())

    images = image_tree(tree)

    def from_files() -> Iterator[Record]:
        finder, persons = ImageFinder(images), identities(tree) if people else {}
        rows = [row for row in labelled(tree, groups, splits) if only is None or row[2] in only]
        check_all_there(only, {file for _, _, file, _ in rows}, path)
        names = [finder.find(file, where) for _, _, file, where in rows]
        for (split, group, file, where), name in zip(rows, names, strict=True):
            if people and file not in persons:
                raise BenchError(f"{where} lists {file!r}, which {IDENTITIES[0]} lacks")
            person = persons.get(file, "")
            yield Record(split, group, images.show(name), images.read(name), file, person, name)

    containers = images.containers()
    if images is not tree:
        tables = (ATTRIBUTES, PARTITION, IDENTITIES) if people else (ATTRIBUTES, PARTITION)
        containers += tuple(tree.path / label_file(tree, names) for names in tables)
    return Source(path, from_files, containers, settings, groups.names())
