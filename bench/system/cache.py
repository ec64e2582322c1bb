"""The one cache. An entry is a file named by a digest of all that determines its content.

Beside each entry lies its checksum, and an entry that does not match it is never read.
"""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from zipfile import BadZipFile

import xxhash
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from unlearnbench.system.files import cache_folder, publish, write_file, writing

T = TypeVar("T")

KINDS = ("images", "models", "features", "facts")
# An entry's name, then what is added to it for its draft, checkpoint, checksum or lock.
OURS = re.compile(
    r"\.?(?P<entry>[0-9a-f]{32}\.(npy|npz|zip|safetensors|json))"
    r"(\.draft|\.resume|\.sum|\.lock)*(\.[0-9a-f]{8})?"
)
MISSING_OR_DAMAGED = (OSError, ValueError, EOFError, BadZipFile, SafetensorError)


class Seal(NamedTuple):
    fill: Callable[[str], None]  # asks another process to build the entry of this name
    private: Path  # where an entry is built if that process cannot


_seal: Seal | None = None


def seal(fill: Callable[[str], None], private: Path) -> None:
    """Stop this process from writing to the cache, since a method's code may have changed it."""
    global _seal
    _seal = Seal(fill, private)


def checksum(path: Path) -> bytes:
    """Return the file's XXH3 hash, which is several times quicker to compute than SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest().encode()


def checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sum")


def record_checksum(path: Path) -> None:
    write_file(checksum_file(path), checksum(path))


def verified(path: Path) -> Path:
    """Return the path. Raise one of `MISSING_OR_DAMAGED` unless the file matches its checksum."""
    if checksum_file(path).read_bytes() != checksum(path):
        raise ValueError(f"{path} is damaged")
    return path


def path_of(kind: str, name: str) -> Path:
    return cache_folder() / kind / name


def draft_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.draft")


def entry(kind: str, name: str, build: Callable[[Path], object], read: Callable[[Path], T]) -> T:
    """Read an entry, building it first if it is missing or damaged.

    One process builds while the others wait. `build` writes a draft that becomes the entry only
    when it is whole. A draft outlives an interruption, so `build` may resume from it.
    """
    path = path_of(kind, name)
    with suppress(*MISSING_OR_DAMAGED):
        return read(verified(path))
    if _seal:
        _seal.fill(name)
        with suppress(*MISSING_OR_DAMAGED):
            return read(verified(path))
        path = _seal.private / name
    with writing(path), FileLock(f"{path}.lock"):
        with suppress(*MISSING_OR_DAMAGED):
            return read(verified(path))
        draft = draft_of(path)
        build(draft)
        write_file(checksum_file(path), checksum(draft))
        publish(draft, path)
        checksum_file(draft).unlink(missing_ok=True)
    return read(path)


def fact(key: str, compute: Callable[[], Any], holds: Callable[[Any], bool] = bool) -> Any:
    """Return a small JSON value. It is computed again when `holds` rejects the stored one."""

    def read(path: Path) -> Any:
        if not holds(value := json.loads(path.read_bytes())):
            raise ValueError(f"{path} is out of date")
        return value

    return entry("facts", f"{key}.json", lambda path: path.write_text(json.dumps(compute())), read)


def entries(kind: str) -> dict[str, list[Path]]:
    """Return the files of each entry. Other files in the cache's folder are not ours to touch."""
    found: dict[str, list[Path]] = {}
    for path in (cache_folder() / kind).glob("*"):
        if ours := OURS.fullmatch(path.name):
            found.setdefault(ours["entry"], []).append(path)
    return found


def remove(kind: str, name: str, files: list[Path]) -> bool:
    """Delete an entry's files and its lock. Return False if another process is building it."""
    lock = cache_folder() / kind / f"{name}.lock"
    with writing(lock):
        try:
            with FileLock(lock, timeout=0):
                for file in set(files) - {lock}:
                    file.unlink(missing_ok=True)
        except Timeout:
            return False
        lock.unlink(missing_ok=True)
    return True
