"""Where things are kept, and how a file is written so that no reader sees half of it."""

import os
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import SoftFileLock, Timeout

from unlearnbench.errors import BenchError

MAX_BYTES = 64 << 20
LOCK_SECONDS = 120


def data_folder() -> Path:
    default = platformdirs.user_data_dir("unlearnbench")
    return Path(os.environ.get("UNLEARNBENCH_DATA") or default).expanduser()


def cache_folder() -> Path:
    default = platformdirs.user_cache_dir("unlearnbench")
    return Path(os.environ.get("UNLEARNBENCH_CACHE") or default).expanduser()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and turn a full or read-only disk into a message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise BenchError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make other processes wait while this one reads and rewrites `path`. No file is left over."""
    lock = path.with_name(f".{path.name}.lock")
    with writing(path):
        try:
            held = SoftFileLock(lock).acquire(LOCK_SECONDS)
        except Timeout:
            advice = f"if no other run is writing it, delete {lock}"
            raise BenchError(f"cannot write {path}, which is locked; {advice}") from None
        with held:
            yield


def publish(finished: Path, path: Path) -> None:
    with finished.open("rb+") as file:
        os.fsync(file.fileno())
    finished.replace(path)


def write_file(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step: it holds all of the old content or all of the new."""
    if path.is_dir():
        raise BenchError(f"cannot write {path}: it is a folder")
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    with writing(path):
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            publish(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def read_file(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise BenchError(f"{path} holds {size >> 20} MiB; the limit is {limit >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        return read_file(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BenchError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def starts_with(path: Path, text: str) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(start := text.encode())) == start
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{path} is not valid TOML: {error}") from error


def public_path(path: Path | str) -> str:
    """Return a path that is fit to publish: folders outside the working one may name the user."""
    full = Path(path).expanduser().absolute()
    return full.relative_to(Path.cwd()).as_posix() if full.is_relative_to(Path.cwd()) else full.name


def public_word(word: str) -> str:
    """Return a word of a command, with each absolute path in it made fit to publish."""
    return re.sub(r"(?:^|(?<=[=,]))[/~][^,]*", lambda found: public_path(found[0]), word)
