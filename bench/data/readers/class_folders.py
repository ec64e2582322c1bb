"""Class folders: `[split/]class/image`."""

from collections.abc import Iterator

from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.source import SPLIT_NAMES, Record, Source
from unlearnbench.errors import BenchError

# Any other file must decode: an image in a format that we cannot read is an error, not a gap.
NOT_IMAGES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".toml", ".yaml", "license", "readme")


def class_folders(tree: Tree, classes: tuple[str, ...] = ()) -> Source:
    def records() -> Iterator[Record]:
        names = [name for name in tree.names if not name.casefold().endswith(NOT_IMAGES)]
        depth = wrapping(names)
        # A folder with images directly in it is a class, even one that is called "train".
        tops = {name.split("/")[depth] for name in names if name.count("/") > depth + 1}
        has_splits = any(split_of(top) for top in tops)
        for name in names:
            folders = name.split("/")[depth:-1]
            split = (split_of(folders.pop(0)) if folders else None) if has_splits else "all"
            if not folders or not split:
                layout = "train, val or test, then class" if has_splits else "class"
                raise BenchError(f"{tree.show(name)} is outside the {layout} folders; move it")
            yield Record(split, folders[0], tree.show(name), tree.read(name), name)

    return Source(tree.path, records, tree.containers(), "folders", classes)


def split_of(folder: str) -> str | None:
    return None if folder.isdecimal() else SPLIT_NAMES.get(folder.casefold())


def wrapping(names: list[str]) -> int:
    """How many folders enclose all the others, as an archive's top folder does."""
    depth = 0
    while names and all(name.count("/") > depth + 1 for name in names):
        tops = {name.split("/")[depth] for name in names}
        if len(tops) > 1 or split_of(tops.pop()):
            break
        depth += 1
    return depth
