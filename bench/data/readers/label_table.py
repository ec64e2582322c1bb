"""Images with a table that gives each one's class, or the attributes that make its group."""

from collections.abc import Iterator
from pathlib import Path

from unlearnbench.data.groups import Groups
from unlearnbench.data.labels import read_rows
from unlearnbench.data.names import spelling_key, without_point
from unlearnbench.data.readers.file_tree import MAX_FILE_BYTES, ImageFinder, Tree
from unlearnbench.data.source import Record, Source, split_named
from unlearnbench.errors import BenchError
from unlearnbench.system.files import read_file


def listed_images(
    images: Path,
    table: Path,
    label: str | Groups,
    classes: tuple[str, ...] = (),
    subject: str | None = None,
) -> Source:
    """`label` is the column of class names, or the attribute columns. `split` is optional."""
    columns = label.attributes if isinstance(label, Groups) else (label,)
    columns += (subject,) if subject else ()
    classes = classes or (label.names() if isinstance(label, Groups) else ())

    def records() -> Iterator[Record]:
        tree = Tree(images)
        finder = ImageFinder(tree)
        spellings = {spelling_key(name): name for name in classes}
        owners: dict[str, str] = {}  # subjects that differ only in their spelling are one
        for row in read_rows(read_file(table, MAX_FILE_BYTES), str(table), columns, ["split"]):
            *values, split = row.values
            owner = values.pop() if subject else ""
            owner = owners.setdefault(spelling_key(owner), owner)
            split = split_named(split, row.where) if split else "all"
            group = label.name(values, row.where) if isinstance(label, Groups) else values[0]
            known = group
            if group not in classes:  # listed classes may differ in letter case alone
                group = without_point(group)
                known = spellings.setdefault(spelling_key(group), group)
            if known != group and not classes:
                raise BenchError(
                    f"{row.where}: is {group!r} the same class as {known!r}? Spell them alike, or "
                    "list the `classes` in the suite"
                )
            name = finder.find(row.image, row.where)
            yield Record(split, known, tree.show(name), tree.read(name), row.image, owner, name)

    return Source(images, records, classes=classes, numbered=True)
