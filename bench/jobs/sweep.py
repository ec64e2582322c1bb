"""Run many jobs, and skip those whose results are saved. Workers measure; the caller judges."""

from collections.abc import Iterator, Sequence

from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.reuse import reusable
from unlearnbench.results.job_result import JobResult


def sweep(runs: Sequence[GatedRun]) -> Iterator[tuple[int, JobResult, bool]]:
    """Yield each job's number, its judged result, and whether that was reused, as they finish."""
    saved = reusable(runs[0].options.scorecards)
    jobs = [(run, job.but(reusable=frozenset(saved))) for run in runs for job in run.jobs]
    for number, result in runs[0].plan.executor.run([job for _, job in jobs]):
        run, job = jobs[number]
        if result.fingerprint:  # it is judged by this sweep's requirements alone
            result = JobResult.of(saved[result.fingerprint].model_copy(update={"required": []}))
            yield number, run.finish(job, result), True
        else:
            yield number, run.finish(job, result), False
