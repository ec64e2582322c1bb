"""Parquet and Arrow files as Hugging Face's `datasets` writes them, read a few rows at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from unlearnbench.data.groups import Groups
from unlearnbench.data.labels import ID_COLUMNS, plain
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.source import SPLIT_NAMES, Record, Source, split_named
from unlearnbench.errors import BenchError, unknown

SUFFIXES = (".parquet", ".arrow")
IMAGE_COLUMNS = ("img", "image")


class Row(NamedTuple):
    where: str
    image: bytes
    values: list[Any]
    id: str


def parquet_files(tree: Tree) -> tuple[Path, ...]:
    """Return the tree's tables, without those that `datasets` caches after `map` or `filter`."""
    names = tree.ending(".parquet") or tree.ending(".arrow")
    if names and tree.archive:
        raise BenchError(f"{tree.path} holds {names[0]}; unpack it, and name the folder")
    return tuple(tree.path / name for name in names if not Path(name).name.startswith("cache-"))


def split_of(file: Path, otherwise: str | None = None) -> str:
    """Return the split that a file's name gives, as `test-00000.parquet` does, or its folder's."""
    words = re.findall("[a-z]+", f"{file.stem} {file.parent.name}".casefold())
    if split := next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), otherwise):
        return split
    raise BenchError(f"cannot tell which split {file} holds; put train, valid or test in its name")


def check_shards(files: Sequence[Path]) -> None:
    for file in files:
        if match := re.match(r"(.*-)\d+-of-(\d+)", file.name):
            there = [f for f in files if f.parent == file.parent and f.name.startswith(match[1])]
            if len(there) != int(match[2]):
                raise BenchError(
                    f"{file.parent} holds {len(there)} of the {int(match[2])} files "
                    f"{match[1]}*{file.suffix}; download the rest"
                )


@contextmanager
def opened(file: Path) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Give the table's schema and its batches of rows."""
    import pyarrow
    import pyarrow.parquet

    try:
        if file.suffix.casefold() == ".arrow":
            with pyarrow.memory_map(str(file)) as mapped, pyarrow.ipc.open_stream(mapped) as stream:
                yield stream.schema, iter(stream)
        else:
            with pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
                yield table.schema_arrow, table.iter_batches(256, use_threads=False)
    except (pyarrow.ArrowException, OSError) as error:
        kind = file.suffix[1:].title()
        raise BenchError(f"{file} is not a whole {kind} file; download it again") from error


def column_named(schema: Any, names: Sequence[str], file: Path) -> str:
    present: dict[str, str] = {plain(name): name for name in schema.names}
    if found := [present[plain(name)] for name in names if plain(name) in present]:
        return found[0]
    raise unknown("column", names[0], schema.names, str(file))


def features(schema: Any) -> dict[str, Any]:
    notes = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return dict(notes.get("info", {}).get("features", {}))


def rows(file: Path, *columns: Sequence[str]) -> Iterator[Row]:
    """Yield each row with its values in `columns`, each of which is given by its possible names.

    A class number is replaced by its name, where the file has names.
    """
    with opened(file) as (schema, batches):
        known = features(schema)
        images = [name for name, feature in known.items() if feature.get("_type") == "Image"]
        chosen = [column_named(schema, n, file) for n in ((*IMAGE_COLUMNS, *images), *columns)]
        ids = [
            c for name in ID_COLUMNS for c in schema.names if plain(c) == name != plain(chosen[0])
        ]
        labels = [dict(enumerate(known.get(c, {}).get("names", []))) for c in chosen[1:]]
        for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            where, (cell, *values) = f"{file}, row {number}", (row[column] for column in chosen)
            cell = cell if isinstance(cell, dict) else {"bytes": cell}
            image, path = cell.get("bytes"), cell.get("path") or ""
            if not isinstance(image, bytes):
                raise BenchError(
                    f"{where}, holds no image file's bytes; write the table with `save_to_disk` or "
                    "`to_parquet` of a `datasets` Image column, with the images embedded"
                )
            # `datasets` marks an unlabelled image with -1.
            pairs = list(zip(labels, values, strict=True))
            if any(value is None or (names and value not in names) for names, value in pairs):
                raise BenchError(f"{where}, has no label; leave unlabelled images out")
            name = str(row[ids[0]]) if ids else path
            yield Row(where, image, [names.get(value, value) for names, value in pairs], name)


def read_tables(
    path: Path, files: tuple[Path, ...], label: str | Groups, subject: str | None
) -> Source:
    """Read a user's tables. Each one's split is in its `split` column, or else in its name."""
    usual = ("label", "labels") if label == "label" else (str(label),)
    columns = [*zip(label.attributes)] if isinstance(label, Groups) else [usual]
    with opened(files[0]) as (schema, _):
        first = column_named(schema, columns[0], files[0])
        names = tuple(features(schema).get(first, {}).get("names", ()))
        has_split = "split" in map(plain, schema.names)
    extra = [(name,) for name in (subject, has_split and "split") if name]

    def records() -> Iterator[Record]:
        check_shards(files if path.is_dir() else ())
        for file in files:
            split = split_of(file, "all")
            for where, image, values, name in rows(file, *columns, *extra):
                if has_split:
                    split = split_named(str(values.pop()), where)
                owner = str(values.pop()) if subject else ""
                group = label.name(values, where) if isinstance(label, Groups) else str(values[0])
                yield Record(split, group, where, image, name, owner)

    settings = "tables", columns, subject, [split_of(file, "all") for file in files]
    likely = label.names() if isinstance(label, Groups) else names
    return Source(path, records, files, settings, numbered=True, likely_orders=(likely,))
