"""Digests of content. They key the cache and name protocols."""

import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from unlearnbench.errors import BenchError


def digest(*parts: object) -> str:
    """128 bits, in hex, of JSON values and bytes."""
    total = hashlib.sha256()
    for part in parts:
        raw = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        total.update(hashlib.sha256(raw).digest())
    return total.hexdigest()[:32]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from error


def code_digest(kinds: Iterable[type]) -> str:
    """Of the files that define these classes, and those below their folders that they import."""
    texts: dict[Path, str] = {}

    def visit(module: ModuleType | None, folder: Path | None) -> None:
        file = Path(getattr(module, "__file__", None) or "")
        if file in texts or file.suffix != ".py" or not file.is_file():
            return
        if folder and (not file.is_relative_to(folder) or is_installed(file.relative_to(folder))):
            return
        texts[file] = digest(file.read_bytes().replace(b"\r\n", b"\n"))
        for value in list(vars(module).values()):
            if inspect.isclass(value) or inspect.isfunction(value):
                value = sys.modules.get(value.__module__)
            if inspect.ismodule(value):
                visit(value, folder or file.parent)

    for base in {base for kind in kinds for base in kind.__mro__}:
        if base.__module__.partition(".")[0] not in (*sys.stdlib_module_names, "torch"):
            visit(sys.modules.get(base.__module__), None)
    return digest(sorted(texts.values()))


def is_installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def state_of_variable(name: str) -> str:
    """Return a digest of an environment variable, whose value may be a secret."""
    return digest(os.environ.get(name))


def state_of_file(path: Path) -> str:
    """Return the file's digest, or "absent": a method may act on a file not being there."""
    return file_digest(path) if path.is_file() else "absent"
