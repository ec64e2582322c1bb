"""Scorecards on disk: one to a file, or several in a baseline or a leaderboard entry."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic_core import from_json

from unlearnbench.errors import BenchError
from unlearnbench.results.fields import StrictModel
from unlearnbench.results.migration import migrate
from unlearnbench.results.placement import Folder, checkpoint_of, files_that_count, outranks
from unlearnbench.results.scorecard import SCHEMA_VERSION, Scorecard
from unlearnbench.system.files import MAX_BYTES, locked, read_text, write_file
from unlearnbench.system.validation import validating

SCHEMA = Path(__file__).with_name("scorecard.schema.json")


class Submission(StrictModel):
    """What makes a bundle a leaderboard entry."""

    source: Annotated[str, Field(max_length=500)]
    paper: Annotated[str, Field(max_length=500)] | None
    summary: Annotated[str, Field(max_length=500)]
    flags: list[Annotated[str, Field(max_length=500)]] = Field(description="the protocol's options")


class Bundle(StrictModel):
    schema_version: Literal[2] = SCHEMA_VERSION
    submission: Submission | None = None
    scorecards: Annotated[list[Scorecard], Field(min_length=1)]


def schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Scorecard.model_json_schema()


def to_json(value: Any) -> str:
    """Return indented JSON, but with each list of numbers on one line."""
    text = json.dumps(value, indent=1, allow_nan=False, ensure_ascii=False)
    return re.sub(r"\[\n[-+\d\s.,e]+\]", lambda found: "".join(found[0].split()), text) + "\n"


def read_stored(path: Path, limit: int = MAX_BYTES) -> dict[str, Any]:
    """Return a file's JSON as it is stored, if its schema version is one that we can read."""
    try:
        content = from_json(read_text(path, limit), allow_inf_nan=False)
    except ValueError as error:
        raise BenchError(f"{path} is not valid JSON: {error}") from error
    version = content.get("schema_version") if isinstance(content, dict) else None
    if type(version) is not int:
        raise BenchError(f"{path} is not a scorecard: it has no whole-number schema_version")
    if version > SCHEMA_VERSION:
        raise BenchError(
            f"{path} has schema version {version}, and this unlearnbench reads up to "
            f"{SCHEMA_VERSION}; upgrade unlearnbench"
        )
    if version < 1:
        raise BenchError(f"{path} has schema version {version}, and they count from 1")
    return dict(content)


def as_bundle(content: dict[str, Any], path: Path) -> Bundle:
    """Migrate and validate what `read_stored` returned. One scorecard gives a bundle of one."""
    cards = content.get("scorecards", [content])
    try:
        cards = list(map(migrate, cards)) if isinstance(cards, list) else cards
    except ValueError as error:
        raise BenchError(f"{path}: {error}") from error
    with validating(path):
        if "scorecards" not in content:
            return Bundle(scorecards=[Scorecard.model_validate(cards[0])])
        current = {"schema_version": SCHEMA_VERSION, "scorecards": cards}
        return Bundle.model_validate(content | current)


def load_bundle(path: Path, limit: int = MAX_BYTES) -> Bundle:
    return as_bundle(read_stored(path, limit), path)


def all_json_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.suffix.lower() == ".json")
    return sorted(file for file in found if not file.name.startswith("."))


def json_files(path: Path, *, as_baseline: bool = False) -> list[Path]:
    """Return the files that count in a folder: of each run the latest, or the accepted one."""
    files = all_json_files(path)
    return files_that_count(path, files, as_baseline=as_baseline) if path.is_dir() else files


def read_once(cards: list[Scorecard], file: Path, seen: dict[str, Path]) -> list[Scorecard]:
    """Note in `seen` which file holds these runs, and refuse one that another holds."""
    for card in cards:
        name = card.file_name
        if name in seen and checkpoint_of(card):  # several checkpoints may share a method's name
            name = f"{name} {checkpoint_of(card)}"
        elif checkpoint_of(card):
            seen[f"{name} {checkpoint_of(card)}"] = file
        if name in seen:
            raise BenchError(
                f"{file} repeats seed {card.seed} of {card.method.label} on "
                f"{card.suite.title}, which {seen[name]} holds; remove one"
            )
        seen[name] = file
    return cards


def read_all(files: Iterable[Path]) -> list[Scorecard]:
    seen: dict[str, Path] = {}
    return [card for file in files for card in read_once(load_bundle(file).scorecards, file, seen)]


def load_scorecards(*paths: Path | str, as_baseline: bool = False) -> list[Scorecard]:
    """Return the scorecards in these files and folders. One that cannot be read is an error."""
    files = [file for path in paths for file in json_files(Path(path), as_baseline=as_baseline)]
    if not files:
        raise BenchError(f"there are no scorecards in {', '.join(map(str, paths))}")
    return read_all(dict.fromkeys(files))


def by_identity(cards: Iterable[Scorecard]) -> dict[tuple[str, str], list[Scorecard]]:
    """Group the seeds of each method by protocol and label.

    Checkpoints that were scored under one name are not each other's seeds, so their file's name is
    added to the label.
    """
    cards, groups = list(cards), dict[tuple[str, str], list[Scorecard]]()
    runs = Counter((card.identity, card.seed) for card in cards)
    repeated = {identity for (identity, _), count in runs.items() if count > 1}
    for card in cards:
        protocol, label = card.identity
        if card.identity in repeated and (file := checkpoint_of(card)):
            label = f"{label} ({file})"
        groups.setdefault((protocol, label), []).append(card)
    return groups


def card_at(path: Path) -> Scorecard | None:
    with suppress(BenchError):
        cards = load_bundle(path).scorecards
        return cards[0] if len(cards) == 1 else None
    return None


def save_scorecard(card: Scorecard, folder: Path, baselines: Sequence[Path] = ()) -> Path:
    """Write the scorecard without losing another or changing `baselines`, and return its path."""
    with locked(folder / card.file_name):
        path = Folder(folder, card_at).place(card, baselines)
        write_file(path, to_json(card.model_dump()))
    return path


def save_baseline(cards: Sequence[Scorecard], path: Path) -> None:
    """Add these to a `.json` file or a folder. Other methods, protocols and seeds stay."""
    if path.suffix.lower() != ".json":
        for card in cards:
            with locked(path / card.file_name):
                write_file(Folder(path, card_at).place_accepted(card), to_json(card.model_dump()))
        return
    target = path.resolve() if path.is_symlink() else path
    with locked(target):
        bundle = load_bundle(path) if path.exists() else None
        kept = {old.file_name: old for old in (bundle.scorecards if bundle else ())}
        for card in cards:
            if not (old := kept.get(card.file_name)) or not outranks(old, card):
                kept[card.file_name] = card
        submission = bundle.submission if bundle else None
        merged = Bundle(submission=submission, scorecards=list(kept.values()))
        content = to_json(merged.model_dump()).encode()
        if len(content) > MAX_BYTES:
            raise BenchError(
                f"{path} would hold over {MAX_BYTES >> 20} MiB, which is too much to read; "
                "give --save-baseline a folder"
            )
        write_file(target, content)
