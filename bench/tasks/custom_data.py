"""Read the data of a user's suite, in whichever form it is, and plan the roles of its splits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from unlearnbench.data.dataset import Dataset
from unlearnbench.data.groups import Groups
from unlearnbench.data.readers import arrays, parquet
from unlearnbench.data.readers.class_folders import class_folders
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.readers.label_table import listed_images
from unlearnbench.data.readers.python_objects import read_object
from unlearnbench.data.source import Record, Source, split_named
from unlearnbench.errors import BenchError
from unlearnbench.system import imports
from unlearnbench.tasks.custom_suite import SuiteConfig

Shares = dict[str, dict[str, float]]


def read_path(path: Path, own: SuiteConfig) -> Source:
    label = Groups(tuple(own.attributes)) if own.attributes else own.label
    if path.is_file() and arrays.ARRAY_FILE.fullmatch(path.name):
        return arrays.read_array_files(
            path, (path, own.labels) if own.labels else (path,), own.subject
        )
    if path.is_file() and path.suffix.casefold() in parquet.SUFFIXES:
        return parquet.read_tables(path, (path,), label, own.subject)
    if own.labels:
        return listed_images(path, own.labels, label, tuple(own.classes), own.subject)
    tree = Tree(path)
    if files := parquet.parquet_files(tree):
        return parquet.read_tables(path, files, label, own.subject)
    if (files := arrays.array_files(tree)) and not tree.has_images():
        return arrays.read_array_files(path, files, own.subject)
    if own.attributes or own.subject:
        raise BenchError(
            f"`{'subject' if own.subject else 'attributes'}` needs a table in `labels`"
        )
    return class_folders(tree)


def joined(parts: Mapping[str, Source], path: Path) -> Source:
    """Return one source whose splits are `parts`."""

    def records() -> Iterator[Record]:
        for split, part in parts.items():
            for record in part.records():
                if record.split not in ("all", split):
                    raise BenchError(f"{record.name} is a {record.split} image, given as {split}")
                yield record._replace(split=split, file=record.file and f"{split}/{record.file}")

    whole = all(part.containers for part in parts.values())
    return Source(
        path,
        records,
        tuple(file for part in parts.values() for file in part.containers if whole),
        [(split, part.settings, len(part.containers)) for split, part in parts.items()],
        numbered=all(part.numbered for part in parts.values()),
        likely_orders=tuple(order for part in parts.values() for order in part.likely_orders),
    )


def read_any(given: Any, own: SuiteConfig, where: str) -> Source:
    if isinstance(given, Path):
        return read_path(given, own)
    if isinstance(given, str):
        return read_any(imports.load(given, own.folder), own, given)
    if isinstance(given, Mapping):
        parts = {
            split_named(split, where): read_any(part, own, f"{where}[{split}]")
            for split, part in given.items()
        }
        return joined(parts, Path(where))
    if not callable(given):
        return read_object(given, where, own.label, own.subject)
    try:
        made = given()
    except Exception as error:  # the user's own code
        raise BenchError(f"{where} raised {type(error).__name__}: {error}") from error
    return read_any(made, own, where)


def source_of(own: SuiteConfig, model_classes: tuple[str, ...] = ()) -> Source:
    """Return the suite's data. `model_classes` are the names that the model gives its outputs."""
    source = read_any(own.images, own, "images")
    classes = tuple(own.classes) or source.classes
    # Labels that are numbers count along the classes, unless those are numbers themselves.
    named = source.numbered and not any(map(str.isdecimal, classes))
    names = {str(number): name for number, name in enumerate(classes) if named}

    def records() -> Iterator[Record]:
        for record in source.records():
            yield record._replace(label=names.get(record.label, record.label))

    orders = (model_classes, *source.likely_orders)
    return replace(source, records=records, classes=classes, likely_orders=orders)


def plan(dataset: Dataset, whole_train: bool = False) -> Shares:
    """Return each split's roles. The last split is scored, and those before it fill the others.

    With `whole_train`, the train split fills no held-out role if there is another split.
    """
    named = set(dataset.splits.tolist())
    if "all" in named and len(named) > 1:
        raise BenchError(f"{dataset.source.path}: some images have a split and some do not")
    if whole_train and named.isdisjoint({"all", "train"}):
        raise BenchError(f"`trainer` needs a train split, and {dataset.source.path} has none")
    *rest, scored = (name for name in ("all", "train", "validation", "test") if name in named)
    if not rest:
        return {scored: {"test": 0.4, "validation": 0.1, "attack": 0.2, "fit": 0.3}}
    if len(rest) == 2:
        held_out = {"attack": 0.5, "validation": 0.5}
        return {"train": {"fit": 1}, "validation": held_out, "test": {"test": 1}}
    if whole_train:
        # Attack images that only the original had seen would tell it from any reference, and
        # a method would be tuned on images that the model has memorised.
        return {"train": {"fit": 1}, scored: {"validation": 0.2, "attack": 0.3, "test": 0.5}}
    return {rest[0]: {"validation": 0.1, "attack": 0.2, "fit": 0.7}, scored: {"test": 1}}
