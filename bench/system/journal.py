"""A file that grows piece by piece, and that can be resumed after a crash or a power cut."""

from contextlib import suppress
from pathlib import Path

import xxhash

from unlearnbench.system.cache import checksum_file


def line_for(piece: bytes) -> bytes:
    return f"{len(piece)} {xxhash.xxh3_128_hexdigest(piece)}\n".encode()


def append_piece(path: Path, piece: bytes) -> None:
    """Add bytes to the file, and their length and checksum to the journal beside it."""
    for target, content in (path, piece), (checksum_file(path), line_for(piece)):
        with target.open("ab") as file:
            file.write(content)


def keep_intact_pieces(path: Path) -> int:
    """Cut the file before its first damaged or unfinished piece, and return how many are left."""
    journal, intact, end = checksum_file(path), [], 0
    with path.open("ab+") as file:
        size = file.tell()
        file.seek(0)
        with suppress(FileNotFoundError, ValueError):
            for line in journal.read_bytes().splitlines(keepends=True):
                if line_for(file.read(min(int(line.partition(b" ")[0]), size))) != line:
                    break
                intact.append(line)
                end = file.tell()
        file.truncate(end)
    journal.write_bytes(b"".join(intact))
    return len(intact)
