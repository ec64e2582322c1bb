"""The gate as one Python call."""

from collections.abc import Mapping
from typing import Any

from unlearnbench.errors import BenchError, MethodError, NotApplicable
from unlearnbench.jobs import method_params as settings
from unlearnbench.jobs.executors import InProcess, LocalWorkers, run_one
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.outputs import write_outputs
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.registry import find_method
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.system.imports import METHODS, Plugin, registered
from unlearnbench.tasks.suite import Suite


def as_plugin(method: object) -> Plugin:
    if isinstance(method, str):
        return find_method(method)
    kind = method if isinstance(method, type) else type(method)
    target = f"{kind.__module__}:{kind.__qualname__}"
    names = [name for name, points in registered(METHODS).items() if points[0].value == target]
    name = names[0] if names else target
    return Plugin(name, name, lambda: kind, None if method is kind else method)


def unusual_settings(plugin: Plugin, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings in which an instance differs from what its class would run with."""
    known = settings.fields(plugin)
    if hidden := [name for name in known if not hasattr(plugin.instance, name)]:
        raise BenchError(f"{plugin.name} does not keep {hidden[0]!r}; pass its class and params")
    own = {name: getattr(plugin.instance, name) for name in known}
    return {k: v for k, v in own.items() if repr(v) != repr(defaults.get(k, known[k].default))}


def evaluate(
    method: object,
    suite: str | Suite = "digits",
    *,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Scorecard:
    """Run one method on one suite with one seed, and return its checked scorecard.

    `method` is a name, a class or an instance. A name or a class takes the suite's settings, and
    then `params`; an instance runs exactly as it is. `options` are the command line's, such as
    `forget=["cat"]` or `seed=1`. No scorecard is written unless `scorecards` names a folder. The
    method runs in this process, or in a worker if `time_limit` is given.
    """
    if "seeds" in options or "param" in options:
        raise BenchError("evaluate() makes one scorecard; give it `seed` and `params`")
    plugin, suites = as_plugin(method), [] if isinstance(suite, str) else [suite]
    if plugin.instance is not None and params:
        raise BenchError("an instance runs with its own settings; pass its class with `params`")
    in_worker = "time_limit" in options
    if in_worker and (suites or not isinstance(method, str)):
        raise BenchError(
            "`time_limit` needs a worker: name the method and suite, as in file.py:Name"
        )
    chosen = make_options(
        {"summary": None, **options, "suite": [] if suites else [suite], "seeds": 1}
    )
    executor = LocalWorkers() if in_worker else InProcess([plugin], suites)
    grid = {name: [value] for name, value in (params or {}).items()}
    run = GatedRun(plan := Plan(chosen, executor, [plugin], suites, grid))
    (job,) = run.jobs
    if isinstance(executor, LocalWorkers):
        result = run_one(executor, job)
        if result.card is None:
            raise (MethodError if result.failed else NotApplicable)(result.message)
    else:
        if plugin.instance is not None:
            recorded = settings.recorded(unusual_settings(plugin, executor.runner.defaults(job)))
            job = plan.job(job.suite, job.method, ({}, recorded), job.seed).but(audits=job.audits)
        result = JobResult.of(executor.runner.measure(job))
    summary = run.summary([result := run.finish(job, result, save="scorecards" in options)])
    write_outputs(summary, run.gate, chosen)
    if result.card is None or summary.errors:
        raise BenchError(result.message or summary.errors[0])
    return result.card
