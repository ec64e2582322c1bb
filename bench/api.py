"""Evaluating, tuning and unlearning, each as one Python call."""

import shlex
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unlearnbench.errors import BenchError, MethodError, NotApplicable
from unlearnbench.jobs import method_params as settings
from unlearnbench.jobs.executors import InProcess, LocalWorkers, run_one
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.kept_workers import kept_workers
from unlearnbench.jobs.outputs import write_outputs
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.registry import find_method
from unlearnbench.jobs.tuning.auto import AUTO, auto_budget, candidates
from unlearnbench.jobs.tuning.saved import Tuned
from unlearnbench.jobs.tuning.study import Budget
from unlearnbench.jobs.tuning.summary import problem
from unlearnbench.jobs.tuning.tune import Tuner
from unlearnbench.jobs.unlearning import Unlearning
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.system.files import public_path
from unlearnbench.system.imports import METHODS, Plugin, registered
from unlearnbench.tasks.suite import Suite

if TYPE_CHECKING:
    from torch import nn

SuiteLike = str | PathLike[str] | Suite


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


def make_plan(
    method: object, suite: SuiteLike, params: Mapping[str, Any] | None, options: Mapping[str, Any]
) -> Plan:
    """Return the plan of a call. A list names several methods."""
    if "param" in options:
        raise BenchError("give a method's settings as a dict, in `params`")
    methods = list(method) if isinstance(method, list) else [method]
    plugins, suites = list(map(as_plugin, methods)), [suite] if isinstance(suite, Suite) else []
    if plugins[0].instance is not None and params:
        raise BenchError("an instance runs with its own settings; pass its class with `params`")
    in_worker = "time_limit" in options
    if in_worker and (suites or not all(isinstance(one, str) for one in methods)):
        raise BenchError(
            "`time_limit` needs a worker: name the method and suite, as in file.py:Name"
        )
    chosen = make_options({"summary": None, **options, "suite": [] if suites else [str(suite)]})
    executor = LocalWorkers() if in_worker else InProcess(plugins, suites)
    grid = {name: [value] for name, value in (params or {}).items()}
    return Plan(chosen, executor, plugins, suites, grid)


def record_instance(plan: Plan) -> None:
    """Put the unusual settings of a method that was given as an instance into its job's label."""
    job, plugin = plan.jobs[0], plan.methods[plan.jobs[0].method]
    if plugin.instance is not None and isinstance(plan.executor, InProcess):
        recorded = settings.recorded(unusual_settings(plugin, plan.executor.runner.defaults(job)))
        plan.jobs = [plan.job(job.suite, job.method, ({}, recorded), job.seed)]


def evaluate(
    method: object,
    suite: SuiteLike = "digits",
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
    if "seeds" in options:
        raise BenchError("evaluate() makes one scorecard; give it `seed` and `params`")
    record_instance(plan := make_plan(method, suite, params, options | {"seeds": 1}))
    run, executor = GatedRun(plan), plan.executor
    (job,) = run.jobs
    if not isinstance(executor, InProcess):
        result = run_one(executor, job)
        if result.card is None:
            raise (MethodError if result.failed else NotApplicable)(result.message)
    else:
        result = JobResult.of(executor.runner.measure(job))
    summary = run.summary([result := run.finish(job, result, save="scorecards" in options)])
    write_outputs(summary, run.gate, plan.options)
    if result.card is None or summary.errors:
        raise BenchError(result.message or summary.errors[0])
    return result.card


def tune(
    method: object,
    suite: SuiteLike = "digits",
    *,
    trials: int = Budget.trials,
    max_cost: float | None = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Tuned:
    """Search for one method's best settings on the validation split, and return them.

    `method` is a name or a class, and `params` are held fixed. The result has the `settings` and
    the `trials`. It is saved where later runs read it, unless `tuned=None`. `options` and the
    process in which the method runs are as for `evaluate`.
    """
    if not isinstance(method, str | type):
        raise BenchError("tune() takes one method's name or class; `params` holds settings fixed")
    if options.get("split", "validation") != "validation":
        raise BenchError("tuning reads the validation split alone, so leave `split` out")
    tuner = Tuner(make_plan(method, suite, params, options), Budget(trials, max_cost))
    with kept_workers(tuner.plan.executor) as workers:
        (outcome,) = tuner.run(workers)
    if problem(outcome) or not (tuned := outcome.study and outcome.study.tuned):
        raise outcome.error or BenchError(f"{outcome.job.method} was not tuned: {problem(outcome)}")
    return tuned


def unlearn(
    method: object,
    suite: SuiteLike,
    output: str | PathLike[str] | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    allow_recovery: bool = False,
    trials: int | None = None,
    max_cost: float | None = None,
    **options: Any,
) -> tuple["nn.Module", Scorecard]:
    """Run a method on your checkpoint. Return your own kind of model, and its scorecard.

    The model is read from the exported weights, which the scorecard is about. It is returned
    whatever the gate says, so look at `scorecard.passed`; `output` is written only if that is true.
    `method` may be "auto", which `trials` and `max_cost` are for. The rest is as for `evaluate`.
    """
    if "seeds" in options:
        raise BenchError("unlearn() makes one model; give it `seed`")
    is_auto = isinstance(method, str) and method == AUTO
    budget = auto_budget(is_auto, bool(params), trials, max_cost)
    method = candidates(not allow_recovery) if is_auto else method
    record_instance(plan := make_plan(method, suite, params, options | {"seeds": 1}))
    path, saves = None if output is None else Path(output).expanduser(), "scorecards" in options
    flags = [
        "--method=auto" if is_auto and w.startswith("--method=") else w for w in plan.jobs[0].flags
    ]
    flags += [f"--seed={plan.options.seed}", *["--allow-recovery"] * allow_recovery]
    command = shlex.join(
        ["unlearnbench", "unlearn", *flags, f"--output={public_path(path or 'after')}"]
    )
    unlearning = Unlearning(plan, path, command, not allow_recovery, budget, save_scorecard=saves)
    summary, model = unlearning.run(load=True)
    if model is None or summary.errors or not summary.cards:
        raise BenchError(summary.results[0].message or summary.errors[0])
    return model, summary.cards[0]
