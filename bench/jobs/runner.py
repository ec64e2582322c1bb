"""Measure one job in this process. The result is a scorecard that no check has judged yet."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from unlearnbench.errors import BenchError, MethodError, NotApplicable
from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.build_scorecard import build_scorecard
from unlearnbench.evaluation.method_errors import GRACE, as_method_error
from unlearnbench.evaluation.references import ExistingModel, Original
from unlearnbench.evaluation.support import require_support
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.kept_round import KeepingEvaluator
from unlearnbench.jobs.provenance import fingerprint
from unlearnbench.jobs.registry import find_method, find_suite
from unlearnbench.jobs.tuning.saved import file_name, protocol_key
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Method, Scorecard, Tuning
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system.files import read_toml
from unlearnbench.system.hashing import code_digest, digest
from unlearnbench.system.imports import COMPILER, METHODS, Plugin, is_ours
from unlearnbench.system.validation import validating
from unlearnbench.system.watchdog import WATCHDOG
from unlearnbench.tasks.suite import Suite
from unlearnbench.unlearner import Unlearner


def import_method(method: Plugin) -> Plugin:
    """Import it, and undo what the import did to PyTorch's settings."""
    with isolated(0), WATCHDOG.running(at_least=GRACE):
        try:
            params.fields(method)
        except BenchError as error:
            raise MethodError(str(error)) from error
    if not is_ours(METHODS, method.name) and hasattr(method.load(), "unlearn"):
        import_module(COMPILER)  # or its first optimiser would, on the method's clock
    return method


@dataclass(frozen=True)
class Prepared:
    """A job's method, ready to run."""

    evaluator: KeepingEvaluator
    unlearner: Unlearner | ExistingModel
    record: Method
    tuning: Tuning | None = None


class Runner:
    def __init__(self, methods: Sequence[Plugin] = (), suites: Sequence[Suite] = ()):
        """`methods` and `suites` are objects of the caller's, which no spec could find."""
        self.methods = {method.name: method for method in methods}
        self.suites = {suite.name: suite for suite in suites}
        self._read = cache(read_toml)
        self._latest: tuple[object, KeepingEvaluator] | None = None

    def evaluator(self, job: Job) -> KeepingEvaluator:
        """Only the latest task stays in memory, since a plan runs one suite after another."""
        key = job.suite_spec, job.task, job.with_references
        if self._latest is None or self._latest[0] != key:
            self._latest = None
            suite = self.suites.get(job.suite) or find_suite(job.suite_spec, job.base)[1]
            with isolated(0):
                task = suite.build(suite, job.task)
            self._latest = key, KeepingEvaluator(task, with_references=job.with_references)
        return self._latest[1]

    def plugin(self, job: Job) -> Plugin:
        return import_method(self.methods.get(job.method) or find_method(job.method_spec))

    def tuned_file(self, job: Job) -> str:
        return file_name(job.suite, protocol_key(self.evaluator(job).task.protocol), job.method)

    def suites_params(self, job: Job) -> dict[str, Any]:
        path = self.evaluator(job).task.suite.params
        return self._read(path) if path else {}

    def defaults(self, job: Job) -> dict[str, Any]:
        """Return the suite's settings for the method, then the tuned ones, then the project's."""
        task, plugin, file = self.evaluator(job).task, self.plugin(job), self.tuned_file(job)
        tables = self.suites_params(job), job.project_params
        suites, projects = (params.defaults(t, job.suite, task.train, job.method) for t in tables)
        tuned = job.tuned[file].settings if file in job.tuned else {}
        where = f"the settings for {job.suite}"
        return (
            params.typed(plugin, suites, where)
            | params.typed(plugin, tuned, f"the tuned settings in {file}")
            | params.typed(plugin, projects, where)
        )

    def prepare(self, job: Job) -> Prepared:
        plugin = self.plugin(job)  # a broken method fails before the data is read
        explicit = params.typed(plugin, job.explicit, "--param")
        values = self.defaults(job) | explicit
        with isolated(0), as_method_error(f"creating {job.method}"), WATCHDOG.running(GRACE):
            unlearner, settings = params.create(plugin, values)
        role = getattr(unlearner, "role", None)
        is_reference = role == "reference" and isinstance(unlearner, Original | ExistingModel)
        record = Method(
            name=job.method,
            role="reference" if is_reference else "control" if role == "control" else "method",
            params=params.recorded(settings),
            explicit=job.recorded,
            code=digest("reference") if is_reference else code_digest([type(unlearner)]),
        )
        tuned = job.tuned.get(self.tuned_file(job)) if plugin.instance is None else None
        usual = self.suites_budget(job) if plugin.instance is None else None
        return Prepared(self.evaluator(job), unlearner, record, tuned.budget if tuned else usual)

    def suites_budget(self, job: Job) -> Tuning | None:
        """Return the search behind the suite's own settings, unless the job has other ones."""
        task = self.evaluator(job).task
        own = params.defaults(job.project_params, job.suite, task.train, job.method)
        if own or job.explicit or not task.suite.params or task.train != task.models.train:
            return None
        with validating(task.suite.params):
            found = self.suites_params(job).get(f"{job.suite}/tuning", {}).get(job.method)
            return None if found is None else Tuning.model_validate(found)

    def measure(self, job: Job, prepared: Prepared | None = None) -> Scorecard:
        prepared = prepared or self.prepare(job)
        evaluator, task, seed = prepared.evaluator, prepared.evaluator.task, job.seed
        require_support(prepared.unlearner, task.forget.kind)
        with isolated(0):
            auditor = Auditor(task.forget.kind, job.audits, job.named_audits)
            references = evaluator.references(seed, auditor)
            result = evaluator.evaluate(
                prepared.unlearner, seed, auditor, timed=job.timed, concurrent=job.concurrent
            )
            card = build_scorecard(
                task, result, references, auditor, prepared.record, seed, job.repeat_command()
            )
        card.fingerprint, card.tuning = fingerprint(job, task, prepared.record), prepared.tuning
        return card

    def attempt(self, job: Job) -> JobResult:
        """Return how the job ended. Its failure is a result, and does not stop other jobs."""
        try:
            prepared = self.prepare(job)
            # A saved run with the full audits also does for a job that asks for fewer.
            for depth in (job.audits, "full") if job.reusable else ():
                mark = fingerprint(job.but(audits=depth), prepared.evaluator.task, prepared.record)
                if mark in job.reusable:
                    return job.result("reusable", fingerprint=mark)
            return JobResult.of(self.measure(job, prepared))
        except NotApplicable as reason:
            protocol = self._latest[1].task.protocol.id if self._latest else None
            return job.result("not-applicable", message=str(reason), protocol=protocol)
        except BenchError as error:
            return job.result("error", message=str(error))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}\n{traceback.format_exc()}"
            return job.result("error", message=cause)

    def fill_cache(self, job: Job, entry: str) -> None:
        """Build what the job needs of the cache, without importing its method."""
        evaluator = self.evaluator(job)
        with isolated(0):
            auditor = Auditor(evaluator.task.forget.kind, job.audits, built_in_only=True)
            evaluator.references(job.seed, auditor)
            evaluator.fill(job.seed, entry)
