"""Images as arrays: an .npz file, .npy files, or IDX files as MNIST comes in."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from unlearnbench.data.names import some
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.source import SPLIT_NAMES, Array, Record, Source
from unlearnbench.errors import BenchError

ARRAY_FILE = re.compile(r".*(\.np[yz]|idx\d.ubyte(\.gz)?)", re.IGNORECASE)
KINDS = {
    **dict.fromkeys(["x", "image", "images", "imgs", "data", "inputs"], "images"),
    **dict.fromkeys(["y", "label", "labels", "target", "targets"], "labels"),
    **dict.fromkeys(["id", "ids", "filenames"], "ids"),
}
SPLITS = {**SPLIT_NAMES, "t10k": "test"}


def as_pixels(image: Array, where: str, white: float = 1) -> Array:
    """Return one image as bytes of (height, width, 3). `white` is a float image's top value."""
    image = image[:, :, None] if image.ndim == 2 else image
    if image.ndim == 3 and image.shape[2] not in (1, 3, 4):
        image = image.transpose(1, 2, 0)
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or image.dtype.kind not in "uif":
        raise BenchError(f"{where} is no image: it needs numbers with a height, width and channels")
    white = white if image.dtype.kind == "f" else 255
    if image.dtype != np.uint8:
        if not -1e-3 <= image.min() <= image.max() <= white + 1e-3:
            raise BenchError(
                f"{where} has values from {image.min():.3g} to {image.max():.3g}, outside 0 to "
                f"{white}; give images that are not normalised, and their `mean` and `std`"
            )
        image = np.rint(image * (255 / white)).astype(np.uint8)
    return np.ascontiguousarray(image.repeat(3, 2) if image.shape[2] == 1 else image[:, :, :3])


def as_label(value: Any, where: str) -> str:
    """Return the class that a name, a number or a one-hot vector stands for."""
    found = np.asarray(value)
    if found.size > 1 and np.count_nonzero(found) == 1 == found.sum():
        return str(found.argmax())
    if found.size != 1 or (found.dtype.kind == "f" and found.item() % 1):
        raise BenchError(f"{where} has the label {value!r:.60}, which is not one class")
    return str(found.astype(int if found.dtype.kind == "f" else str).item())


def array_records(split: str, arrays: Mapping[str, Array], where: str) -> Iterator[Record]:
    """Yield the rows of `images` and `labels`, with `ids` and `subjects` where there are such."""
    images = arrays["images"]
    if len({len(array) for array in arrays.values()}) > 1:
        counts = " and ".join(f"{len(array):,} {kind}" for kind, array in arrays.items())
        raise BenchError(f"{where} has {counts}; they must be equally many")
    white = 255 if images.dtype.kind == "f" and images.size and images.max() > 100 else 1
    for row, image in enumerate(images):
        place = f"{where}, row {row},"
        name, subject = (
            as_label(arrays[kind][row], place) if kind in arrays else ""
            for kind in ("ids", "subjects")
        )
        label = as_label(arrays["labels"][row], place)
        yield Record(split, label, place, as_pixels(image, place, white), name, subject)


def read_arrays(file: Path) -> dict[str, Array]:
    try:
        if file.suffix.casefold() == ".npy":
            return {file.stem: np.load(file, mmap_mode="r")}
        if file.suffix.casefold() == ".npz":
            with file.open("rb") as opened, np.load(opened) as arrays:
                return {f"{file.stem}/{name}": arrays[name] for name in arrays}
        raw = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        shape = np.frombuffer(raw, ">u4", raw[3], 4)  # byte 3 is the number of dimensions
        values = np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes)
        return {file.name: values.reshape(shape.tolist())}
    except (OSError, ValueError, EOFError, IndexError, BadZipFile, zlib.error) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise BenchError(
                f"{file} holds Python objects, which could run code; save arrays of numbers or text"
            ) from error
        raise BenchError(f"{file} is cut short or damaged; copy it again") from error


def array_files(tree: Tree) -> tuple[Path, ...]:
    """Return a folder's array files. torchvision leaves each IDX file beside its packed copy."""
    names = set() if tree.archive else set(filter(ARRAY_FILE.fullmatch, tree.names))
    unpacked = {f"{name}.gz" for name in names}
    return tuple(tree.path / name for name in sorted(names - unpacked))


def by_split(arrays: Mapping[str, Array], subject: str | None) -> dict[str, dict[str, Array]]:
    """Sort arrays by the words in their names, as in `x_train` or `t10k-labels`."""
    found: dict[str, dict[str, Array]] = {}
    for name, array in arrays.items():
        file, _, own = name.casefold().rpartition("/")
        words = re.findall("t10k|[a-z]+", own)
        kinds = [KINDS[word] for word in words if word in KINDS]
        kinds += ["subjects"] if subject and subject.casefold() in own else []
        splits = [SPLITS[w] for w in (*words, *re.findall("[a-z]+", file)) if w in SPLITS]
        if kinds and "names" not in words:
            part = found.setdefault(splits[0] if splits else "all", {})
            if part.setdefault(kinds[-1], array) is not array:
                raise BenchError(f"{name} is a second array of {kinds[-1]} for its split; keep one")
    return found


def read_array_files(path: Path, files: tuple[Path, ...], subject: str | None) -> Source:
    def records() -> Iterator[Record]:
        arrays = {name: array for file in files for name, array in read_arrays(file).items()}
        if path.suffix.casefold() == ".npy" and len(files) == 2:  # the keys `images` and `labels`
            arrays = dict(zip(("images", "labels"), arrays.values(), strict=False))
        needed = {"images", "labels", *(["subjects"] if subject else [])}
        for split, part in (by_split(arrays, subject) or {"all": {}}).items():
            if absent := needed - part.keys():
                names = some([name.rpartition("/")[2] for name in arrays], most=10)
                raise BenchError(
                    f"{path} has the arrays {names}, and which are the {min(absent)} is not clear; "
                    "name them like `images` and `labels`, or `x_train` and `y_train`"
                )
            yield from array_records(split, part, f"{path}" + f", {split}" * (split != "all"))

    return Source(path, records, files, ("arrays", subject), numbered=True)
