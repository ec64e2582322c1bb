"""One result for each job, shared by all of a pytest run's processes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from unlearnbench.jobs.job import Job
from unlearnbench.results.job_result import JobResult
from unlearnbench.system.files import write_file
from unlearnbench.system.hashing import digest


class SharedResults:
    """Jobs take turns. Each uses the whole device, and its time is taken with nothing beside it."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._known: dict[str, JobResult] = {}

    def file(self, job: Job) -> Path:
        return self.folder / f"{digest(job.id)}.json"

    def read(self, job: Job) -> JobResult | None:
        if job.id not in self._known and self.file(job).exists():
            self._known[job.id] = JobResult.model_validate_json(self.file(job).read_bytes())
        return self._known.get(job.id)

    def get(self, job: Job, run: Callable[[Job], JobResult]) -> tuple[JobResult, bool]:
        """Return the job's result, and whether this call made it."""
        if result := self.read(job):
            return result, False
        with FileLock(self.folder / "turn.lock"):
            if result := self.read(job):
                return result, False
            self._known[job.id] = result = run(job)
            write_file(self.file(job), result.model_dump_json())
            return result, True

    def any(self) -> bool:
        return any(self.folder.glob("*.json"))

    def finished(self, jobs: Sequence[Job]) -> list[JobResult]:
        return [result for job in jobs if (result := self.read(job))]
