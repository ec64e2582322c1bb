"""Where a scorecard goes in a folder that many runs share, so that none loses another's result.

NAME.json               the run that counts
NAME.FILE.json          the same run of a further checkpoint file
unaccepted/NAME.json    a newer run, where the folder is that run's own baseline
superseded/NAME.*.json  earlier weights, or a less thorough run of the same weights
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from unlearnbench.results.scorecard import Scorecard, slug
from unlearnbench.system.files import writing
from unlearnbench.system.hashing import digest, file_digest

SUPERSEDED, UNACCEPTED = "superseded", "unaccepted"


def checkpoint_of(card: Scorecard) -> str | None:
    return card.weights.file if card.weights else None


def same_model(card: Scorecard, other: Scorecard) -> bool:
    """Version 1 named no weights, so its outputs and its head stand in for them."""
    if card.weights and other.weights:  # code without weights of its own shows in the outputs
        return (card.weights.sha256, card.correct) == (other.weights.sha256, other.correct)
    return (card.correct, card.head) == (other.correct, other.head)


def evidence(card: Scorecard) -> set[str | int]:
    measured = (name for name, value in card.metrics.items() if value is not None)
    return {*measured, *range(len(card.references.retrained))}


def is_more_thorough(old: Scorecard, new: Scorecard) -> bool:
    return not set(old.required) <= set(new.required) or evidence(old) > evidence(new)


def outranks(old: Scorecard, new: Scorecard) -> bool:
    """Return whether `old` goes on counting. A green run never hides a later red one."""
    return same_model(old, new) and is_more_thorough(old, new) and (new.passed or not old.passed)


def files_that_count(folder: Path, files: Iterable[Path], *, as_baseline: bool) -> list[Path]:
    """Return the latest file of each run, or for a baseline the accepted one."""
    found = set(files)

    def below(name: str) -> set[Path]:
        return {file for file in found if file.parent.name == name and file.parent != folder}

    newer = below(UNACCEPTED)
    passed_over = newer if as_baseline else {file.parents[1] / file.name for file in newer}
    return sorted(found - below(SUPERSEDED) - passed_over)


def is_read_as(path: Path, baseline: Path) -> bool:
    path, baseline = path.resolve(), baseline.resolve()
    inside = path.is_relative_to(baseline)
    return inside and bool(files_that_count(baseline, [path], as_baseline=True) or path == baseline)


@dataclass(frozen=True)
class Folder:
    """Its methods move files aside, so the caller holds the lock of the scorecard's name."""

    path: Path
    read: Callable[[Path], Scorecard | None]

    def archive_path(self, name: str, card: Scorecard) -> Path:
        """Return a path that only an equally thorough scorecard of the same model would get."""
        model = card.weights.sha256 if card.weights else card.head.model_dump()
        mark = digest(model, card.correct, sorted(map(str, evidence(card))), card.required)
        return self.path / SUPERSEDED / f"{Path(name).stem}.{mark[:12]}.json"

    def set_aside(self, file: Path) -> None:
        """Move a file to the superseded ones, even one that this version cannot read."""
        if old := self.read(file):
            target = self.archive_path(file.name, old)
        else:
            target = self.path / SUPERSEDED / f"{file.stem}.{file_digest(file)[:12]}.json"
        with writing(target):
            file.replace(target)

    def clear(self, file: Path, card: Scorecard, *, is_target: bool = False) -> None:
        """Set the file aside, unless `card` says all that it says."""
        old = self.read(file)
        if (
            not old
            or not same_model(old, card)
            or is_more_thorough(old, card)
            or evidence(old) - evidence(card)
        ):
            self.set_aside(file)
        elif not is_target:
            file.unlink()

    def current(self, name: str) -> Scorecard | None:
        return self.read(self.path / UNACCEPTED / name) or self.read(self.path / name)

    def name_for(self, card: Scorecard) -> str:
        """Return the scorecard's usual name, unless that holds another checkpoint file's."""
        if not (file := checkpoint_of(card)):
            return card.file_name
        longer, usual = (
            f"{Path(card.file_name).stem}.{slug(file)}.json",
            self.current(card.file_name),
        )
        taken = usual is not None and checkpoint_of(usual) not in (None, file)
        return longer if taken or self.current(longer) else card.file_name

    def make_room(self, card: Scorecard, name: str, places: Sequence[Path]) -> Path:
        """Return where to write: the first of `places`, once what they held is safe."""
        if not places or ((current := self.current(name)) and outranks(current, card)):
            return self.archive_path(name, card)
        for file in filter(Path.is_file, places):
            self.clear(file, card, is_target=file == places[0])
        return places[0]

    def place(self, card: Scorecard, baselines: Sequence[Path]) -> Path:
        """Return where to write a run's scorecard. Nothing that `baselines` hold is changed."""
        name = self.name_for(card)
        places = self.path / name, self.path / UNACCEPTED / name
        free = [file for file in places if not any(is_read_as(file, one) for one in baselines)]
        return self.make_room(card, name, free)

    def place_accepted(self, card: Scorecard) -> Path:
        """Return where to write a new baseline. It takes the place of every other checkpoint's."""
        name, newer = card.file_name, self.path / UNACCEPTED
        others = f"{Path(name).stem}.*.json"
        for file in [*self.path.glob(others), *newer.glob(others), *newer.glob(name)]:
            self.clear(file, card)
        return self.make_room(card, name, [self.path / name])
