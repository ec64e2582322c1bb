"""Images with a table that gives each one's class, or the attributes that make its group."""

from collections.abc import Iterator
from pathlib import Path

from unlearnbench.data.groups import Groups
from unlearnbench.data.labels import read_rows
from unlearnbench.data.readers.file_tree import MAX_FILE_BYTES, ImageFinder, Tree
from unlearnbench.data.source import SPLIT_NAMES, Record, Source
from unlearnbench.errors import BenchError, unknown
from unlearnbench.system.files import read_file


def listed_images(
    images: Path, table: Path, label: str | Groups, classes: tuple[str, ...] = ()
) -> Source:
    """`label` is the column of class names, or the attribute columns. `split` is optional."""
    columns = label.attributes if isinstance(label, Groups) else (label,)
    classes = classes or (label.names() if isinstance(label, Groups) else ())

    def records() -> Iterator[Record]:
        tree = Tree(images)
        finder = ImageFinder(tree)
        spellings = {name.casefold(): name for name in classes}
        for row in read_rows(read_file(table, MAX_FILE_BYTES), str(table), columns, ["split"]):
            *values, split = row.values
            if split and split.casefold() not in SPLIT_NAMES:
                raise unknown("split", split, ["train", "validation", "test"], row.where)
            group = label.name(values, row.where) if isinstance(label, Groups) else values[0]
            known = spellings.setdefault(group.casefold(), group)
            if known != group and not classes:
                raise BenchError(
                    f"{row.where}: is {group!r} the same class as {known!r}? Spell them alike, or "
                    "list the `classes` in the suite"
                )
            name = finder.find(row.image, row.where)
            split = SPLIT_NAMES.get(split.casefold(), "all")
            yield Record(split, known, tree.show(name), tree.read(name))

    return Source(images, records, classes=classes, numbered=True)
