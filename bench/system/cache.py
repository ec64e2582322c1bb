"""The one cache. An entry is a file named by a digest of all that determines its content."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from zipfile import BadZipFile

from filelock import FileLock
from safetensors import SafetensorError

from unlearnbench.system.files import cache_folder, publish, writing

T = TypeVar("T")

KINDS = ("images", "models", "features", "facts")
OURS = re.compile(r"\.?[0-9a-f]{32}\.(npy|npz|zip|safetensors|json)(\.draft|\.resume(\.\w{8})?)?")
MISSING_OR_DAMAGED = (OSError, ValueError, EOFError, BadZipFile, SafetensorError)


class Seal(NamedTuple):
    fill: Callable[[str], None]  # asks another process to build the entry of this name
    private: Path  # where an entry is built if that process cannot


_seal: Seal | None = None


def seal(fill: Callable[[str], None], private: Path) -> None:
    """Stop this process from writing to the cache, since a method's code may have changed it."""
    global _seal
    _seal = Seal(fill, private)


def entry(kind: str, name: str, build: Callable[[Path], object], read: Callable[[Path], T]) -> T:
    """Read an entry, building it first if it is missing or damaged.

    One process builds while the others wait. `build` writes a draft that becomes the entry only
    when it is whole. A draft outlives an interruption, so `build` may resume from it.
    """
    path = cache_folder() / kind / name
    with suppress(*MISSING_OR_DAMAGED):
        return read(path)
    if _seal:
        _seal.fill(name)
        with suppress(*MISSING_OR_DAMAGED):
            return read(path)
        path = _seal.private / name
    with writing(path), FileLock(f"{path}.lock"):
        with suppress(*MISSING_OR_DAMAGED):
            return read(path)
        draft = path.with_name(f"{name}.draft")
        build(draft)
        publish(draft, path)
    return read(path)


def fact(key: str, compute: Callable[[], Any], holds: Callable[[Any], bool] = bool) -> Any:
    """A small JSON value. It is computed again when `holds` rejects the stored one."""

    def read(path: Path) -> Any:
        if not holds(value := json.loads(path.read_bytes())):
            raise ValueError(f"{path} is out of date")
        return value

    return entry("facts", f"{key}.json", lambda path: path.write_text(json.dumps(compute())), read)


def files(kind: str) -> list[Path]:
    """Our own files alone: the cache may have been pointed at a folder that holds other things."""
    return [path for path in (cache_folder() / kind).glob("*") if OURS.fullmatch(path.name)]
