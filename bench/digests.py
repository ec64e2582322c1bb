"""Digests of content. They key the cache and name protocols."""

import hashlib
import json
from pathlib import Path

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
