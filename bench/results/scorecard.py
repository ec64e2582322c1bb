"""The scorecard: one run's results, as they are stored. This imports no torch."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from unlearnbench.results.fields import Count, Figure, Kind, Name, StrictModel
from unlearnbench.results.findings import Recovery, Verdict
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.timing import Timing
from unlearnbench.system.hashing import digest

SCHEMA_VERSION: Final = 2
MAX_DENSE = 1000  # classes; above that, only the non-zero cells of the confusion matrix are stored
NOT_MEASURED = "not measured"
NO_RETRAINING = "there is no retraining to compare with"
NEEDS_FULL_AUDITS = "not asked for; add --audits=full"

Status = Literal["pass", "fail", "inconclusive", "not-applicable"]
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
    kind: Kind = "classes"
    by_coin: bool = Field(default=False, description="whether coins drew what is forgotten")

    @property
    def id(self) -> str:
        """Fields at their defaults are left out, so that adding a field changes no id."""
        return digest(self.model_dump(exclude={"note"}, exclude_defaults=True))[:8]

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
        return label_of(self.name, self.explicit)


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


class Environment(StrictModel):
    device: Name
    hardware: Name
    precision: Name
    versions: dict[str, str]


class CheckResult(StrictModel):
    group: Name
    name: Name
    status: Status
    message: str
    value: Figure | None = None
    limit: Figure | None = None
    margin: Figure | None = Field(
        default=None, description="from the limit to the value; below 0 fails"
    )


Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Weights(StrictModel):
    """A checkpoint's SHA-256 is its file's. Weights that exist only in memory have no `file`."""

    sha256: Sha256
    file: Name | None = None


class Tuning(StrictModel):
    """The search that chose the method's settings, on the validation split."""

    trials: Count
    seconds: Annotated[Figure, Field(ge=0)] | None = None
    objective: str


def as_metric(value: Any) -> Any:
    """Strict validation would refuse the JSON form of a dataclass."""
    return TypeAdapter(Metric).validate_python(value)


class Scorecard(StrictModel):
    schema_version: Literal[2] = SCHEMA_VERSION
    suite: ProtocolRecord
    method: Method
    seed: int
    verdict: str = Field(description="`conclusion` in words")
    conclusion: Verdict
    metrics: Metrics
    missing: dict[str, str] = Field(description="the reason for each metric that is null")
    intervals: dict[str, Annotated[list[Figure], Field(min_length=2, max_length=2)]]
    groups: list[Group]
    flow: dict[str, dict[str, float]] = Field(description="percent, from forgotten to predicted")
    confusion: list[list[Count]] = Field(description="rows are true classes; empty above 1,000")
    confusion_cells: list[Annotated[list[Count], Field(min_length=3, max_length=3)]] = Field(
        default=[],
        description="above 1,000 classes: [true, predicted, count], where count is not 0",
    )
    correct: str = Field(description="base64 of a bit for each scored image, group by group")
    head: Head
    recovery: dict[str, Recovery]
    references: References
    timing: Timing | None
    checks: list[CheckResult]
    environment: Environment
    command: str
    audits: list[Name] = Field(default=[], description="the audits that ran")
    full_audits: bool = Field(
        default=False, description="whether the expensive audits were among them"
    )
    failed_audits: dict[str, str] = Field(
        default={}, description="the error of each plugin that failed"
    )
    definitions: dict[str, Annotated[Metric, BeforeValidator(as_metric)]] = Field(
        default={}, description="what the metrics of plugins mean"
    )
    weights: Weights | None = None
    original_weights: Weights | None = None
    tuning: Tuning | None = None
    required: list[Name] = Field(default=[], description="the check groups that had to be decided")
    suite_has_limits: bool = Field(
        default=False, description="whether the suite's own limits judged it"
    )
    fingerprint: Name | None = Field(
        default=None, description="a digest of the job and of our own code"
    )

    @model_validator(mode="after")
    def is_whole(self) -> Self:
        for name, metric in METRICS.items():  # a file may be older than a metric
            if name not in self.metrics and self.suite.kind in metric.kinds:
                self.metrics[name], self.missing[name] = None, NOT_MEASURED
        for name, value in self.metrics.items():
            if value is None and (name in ALWAYS or name not in self.missing):
                raise ValueError(f"metrics.{name} is null without a valid reason")
        for reference in (self.references.original, self.references.masked):
            if any(reference.get(name) is None for name in ALWAYS):
                raise ValueError("a reference lacks its accuracy metrics")
        head = self.head
        lists = [head.bias, head.original_bias, head.effective_bias, head.row_length]
        rows: list[Any] = [
            None if self.confusion_cells else self.confusion,
            *self.confusion,
            *lists,
        ]
        outside = any(max(cell[:2]) >= len(self.groups) for cell in self.confusion_cells)
        if outside or any(row is not None and len(row) != len(self.groups) for row in rows):
            raise ValueError("confusion and head must have one value for each group")
        sides = {False, self.suite.kind == "classes"}
        if {group.forgotten for group in self.groups} != sides:
            raise ValueError("groups must hold retained ones, and the forgotten classes if any")
        images = sum(group.count for group in self.groups)
        if len(base64.b64decode(self.correct, validate=True)) != (images + 7) // 8:
            raise ValueError("correct must hold one bit for each scored image")
        return self

    @property
    def known_metrics(self) -> dict[str, Metric]:
        """The built-in metrics, and those that plugins added to this scorecard."""
        return METRICS | {name: m for name, m in self.definitions.items() if name not in METRICS}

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

    def cells(self) -> list[list[int]]:
        """Return [true, predicted, count] for each cell of the confusion matrix that is not 0."""
        rows = enumerate(self.confusion)
        dense = [[true, to, count] for true, row in rows for to, count in enumerate(row) if count]
        return dense or self.confusion_cells

    def figure(self, name: str) -> float:
        """Return a metric that the caller knows to be present."""
        value = self.metrics[name]
        if value is None:
            raise KeyError(f"{name} is null: {self.missing[name]}")
        return value


ALWAYS = ("fa", "ra", "rs", "dp", "dp_retained", "rs_gain", "rs_loss", "worst_drop")


def as_typed(value: object) -> str:
    """Return a setting as it is written after `--param name=`."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def settings_as_typed(settings: Mapping[str, Any]) -> list[str]:
    return [f"{name}={as_typed(value)}" for name, value in sorted(settings.items())]


def label_of(method: str, explicit: Mapping[str, Any]) -> str:
    """Return the name under which a method's runs are gated and ranked."""
    return " ".join([method, *settings_as_typed(explicit)])


def slug(text: str) -> str:
    """Return a safe file name. If characters are lost, a digest keeps the names distinct."""
    safe = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:60]
    return safe if safe == text else f"{safe or 'x'}-{digest(text)[:6]}"
