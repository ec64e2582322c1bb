"""Data that is a Python object: a torch Dataset, a `datasets` Dataset, or a pair of arrays."""

import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unlearnbench.data.decode import as_rgb
from unlearnbench.data.labels import ID_COLUMNS
from unlearnbench.data.readers.arrays import array_records, as_label, as_pixels
from unlearnbench.data.source import Record, Source
from unlearnbench.errors import BenchError, unknown

IMAGE_KEYS = ("image", "img", "pixel_values")


def items_of(data: Any, where: str) -> Iterator[Any]:
    try:
        # An IterableDataset inherits a `__getitem__` that only raises.
        yield from data if hasattr(data, "__iter__") else (data[n] for n in range(len(data)))
    except Exception as error:  # the user's own code
        raise BenchError(f"reading {where} raised {type(error).__name__}: {error}") from error


def class_names(data: Any, label: str) -> tuple[str, ...]:
    """Return the names of the labels 0, 1, ..., where the data or what it wraps gives them."""
    names = getattr(dict(getattr(data, "features", None) or {}).get(label), "names", None)
    names = getattr(data, "classes", ()) if names is None else names
    inner = getattr(data, "dataset", None)
    return tuple(map(str, names)) or (() if inner is None else class_names(inner, label))


def file_names(data: Any) -> list[str]:
    """Return the paths of an `ImageFolder`'s images below its root, or nothing for other data."""
    if not (hasattr(data, "class_to_idx") and hasattr(data, "samples")):
        return []
    return [Path(os.path.relpath(path, data.root)).as_posix() for path, _ in data.samples]


def as_record(item: Any, where: str, label: str, subject: str | None) -> Record:
    if isinstance(item, tuple | list) and len(item) > 1:
        item = {"image": item[0], label: item[1]}
    if not isinstance(item, Mapping):
        raise BenchError(f"{where} is a {type(item).__name__}, not a pair of an image and a label")
    image_key = next((key for key in IMAGE_KEYS if key in item), "image")
    label = "labels" if label == "label" and "label" not in item else label
    for key in filter(None, (image_key, label, subject)):
        if key not in item:
            raise unknown("column", key, item, where)
    image = item[image_key]
    pixels = as_pixels(
        np.asarray(as_rgb(image) if isinstance(image, Image.Image) else image), where
    )
    name = next((str(item[key]) for key in ID_COLUMNS if key in item and key != image_key), "")
    owner = as_label(item[subject], where) if subject else ""
    return Record("all", as_label(item[label], where), where, pixels, name, owner)


def read_object(data: Any, where: str, label: str, subject: str | None) -> Source:
    if isinstance(data, tuple) and len(data) == 2 and hasattr(data[0], "shape"):
        arrays = {"images": np.asarray(data[0]), "labels": np.asarray(data[1])}
        return Source(Path(where), lambda: array_records("all", arrays, where), numbered=True)
    if hasattr(data, "batch_sampler"):  # a DataLoader
        data = data.dataset
    classes, files = class_names(data, label), file_names(data)
    names = {str(number): name for number, name in enumerate(classes)}

    def records() -> Iterator[Record]:
        for number, item in enumerate(items_of(data, where)):
            record = as_record(item, f"{where}, item {number},", label, subject)
            name = files[number] if files else record.id
            yield record._replace(label=names.get(record.label, record.label), id=name)

    # 20 images miss a random flip once in a million times.
    for one, other in islice(zip(records(), records(), strict=True), 20):
        if not np.array_equal(one.image, other.image):
            raise BenchError(
                f"{one.name} differs each time it is read; leave random transforms out"
            )
    return Source(Path(where), records, numbered=True, likely_orders=(classes,))
