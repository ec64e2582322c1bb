"""The worker's side of a study: describe a method, and measure one trial."""

from collections.abc import Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic_core import PydanticSerializationError, to_jsonable_python

from unlearnbench.errors import BenchError
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.scoring import ABSENCE
from unlearnbench.jobs.tuning.space import Settings, Space, space_of
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import ProtocolRecord
from unlearnbench.system.hashing import digest

if TYPE_CHECKING:
    from unlearnbench.jobs.runner import Runner


@dataclass(frozen=True)
class Subject:
    """What a study needs to know of a method and a task, neither of which its process loads."""

    protocol: ProtocolRecord
    space: Space
    start: Settings  # the usual values of the settings in `space`, and those of --param
    held: list[str]  # the settings with a range that the user has fixed
    digest: str  # of the task, the method's code and settings, and our own code
    retraining_seconds: float | None


def describe(runner: "Runner", job: Job, *, with_cost: bool, required: Set[str]) -> Subject:
    """Raise what would make every trial fail or say nothing, and else describe the study."""
    from unlearnbench.evaluation.auditing import Auditor
    from unlearnbench.evaluation.support import require_support
    from unlearnbench.jobs.provenance import own_code
    from unlearnbench.runtime.seeding import isolated

    prepared, plugin = runner.prepare(job), runner.plugin(job)
    task, usual = prepared.evaluator.task, prepared.record.params
    require_support(prepared.unlearner, task.forget.kind)
    if task.models.retrained is None and (audits := required & set(ABSENCE.values())):
        way_out = ", or pass --allow-recovery to `unlearn`" if "recovery" in audits else ""
        raise BenchError(
            f"no trial could pass `{min(audits)}`, which compares with retrained models. Give "
            f"{job.suite} a `trainer` or `retrained` checkpoints{way_out}"
        )
    with isolated(0):  # this refuses a misread original, and a trainer that fails
        prepared.evaluator.references(job.seed, Auditor(task.forget.kind, "none"))
    fixed = params.typed(plugin, job.explicit, "--param")
    own = params.defaults(job.project_params, job.suite, task.train, job.method)
    ranges = space_of(plugin, usual)
    space = {name: axis for name, axis in ranges.items() if name not in fixed | own}
    try:
        start = {name: usual[name] for name in space} | to_jsonable_python(fixed)
    except PydanticSerializationError as error:
        raise BenchError(f"tuned settings are saved as JSON, and one is not: {error}") from error
    retraining = task.models.retraining_seconds
    if with_cost and retraining is None:
        raise BenchError(f"--max-cost is a share of retraining, and {job.suite} has no `trainer`")
    return Subject(
        task.protocol,
        space,
        start,
        [name for name in ranges if name not in space],
        digest(task.key, prepared.record.model_dump(), own_code()),
        retraining() if retraining and with_cost else None,
    )


def attempt(runner: "Runner", job: Job) -> JobResult:
    """Measure a trial. If the last call differed only in its audits, its model is audited."""
    runner.evaluator(job).keep_next((job.method, repr(job.explicit), job.seed))
    return runner.attempt(job)
