"""Which images a user means, and which images are copies of each other."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from unlearnbench.data.dataset import Dataset
from unlearnbench.data.names import Listed, NameIndex, some, spelling_key
from unlearnbench.data.source import Array
from unlearnbench.errors import BenchError, unknown

Key = TypeVar("Key")


def note_once(seen: dict[Key, Listed], key: Key, line: Listed, kind: str) -> None:
    """A repeat is refused, since it often stands where another name was meant."""
    if key in seen:
        raise BenchError(
            f"{line.where}: {line.name!r} is the same {kind} as {seen[key].name!r} "
            f"({seen[key].where}); it is named twice, so keep one"
        )
    seen[key] = line


def find_images(dataset: Dataset, listed: Iterable[Listed]) -> Array:
    """Return the sorted positions of the listed images. Each name must mean exactly one."""
    names = dataset.names.tolist()
    exact = {name: number for number, name in enumerate(names)}
    paths = (file or name for file, name in zip(dataset.files.tolist(), names, strict=True))
    index = NameIndex(paths, dataset.source.path.name)
    found: dict[int, Listed] = {}
    for line in listed:
        where, name = line
        matches = [exact[name]] if name in exact else index.matches(name)
        if not matches:
            raise BenchError(
                f"{where}: there is no image {name!r} in {dataset.source.path}, whose images have "
                f"names like {min(names)!r}"
            )
        if len(matches) > 1:
            options = some(sorted(names[number] for number in matches), " or ")
            raise BenchError(f"{where}: {name!r} could be {options}; write the whole name")
        note_once(found, matches[0], line, "image")
    return np.array(sorted(found), int)


def find_subjects(dataset: Dataset, listed: Iterable[Listed]) -> Array:
    """Return the sorted positions of all images of the listed subjects, in every split."""
    if dataset.subjects is None:
        raise BenchError(
            f"the images in {dataset.source.path} have no subjects; name the label table's column "
            "of subjects with the suite key `subject`"
        )
    known = {spelling_key(subject): subject for subject in dataset.subjects.tolist()}
    chosen: dict[str, Listed] = {}
    for line in listed:
        if (key := spelling_key(line.name)) not in known:
            raise unknown("subject", line.name, sorted(known.values()), line.where)
        note_once(chosen, known[key], line, "subject")
    return np.flatnonzero(np.isin(dataset.subjects, list(chosen)))


def picture_numbers(dataset: Dataset) -> Array:
    """Number the images so that copies share a number. The canonical order makes them adjacent."""
    differs = (dataset.hashes[1:] != dataset.hashes[:-1]).any(1)
    return np.concatenate([[0], np.cumsum(differs)])


def with_copies(dataset: Dataset, index: Array) -> Array:
    """Return the sorted positions of these images and of all others with the same pixels."""
    pictures = picture_numbers(dataset)
    return np.flatnonzero(np.isin(pictures, pictures[index]))


def refuse_duplicates(dataset: Dataset) -> None:
    """Raise if an image is in two splits or two classes, which would falsify the scores."""
    same = np.diff(picture_numbers(dataset)) == 0
    columns = {"splits": dataset.splits, "classes": np.array(dataset.classes)[dataset.labels]}
    for kind, column in columns.items():
        pairs = sorted(
            " and ".join(f"{dataset.names[n]} ({column[n]})" for n in (first, first + 1))
            for first in np.flatnonzero(same & (column[1:] != column[:-1]))
        )
        if pairs:
            lines = some(pairs, "\n  ", 20)
            raise BenchError(
                f"{dataset.source.path} has the same image in two {kind}; remove one of each pair "
                f"of duplicates:\n  {lines}"
            )
