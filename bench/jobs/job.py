"""A job: plain data that says all that determines one scorecard."""

import shlex
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from unlearnbench.jobs.tuning.saved import Tuned
from unlearnbench.results.fields import Depth
from unlearnbench.results.job_result import JobResult, JobStatus
from unlearnbench.results.scorecard import label_of, settings_as_typed
from unlearnbench.tasks.suite import TaskOptions


class Job(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")

    suite: str
    suite_spec: str  # what finds the suite again
    base: str | None = None  # the git revision that a suite's file is read from
    task: TaskOptions
    method: str
    method_spec: str
    explicit: dict[str, Any] = {}  # the settings of --param, as they were typed
    recorded: dict[str, Any] = {}  # the same settings, as the scorecard shows them
    project_params: dict[str, Any] = {}  # the `params` of [tool.unlearnbench]
    tuned: dict[str, Tuned] = {}  # what `tune` saved for this suite and method, by file name
    seed: int = 0
    audits: Depth = "default"
    named_audits: tuple[str, ...] = ()
    with_references: bool = True  # False spares the retrained models, where no audit needs them
    timed: bool = True  # False spares the repeated calls and the cost's calibration
    time_limit: float
    folder: Path  # what relative paths start from
    flags: tuple[str, ...] = ()  # the options that repeat it, but for the seed and `full`
    command: str | None = None  # where another command than `run` repeats it
    concurrent: bool = False  # whether other jobs run beside it
    reusable: frozenset[str] = frozenset()  # the fingerprints of saved scorecards

    def but(self, **changes: Any) -> "Job":
        return self.model_copy(update=changes)

    @property
    def label(self) -> str:
        return label_of(self.method, self.recorded)

    @property
    def id(self) -> str:
        seed = [f"seed{self.seed}"] if self.seed else []
        return "-".join([self.suite, self.method, *settings_as_typed(self.recorded), *seed])

    def repeat_command(self) -> str:
        words = [*self.flags, f"--seed={self.seed}", *(["--audits=full"] * (self.audits == "full"))]
        return self.command or shlex.join(["unlearnbench", "run", *words])

    def result(self, status: JobStatus, **fields: Any) -> JobResult:
        return JobResult(suite=self.suite, method=self.label, status=status, **fields)
