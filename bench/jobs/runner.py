"""Turn a plan's jobs into checked scorecards. Every caller comes through `Runner.evaluate`."""

from typing import TYPE_CHECKING, Any

from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.plan import Job, Plan
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Method, ProtocolRecord, Scorecard
from unlearnbench.results.store import save_scorecard
from unlearnbench.system.files import read_toml
from unlearnbench.system.hashing import code_digest, digest

if TYPE_CHECKING:
    from unlearnbench.evaluation.evaluator import Evaluator


def fingerprint(protocol: ProtocolRecord, method: Method, seed: int, full: bool) -> str:
    """Equal for two runs if the second would only repeat the first."""
    return digest(protocol.id, method.model_dump(), seed, full)


class Runner:
    def __init__(self, plan: Plan, *, beside_other_jobs: bool = False, command: str | None = None):
        self.plan, self.beside_other_jobs, self.command = plan, beside_other_jobs, command
        self._open: dict[str, Evaluator | BenchError] = {}

    def evaluator(self, name: str) -> "Evaluator":
        """Only the latest suite stays in memory; the plan runs one suite after another."""
        from unlearnbench.evaluation.evaluator import Evaluator

        if name not in self._open:
            self._open.clear()
            suite = self.plan.suites[name]
            try:
                self._open[name] = Evaluator(suite.build(suite, self.plan.setup(suite)))
            except BenchError as error:
                self._open[name] = error
        if isinstance(found := self._open[name], BenchError):
            raise found
        return found

    def defaults(self, job: Job) -> dict[str, object]:
        suite, method = self.plan.suites[job.suite], self.plan.methods[job.method]
        tables = [read_toml(suite.params) if suite.params else {}, self.plan.options.params]
        train, found = self.evaluator(job.suite).task.train, dict[str, Any]()
        for table in tables:
            found |= params.defaults(table, suite.name, train, method.name)
        return params.typed(method, found, f"the settings for {suite.name}")

    def prepare(self, job: Job) -> tuple[Any, Method]:
        """The method's instance, and its entry in the scorecard."""
        from unlearnbench.evaluation.evaluator import as_method_error
        from unlearnbench.evaluation.references import ExistingModel, Original

        plugin = self.plan.methods[job.method]
        params.fields(plugin)  # a broken method fails before the data is read
        values = self.defaults(job) | job.explicit
        with as_method_error(f"creating {job.method}"):
            unlearner, settings = params.create(plugin, values)
        role = getattr(unlearner, "role", None)
        is_reference = role == "reference" and isinstance(unlearner, Original | ExistingModel)
        return unlearner, Method(
            name=job.method,
            role="reference" if is_reference else "control" if role == "control" else "method",
            params=params.recorded(settings),
            explicit=params.recorded(job.explicit),
            code=digest("reference") if is_reference else code_digest([type(unlearner)]),
        )

    def fingerprints(self, job: Job) -> list[str]:
        """Of the runs that would do for this job: its own, and one with the full audits."""
        method, protocol = self.prepare(job)[1], self.evaluator(job.suite).task.protocol
        return [fingerprint(protocol, method, job.seed, f) for f in (self.plan.is_full(job), True)]

    def evaluate(self, job: Job) -> Scorecard:
        from unlearnbench.evaluation.build_scorecard import score

        unlearner, method = self.prepare(job)
        card = score(
            self.evaluator(job.suite),
            unlearner,
            method,
            seed=job.seed,
            full=self.plan.is_full(job),
            beside_other_jobs=self.beside_other_jobs,
            command=self.command or self.plan.command(job),
        )
        return self.plan.gate.checked(card)

    def attempt(self, job: Job, *, save: bool) -> JobResult:
        """A failure is the job's outcome, and does not stop the others."""
        try:
            card = self.evaluate(job)
            if save:
                save_scorecard(card, self.plan.options.scorecards)
        except NotApplicable as reason:
            protocol = self.evaluator(job.suite).task.protocol.id
            return JobResult(
                suite=job.suite, method=job.label, reason=str(reason), protocol=protocol
            )
        except BenchError as error:
            return JobResult(suite=job.suite, method=job.label, error=str(error))
        return JobResult.of(card)

    def outcome(self, job: Job, *, save: bool = True) -> JobResult:
        return self.plan.gate.require_applicable(self.attempt(job, save=save), job.method)
