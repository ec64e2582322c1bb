"""The file that holds one method's trials and best settings on one protocol."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from unlearnbench.results.fields import Figure, StrictModel
from unlearnbench.results.scorecard import ProtocolRecord, Tuning, slug
from unlearnbench.results.store import to_json
from unlearnbench.system.files import read_text, write_file
from unlearnbench.system.imports import normalize_name
from unlearnbench.system.validation import validating

Strength = Literal["too weak", "too strong"]


class Trial(StrictModel):
    study: str = ""  # a digest of all that determines `value`, but for the settings
    settings: dict[str, Any] = Field(default={})
    outcome: Literal["passes", "fails", "error"]
    value: Figure  # the objective; higher is better
    strength: Strength | None = None
    kept: Figure = 0  # the points by which it fails to forget
    harm: Figure = 0  # the points by which it fails to retain and to spare each group
    idle: bool = False  # whether it has forgotten next to nothing
    note: str = ""  # the checks that fail, or the error
    figures: dict[str, Figure] = Field(default={})
    cost: Figure | None = None  # the method's time, as a share of the ceiling on it
    seconds: Annotated[Figure, Field(ge=0)] = 0


class Tuned(StrictModel):
    """`trials` also holds those of earlier studies, since they all count in the budget."""

    method: str
    protocol: str  # in words
    settings: dict[str, Any]
    objective: str
    trials: list[Trial]

    @property
    def budget(self) -> Tuning:
        seconds = sum(trial.seconds for trial in self.trials)
        return Tuning(trials=len(self.trials), seconds=seconds, objective=self.objective)


def protocol_key(protocol: ProtocolRecord) -> str:
    """Return the protocol's id on the test split, which is where tuned settings are wanted."""
    return protocol.model_copy(update={"split": "test"}).id


def file_name(suite: str, key: str, method: str) -> str:
    return f"{slug(suite)}-{key}-{slug(normalize_name(method) if ':' in method else method)}.json"


def read_tuned(path: Path) -> Tuned:
    with validating(path):
        return Tuned.model_validate_json(read_text(path))


def write_tuned(path: Path, tuned: Tuned) -> None:
    write_file(path, to_json(tuned.model_dump(exclude_defaults=True)))


def find_tuned(folder: Path | None, suite: str, method: str) -> dict[str, Tuned]:
    """Return what was tuned for a method on each protocol of a suite, by the file's name."""
    files = folder.glob(file_name(suite, "?" * 8, method)) if folder else ()
    return {file.name: read_tuned(file) for file in files}
