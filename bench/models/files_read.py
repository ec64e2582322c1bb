"""Note the files that a user's function reads, so that an edit to one renews what it made."""

import os
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import safe_open

from unlearnbench.system.files import cache_folder
from unlearnbench.system.hashing import is_installed

_listeners: list[set[Path]] = []


def note(event: str, arguments: tuple[Any, ...]) -> None:
    if _listeners and event == "open" and isinstance(arguments[0], str | os.PathLike):
        _listeners[-1].add(Path(arguments[0]).absolute())


def note_safetensors(file: object, filename: object, *_: object, **__: object) -> None:
    note("open", (filename,))


@cache
def start_listening() -> None:
    sys.addaudithook(note)  # it cannot be removed, so it is added once and idles between calls
    # safetensors opens its files in Rust, where that hook sees nothing. All its readers make a
    # `safe_open`, whose work is done in `__new__`, so its `__init__` is free.
    safe_open.__init__ = note_safetensors  # type: ignore[method-assign, assignment]


def is_input(file: Path) -> bool:
    """Whether a file is the user's, and not a library's, the system's or our cache's."""
    others = sysconfig.get_path("stdlib"), cache_folder().absolute(), "/proc", "/sys", "/dev"
    foreign = is_installed(file) or any(file.is_relative_to(folder) for folder in others)
    return file.is_file() and file.suffix != ".pyc" and not foreign


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Give a set that ends up with the files read or imported, less those also written."""
    start_listening()
    found: set[Path] = set()
    modules = set(sys.modules)
    with tempfile.TemporaryFile() as marker:  # files are stamped by a coarser clock than `time`
        started = os.fstat(marker.fileno()).st_mtime_ns
    _listeners.append(set())
    try:
        yield found
    finally:
        opened = _listeners.pop()
    imported = (getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - modules)
    files = opened | {Path(name) for name in imported if isinstance(name, str)}
    found.update(file for file in files if is_input(file) and file.stat().st_mtime_ns < started)
