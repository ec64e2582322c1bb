"""The files of a folder or of a zip archive, seen alike. They are only ever read."""

import os
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from unlearnbench.data.names import EXTENSIONS, NameIndex, some
from unlearnbench.errors import BenchError
from unlearnbench.system.files import read_file

MAX_FILE_BYTES = 256 << 20
CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def is_clutter(part: str) -> bool:
    return part.startswith(".") or part.casefold() in CLUTTER


def open_zip(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except (BadZipFile, OSError) as error:
        if path.suffix.casefold() != ".zip":
            raise BenchError(
                f"{path} is not a folder, a zip archive, Parquet, Arrow or arrays; unpack it if it "
                "is another archive, or give it as `labels` if it is a table of labels"
            ) from error
        raise BenchError(
            f"{path} is not a whole zip archive ({error}). A download that was cut short, or a "
            "quota page saved under this name, looks like this; download it again"
        ) from error


class Tree:
    def __init__(self, path: Path):
        self.path = path

    @cached_property
    def archive(self) -> ZipFile | None:
        return None if self.path.is_dir() else open_zip(self.path)

    @cached_property
    def names(self) -> list[str]:
        """Relative names with forward slashes, sorted, without what file managers leave behind."""
        if self.archive is None:
            return sorted(self._walk())
        files = (name for name in self.archive.namelist() if not name.endswith("/"))
        return sorted(name for name in files if not any(map(is_clutter, name.split("/"))))

    def _walk(self) -> Iterator[str]:
        def refuse(error: OSError) -> None:
            raise BenchError(f"cannot read {error.filename}: {error.strerror}")

        for folder, folders, files in os.walk(self.path, onerror=refuse, followlinks=True):
            folders[:] = [name for name in folders if not is_clutter(name)]
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(self.path).parts)
            yield from (prefix + name for name in files if not is_clutter(name))

    def find(self, *wanted: str) -> str | None:
        """The shallowest file with one of these names; earlier names win, in any letter case."""
        for file in wanted:
            found = [name for name in self.names if f"/{name}".casefold().endswith(f"/{file}")]
            if found:
                return min(found, key=lambda name: name.count("/"))
        return None

    def ending(self, suffix: str) -> list[str]:
        return [name for name in self.names if name.casefold().endswith(suffix)]

    def has_images(self) -> bool:
        return any(name.casefold().endswith(tuple(EXTENSIONS)) for name in self.names)

    def show(self, name: str) -> str:
        return f"{self.path}{os.sep}{name}"

    def read(self, name: str) -> bytes:
        if self.archive is None:
            return read_file(self.path / name, MAX_FILE_BYTES)
        if self.archive.getinfo(name).file_size > MAX_FILE_BYTES:
            raise BenchError(f"{self.show(name)} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        try:
            return self.archive.read(name)
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise BenchError(f"cannot unpack {self.show(name)}: {error}") from error

    def containers(self) -> tuple[Path, ...]:
        return () if self.path.is_dir() else (self.path,)


class ImageFinder:
    """Finds the image that a label file lists, by the end of its path and in any letter case."""

    def __init__(self, tree: Tree):
        self.tree, self.index = tree, NameIndex(tree.names, tree.path.name)

    def find(self, listed: str, where: str) -> str:
        found = [self.tree.names[number] for number in self.index.matches(listed)]
        if not found:
            raise BenchError(f"{where} lists {listed!r}, which is not in {self.tree.path}")
        if len(found) > 1 and len({self.tree.read(name) for name in found}) > 1:
            raise BenchError(f"{where} lists {listed!r}, which could be {some(found, ' or ')}")
        return found[0]
