"""Hugging Face Parquet files, read a few rows at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.source import SPLIT_NAMES
from unlearnbench.errors import BenchError, unknown


def parquet_files(tree: Tree) -> tuple[Path, ...]:
    return tuple(tree.path / name for name in tree.ending(".parquet"))


def split_of(file: Path) -> str:
    """The split named by a file's name, as in `test-00000-of-00001.parquet`, or by its folder."""
    for word in re.findall("[a-z]+", f"{file.stem} {file.parent.name}".casefold()):
        if word in SPLIT_NAMES:
            return SPLIT_NAMES[word]
    raise BenchError(f"cannot tell which split {file} holds; put train, valid or test in its name")


def check_shards(files: Sequence[Path]) -> None:
    for file in files:
        if match := re.match(r"(.*-)\d+-of-(\d+)", file.name):
            there = [f for f in files if f.parent == file.parent and f.name.startswith(match[1])]
            if len(there) != int(match[2]):
                raise BenchError(
                    f"{file.parent} holds {len(there)} of the {int(match[2])} files "
                    f"{match[1]}*.parquet; download the rest"
                )


def rows(file: Path, *columns: Sequence[str]) -> Iterator[tuple[str, bytes, list[Any]]]:
    """Each row's name, image and wanted values. A column is given by its possible names.

    A class number is replaced by its name, where the file has names.
    """
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
            schema = table.schema_arrow
            present = {name.casefold(): name for name in schema.names}
            chosen = []
            for names in (("img", "image"), *columns):
                found = [present[name.casefold()] for name in names if name.casefold() in present]
                if not found:
                    raise unknown("column", names[0], schema.names, str(file))
                chosen.append(found[0])
            notes = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
            features = notes.get("info", {}).get("features", {})
            labels = [dict(enumerate(features.get(c, {}).get("names", []))) for c in chosen[1:]]
            batches = table.iter_batches(256, columns=chosen, use_threads=False)
            for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
                image, *values = (row[column] for column in chosen)
                image = image.get("bytes") if isinstance(image, dict) else image
                if not isinstance(image, bytes) or None in values:
                    raise BenchError(f"{file}, row {number}, lacks its image or a label")
                named = [names.get(v, v) for names, v in zip(labels, values, strict=True)]
                yield f"{file}, row {number}", image, named
    except (pyarrow.ArrowException, OSError) as error:
        raise BenchError(f"{file} is not a whole Parquet file; download it again") from error
