"""Which saved scorecards a sweep may reuse in place of running their jobs again."""

import functools
import json
from contextlib import suppress
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import all_json_files, card_at
from unlearnbench.system import cache
from unlearnbench.system.files import cache_folder, write_file
from unlearnbench.system.hashing import digest, state_of_file, state_of_variable


def record_of(card: Scorecard) -> Path:
    """The record names the user's own folders, so it is kept in the cache, not in the scorecard."""
    key = digest(card.fingerprint, card.metrics, card.correct)
    return cache_folder() / "facts" / f"{key}.json"


def remember_files(result: JobResult) -> None:
    """Record the files that the method read. Without a record, its job simply runs again."""
    if result.card and result.files:
        with suppress(BenchError, OSError):
            write_file(record := record_of(result.card), json.dumps(result.files))
            cache.record_checksum(record)


def state_of(name: str) -> str:
    return state_of_variable(name[1:]) if name.startswith("$") else state_of_file(Path(name))


def reusable(folder: Path) -> dict[str, Scorecard]:
    """Return, by fingerprint, the scorecards whose methods' files are all still as they were."""
    found, state = {}, functools.cache(state_of)
    for card in filter(None, map(card_at, all_json_files(folder))):
        with suppress(BenchError, *cache.MISSING_OR_DAMAGED):
            files = json.loads(cache.verified(record_of(card)).read_bytes())
            if card.fingerprint and all(state(name) == was for name, was in files.items()):
                found[card.fingerprint] = card
    return found
