"""Find the images that a user lists by name, with or without their folders and extensions."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

from unlearnbench.errors import BenchError
from unlearnbench.system.files import read_file

EXTENSIONS = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm"}


class Listed(NamedTuple):
    where: str  # a file and its line, or a flag, for messages
    name: str


def as_text(raw: bytes) -> str:
    """Decode UTF-8, -16 or -32. Other bytes show as escapes, so different names stay different."""
    return raw.decode(json.detect_encoding(raw), "backslashreplace")


def without_point(name: str) -> str:
    """Turn `3.0` into `3`. pandas writes whole numbers so once their column has had a gap."""
    return re.sub(r"^(\d+)\.0+$", r"\1", name)


def spelling_key(name: str) -> str:
    """Return one key for the spellings of a class or a subject that a reader takes for the same."""
    words = normalize("NFKC", name).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split()
    return without_point(" ".join(words).casefold())


def read_names(path: Path) -> list[Listed]:
    """Read a file with one name on each line. Empty lines are passed over."""
    lines = (line.strip().strip('"') for line in as_text(read_file(path)).splitlines())
    listed = [Listed(f"{path}, line {n}", line) for n, line in enumerate(lines, 1) if line]
    if not listed:
        raise BenchError(f"{path} is empty; write one name on each line")
    return listed


class Parts(NamedTuple):
    folders: tuple[str, ...]
    stem: str
    extension: str


def parts_of(name: str) -> Parts:
    # macOS stores accents in file names as separate characters, and text files do not.
    path = PurePosixPath(normalize("NFC", name).replace("\\", "/").casefold())
    extension = path.suffix if path.suffix in EXTENSIONS else ""
    return Parts(path.parent.parts, path.name.removesuffix(extension), extension)


class NameIndex:
    """The paths of the files below a folder that is called `root`."""

    def __init__(self, paths: Iterable[str], root: str):
        self.paths = list(paths)
        self.root = root.casefold()
        self.by_stem: dict[str, list[int]] = {}
        for number, path in enumerate(self.paths):
            self.by_stem.setdefault(parts_of(path).stem, []).append(number)

    def matches(self, name: str) -> list[int]:
        """Return the positions of the paths that `name` can mean. An exact match stands alone."""
        wanted = parts_of(name)
        candidates = self.by_stem.get(wanted.stem, [])
        spelt = str(PurePosixPath(name.replace("\\", "/")))
        if exact := [number for number in candidates if self.paths[number] == spelt]:
            return exact
        return [number for number in candidates if self._fits(wanted, parts_of(self.paths[number]))]

    def _fits(self, wanted: Parts, found: Parts) -> bool:
        if wanted.extension and found.extension and wanted.extension != found.extension:
            return False
        # A name may lack its first folders, or start above the root, as an absolute path does.
        pairs = zip(reversed(wanted.folders), reversed((self.root, *found.folders)), strict=False)
        return all(one == other for one, other in pairs)


def some(names: Sequence[str], joint: str = ", ", most: int = 5) -> str:
    """Join the first few names, and count the rest."""
    rest = f" (and {len(names) - most:,} more)" if len(names) > most else ""
    return joint.join(names[:most]) + rest
