"""Models that are scored as they are, in place of a method's result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from unlearnbench.errors import NotApplicable
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.model_set import LazyModel
from unlearnbench.results.fields import KINDS, Kind
from unlearnbench.tasks.task import Task
from unlearnbench.unlearner import ForgetRequest


class ExistingModel(ABC):
    """A model that exists already. The harness asks for it, and calls no `unlearn`."""

    @abstractmethod
    def network(self, task: Task, seed: int) -> LazyModel: ...

    def seconds(self, task: Task) -> float | None:
        """Return how long making it would take here, where that is known."""
        return None


@dataclass(frozen=True)
class Original:
    """The model as it was, with nothing forgotten."""

    role: ClassVar[str] = "reference"
    supports: ClassVar[tuple[Kind, ...]] = KINDS

    def unlearn(self, model: Classifier, request: ForgetRequest) -> Classifier:
        return model


@dataclass(frozen=True)
class Retrain(ExistingModel):
    """The suite's recipe run from scratch without what is forgotten."""

    role: ClassVar[str] = "reference"
    seed: int | None = None  # by default the run's

    def network(self, task: Task, seed: int) -> LazyModel:
        if task.models.retrained is None:
            raise NotApplicable(f"no retrained {task.models.name} exists")
        return task.models.retrained(seed if self.seed is None else self.seed)

    def seconds(self, task: Task) -> float | None:
        estimate = task.models.retraining_seconds
        return estimate() if estimate else None


class Checkpoint(ExistingModel):
    """A file of weights that were unlearned elsewhere. It has no settings."""

    file: Path
    rows: Sequence[str] | None  # the classes of its head's rows, where some were deleted

    @classmethod
    def at(cls, file: Path, rows: Sequence[str] | None) -> "Checkpoint":
        found = cls()
        found.file, found.rows = file, rows
        return found

    def network(self, task: Task, seed: int) -> LazyModel:
        if task.models.load is None:
            raise NotApplicable("it makes its own models; describe yours in a suite's file")
        return task.models.load(self.file, self.rows)
