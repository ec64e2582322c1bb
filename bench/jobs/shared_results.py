"""One outcome for each job, shared by all of a pytest run's processes."""

import shutil
import tempfile
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from unlearnbench.jobs.plan import Job, Plan
from unlearnbench.jobs.runner import Runner
from unlearnbench.results.job_result import JobResult
from unlearnbench.system.files import write_file
from unlearnbench.system.hashing import digest


class SharedResults:
    """Jobs take turns. Each uses the whole device, and its time is taken with nothing beside it."""

    def __init__(self, folder: Path | None):
        self._given = folder
        self._runner: Runner | None = None
        self._known: dict[str, JobResult] = {}

    @cached_property
    def folder(self) -> Path:
        return self._given or Path(tempfile.mkdtemp(prefix="unlearnbench-"))

    def file(self, job: Job) -> Path:
        return self.folder / f"{digest(job.id)}.json"

    def read(self, job: Job) -> JobResult | None:
        if job.id not in self._known and self.file(job).exists():
            self._known[job.id] = JobResult.model_validate_json(self.file(job).read_bytes())
        return self._known.get(job.id)

    def get(self, plan: Plan, job: Job) -> tuple[JobResult, bool]:
        """The job's outcome, and whether this call made it."""
        if outcome := self.read(job):
            return outcome, False
        with FileLock(self.folder / "turn.lock"):
            if outcome := self.read(job):
                return outcome, False
            self._runner = self._runner or Runner(plan)
            outcome = self._runner.outcome(job)
            write_file(self.file(job), outcome.model_dump_json())
            return outcome, True

    def any(self) -> bool:
        return "folder" in vars(self) and any(self.folder.glob("*.json"))

    def finished(self, plan: Plan) -> list[JobResult]:
        return [outcome for job in plan.jobs if (outcome := self.read(job))]

    def close(self) -> None:
        if "folder" in vars(self) and not self._given:
            shutil.rmtree(self.folder, ignore_errors=True)
