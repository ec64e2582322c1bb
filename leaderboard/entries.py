"""The board's entries: one method's seeds on one protocol. Every file is untrusted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.results.recovery import has_old_audits, read_recovery
from unlearnbench.results.scorecard import Scorecard, slug
from unlearnbench.results.store import (
    Submission,
    as_bundle,
    by_identity,
    json_files,
    read_once,
    read_stored,
)
from unlearnbench.system.files import read_text, write_file
from unlearnbench.system.hashing import digest

RESULTS = Path("leaderboard/results")
MARKS = "verified.txt"
MAX_ENTRY_BYTES = 16 << 20
BUILT_IN = "built-in"
NAME = r"[A-Za-z0-9][\w.-]*"
PINNED = re.compile(
    rf"{NAME}==\d[\w.!+]*|{NAME} @ git\+https://[\w.:/~-]+@[0-9a-f]{{40}}(#subdirectory=[\w./-]+)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Entry:
    cards: list[Scorecard]
    submission: Submission | None = None
    rerun: bool = False
    stored: str = ""  # a digest of its file's JSON, as it is stored

    @property
    def card(self) -> Scorecard:
        return self.cards[0]

    @property
    def place(self) -> Path:
        """Where it belongs below the results folder, which is where the gate looks for it."""
        suite, label = self.card.suite, self.card.method.label
        return Path(f"{slug(suite.name)}-{suite.id}", f"{slug(label)}.json")

    @property
    def mark(self) -> str:
        """Its line in the list of re-run entries. Any edit to the entry changes it."""
        return f"{self.stored} {self.place.as_posix()}"

    @property
    def link(self) -> str | None:
        paper = self.submission.paper if self.submission else None
        return paper if paper and re.fullmatch(r"https?://[^\s<>\"'()\\]+", paper) else None


def is_pinned(source: str) -> bool:
    return source == BUILT_IN or PINNED.fullmatch(source) is not None


def refuse_irregular(entry: Entry, where: object) -> None:
    """Raise if the entry breaks a rule of submission."""
    assert entry.submission is not None
    cards, first = entry.cards, entry.card
    faults = {
        "its source is not pinned": not is_pinned(entry.submission.source),
        "it holds more than one method or protocol": any(
            (card.suite.id, card.method) != (first.suite.id, first.method) for card in cards
        ),
        "its seeds do not count from 0": [c.seed for c in cards] != list(range(len(cards))),
        "it was not scored on the test split": first.suite.split != "test",
        "it lacks the full audits": not all(card.full_audits for card in cards),
    }
    if fault := next((text for text, found in faults.items() if found), None):
        raise BenchError(f"{where}: {fault}; make the entry with `unlearnbench submit`")


def marks_in(folder: Path) -> list[str]:
    return read_text(folder / MARKS).splitlines() if (folder / MARKS).is_file() else []


def record_rerun(entry: Entry, folder: Path) -> None:
    others = [line for line in marks_in(folder) if not line.endswith(f" {entry.place.as_posix()}")]
    lines = sorted([*others, entry.mark], key=lambda line: line.split()[-1:])
    write_file(folder / MARKS, "".join(f"{line}\n" for line in lines))


def load_entry(file: Path) -> Entry:
    bundle = as_bundle(content := read_stored(file, MAX_ENTRY_BYTES), file)
    entry = Entry(bundle.scorecards, bundle.submission, stored=digest(content))
    if entry.submission:
        refuse_irregular(entry, file)
    return entry


def judged_today(entry: Entry) -> Entry:
    """Return the entry with verdicts that claim no more than older audits could show."""
    cards = [read_recovery(card) if has_old_audits(card) else card for card in entry.cards]
    return replace(entry, cards=cards)


def load_entries(paths: Iterable[Path]) -> list[Entry]:
    """Submitted entries, and loose scorecards gathered by method and protocol."""
    entries, loose, seen, owners = [], [], dict[str, Path](), dict[tuple[str, str], Path]()
    for path in paths:
        marks = set(marks_in(path))
        marked = {line.split()[-1] for line in marks if line.strip()}
        if not (files := json_files(path)):
            raise BenchError(f"there are no scorecards in {path}")
        for file in files:
            entry = judged_today(load_entry(file))
            read_once(entry.cards, file, seen)
            if entry.submission is None:
                loose += entry.cards
                continue
            owners[entry.card.identity] = file
            rerun = entry.place.as_posix() in marked and entry.mark in marks
            entries.append(replace(entry, rerun=rerun))
    for identity, cards in by_identity(loose).items():
        if identity in owners:
            raise BenchError(f"{seen[cards[0].file_name]} repeats the entry {owners[identity]}")
        entries.append(Entry(sorted(cards, key=lambda card: card.seed)))
    return entries
