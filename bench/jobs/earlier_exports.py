"""What `--output` may replace: only what `unlearn` itself made from the same original.

A list of the run's inputs could not be complete. A user's code may open any file, also from C, and
a trainer whose models are cached does not run at all.
"""

from contextlib import suppress
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.system.files import cache_folder, write_file
from unlearnbench.system.hashing import digest, file_digest


def files_at(path: Path) -> list[Path]:
    return sorted(file for file in (path, *path.rglob("*")) if file.is_file())


def record_of(path: Path, original: str) -> Path:
    """Return the cache's mark for the bytes at `path`. `original` is the original's SHA-256."""
    key = digest("export", original, sorted(map(file_digest, files_at(path))))
    return cache_folder() / "facts" / f"{key}.json"


def remember_export(path: Path, original: str) -> None:
    with suppress(BenchError):  # without the mark, the file is only safer
        write_file(record_of(path, original), "true")


def check_replaceable(path: Path, original: str) -> None:
    holds_data = any(file.stat().st_size for file in files_at(path))
    if holds_data and not record_of(path, original).exists():
        raise BenchError(
            f"{path} exists, and is not known as an earlier export of this checkpoint. The run "
            "may need it, so name a new --output, or delete it first"
        )
