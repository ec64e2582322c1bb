"""The scorecard: one run's results, as they are stored. This imports no torch."""

import base64
import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from unlearnbench.results.metrics import METRICS
from unlearnbench.system.hashing import digest

SCHEMA_VERSION = 1

Name = Annotated[str, Field(min_length=1, max_length=300)]
Count = Annotated[int, Field(ge=0, le=10**12)]
Status = Literal["pass", "fail", "inconclusive", "not-applicable"]
Figure = Annotated[float, Field(ge=-1e100, le=1e100)]  # so that sums and squares stay finite
Metrics = Annotated[
    dict[str, Figure | None],
    Field(
        json_schema_extra={
            "properties": {
                name: {"type": ["number", "null"], "description": f"{m.meaning} ({m.unit})"}
                for name, m in METRICS.items()
            }
        }
    ),
]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class ProtocolRecord(StrictModel):
    """Results are compared, gated and ranked only where all of this, `note` aside, is equal."""

    name: Name
    version: int
    data: Name
    note: str | None
    model: Name
    model_digest: Name
    recipe: Name | None
    train: Name
    fit: Literal["fit", "test"]
    split: Name
    forget: Annotated[list[Name], Field(min_length=1)]

    @property
    def id(self) -> str:
        return digest(self.model_dump(exclude={"note"}))[:8]

    @property
    def title(self) -> str:
        parts = [
            f"{self.name} ({self.note})" if self.note else self.name,
            f"{self.model} {self.recipe or ''}".strip(),
            f"forget {' + '.join(self.forget)}",
            f"train {self.train}",
            *(["fitted on the test split"] if self.fit == "test" else []),
            *([f"scored on {self.split}"] if self.split != "test" else []),
        ]
        return ", ".join(parts)


class Method(StrictModel):
    name: Name
    role: Literal["method", "reference", "control"]
    params: dict[str, Any]
    explicit: dict[str, Any] = Field(description="the settings that were given with --param")
    code: Name = Field(description="a digest of the method's source files")

    @property
    def label(self) -> str:
        settings = (f"{name}={as_typed(value)}" for name, value in sorted(self.explicit.items()))
        return " ".join([self.name, *settings])


class Group(StrictModel):
    """A class or group on the scored split. Accuracies are in percent."""

    name: Name
    forgotten: bool
    count: Annotated[Count, Field(gt=0)]
    accuracy: Figure
    original: Figure
    masked: Figure = Field(description="the original's accuracy with its forgotten outputs masked")
    shift: Figure


class Head(StrictModel):
    bias: list[float] | None
    original_bias: list[float] | None
    effective_bias: list[float] | None = Field(description="row . mean retained feature + bias")
    row_length: list[float] | None
    logit_spread: float = Field(description="standard deviation of the centred retained logits")


class References(StrictModel):
    original: Metrics
    masked: Metrics
    retrained: list[Metrics] = Field(description="one for each reference seed")


class Recovery(StrictModel):
    """One attack. Accuracies are on the forgotten classes, in percent."""

    accuracy: Figure
    original: Figure
    retrained: Figure | None
    noise: Annotated[Figure, Field(ge=0)]
    scaled: float | None = Field(description="0 is the retrained mean and 1 the original")
    finding: Literal["recoverable", "matches", "marked", "inconclusive", "reduced"]


class Timing(StrictModel):
    """Seconds. All but `rounds` are estimates, from a few steps taken in the same run."""

    rounds: Annotated[list[float], Field(min_length=1)]
    reached_encoder: bool
    head_epoch_s: Annotated[float, Field(gt=0)]
    network_epoch_s: Annotated[float, Field(gt=0)] | None
    retraining_s: Annotated[float, Field(gt=0)] | None
    beside_other_jobs: bool

    def costs(self, feature_s: float) -> dict[str, float]:
        time_s = min(self.rounds)
        epoch_s = self.network_epoch_s or self.head_epoch_s
        costs = {"time_s": time_s, "feature_s": feature_s, "cost": time_s / epoch_s}
        if self.retraining_s:
            costs["rtr"] = 100 * (time_s + feature_s) / self.retraining_s
        return costs


class Environment(StrictModel):
    device: Name
    hardware: Name
    precision: Name
    versions: dict[str, str]


class Check(StrictModel):
    group: Name
    name: Name
    status: Status
    message: str


class Scorecard(StrictModel):
    schema_version: Literal[1]
    suite: ProtocolRecord
    method: Method
    seed: int
    verdict: str
    metrics: Metrics
    missing: dict[str, str] = Field(description="the reason for each metric that is null")
    intervals: dict[str, Annotated[list[Figure], Field(min_length=2, max_length=2)]]
    groups: list[Group]
    flow: dict[str, dict[str, float]] = Field(description="percent, from forgotten to predicted")
    confusion: list[list[Count]] = Field(description="rows are true classes")
    correct: str = Field(description="base64 of a bit for each scored image, group by group")
    head: Head
    recovery: dict[str, Recovery]
    references: References
    timing: Timing | None
    checks: list[Check]
    environment: Environment
    command: str

    @model_validator(mode="after")
    def is_whole(self) -> Self:
        if absent := [name for name in METRICS if name not in self.metrics]:
            raise ValueError(f"metrics lacks {absent[0]}")
        for name, value in self.metrics.items():
            if value is None and (name in ALWAYS or name not in self.missing):
                raise ValueError(f"metrics.{name} is null without a valid reason")
        for reference in (self.references.original, self.references.masked):
            if any(reference.get(name) is None for name in ALWAYS):
                raise ValueError("a reference lacks its accuracy metrics")
        head = self.head
        lists = [head.bias, head.original_bias, head.effective_bias, head.row_length]
        rows: list[Any] = [self.confusion, *self.confusion, *lists]
        if any(row is not None and len(row) != len(self.groups) for row in rows):
            raise ValueError("confusion and head must have one value for each group")
        if {group.forgotten for group in self.groups} != {True, False}:
            raise ValueError("groups must hold both forgotten and retained ones")
        images = sum(group.count for group in self.groups)
        if len(base64.b64decode(self.correct, validate=True)) != (images + 7) // 8:
            raise ValueError("correct must hold one bit for each scored image")
        return self

    @property
    def passed(self) -> bool:
        statuses = {check.status for check in self.checks}
        return "pass" in statuses and "fail" not in statuses

    @property
    def identity(self) -> tuple[str, str]:
        """What the scorecards of one method's several seeds have in common."""
        return self.suite.id, self.method.label

    @property
    def file_name(self) -> str:
        return f"{slug(self.suite.name)}-{self.suite.id}-{slug(self.method.label)}-{self.seed}.json"

    def figure(self, name: str) -> float:
        """A metric that the caller knows to be present."""
        value = self.metrics[name]
        if value is None:
            raise KeyError(f"{name} is null: {self.missing[name]}")
        return value


ALWAYS = ("fa", "ra", "rs", "dp", "dp_retained", "rs_gain", "rs_loss", "worst_drop")


def as_typed(value: object) -> str:
    """A setting as it is written after `--param name=`."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def slug(text: str) -> str:
    """A safe file name. Where that loses anything, a digest keeps different texts apart."""
    safe = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:60]
    return safe if safe == text else f"{safe or 'x'}-{digest(text)[:6]}"
