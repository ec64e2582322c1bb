"""Turn a plan's jobs into checked scorecards. Every caller comes through `Runner.evaluate`."""

from typing import TYPE_CHECKING

from unlearnbench import params
from unlearnbench.cards import save_scorecard
from unlearnbench.documents import read_toml
from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.outcome import Outcome
from unlearnbench.plan import Job, Plan
from unlearnbench.scorecard import Method, Scorecard

if TYPE_CHECKING:
    from unlearnbench.harness import Harness


class Runner:
    def __init__(self, plan: Plan, *, beside_other_jobs: bool = False):
        self.plan, self.beside_other_jobs = plan, beside_other_jobs
        self._open: dict[str, Harness | BenchError] = {}

    def harness(self, name: str) -> "Harness":
        """Only the latest suite stays in memory; the plan runs one suite after another."""
        from unlearnbench.harness import Harness

        if name not in self._open:
            self._open.clear()
            suite = self.plan.suites[name]
            try:
                self._open[name] = Harness(suite.build(suite, self.plan.setup(suite)))
            except BenchError as error:
                self._open[name] = error
        if isinstance(found := self._open[name], BenchError):
            raise found
        return found

    def defaults(self, job: Job) -> dict[str, object]:
        suite, method = self.plan.suites[job.suite], self.plan.methods[job.method]
        tables = [read_toml(suite.params) if suite.params else {}, self.plan.options.params]
        train, found = self.harness(job.suite).task.train, {}
        for table in tables:
            found |= params.defaults(table, suite.name, train, method.name)
        return params.typed(method, found, f"the settings for {suite.name}")

    def evaluate(self, job: Job) -> Scorecard:
        from unlearnbench.harness import blamed
        from unlearnbench.references import Finished, Original
        from unlearnbench.scoring import score

        plan, plugin = self.plan, self.plan.methods[job.method]
        params.fields(plugin)  # a broken method fails before the data is read
        values = self.defaults(job) | job.explicit
        with blamed(f"creating {job.method}"):
            unlearner, settings = params.create(plugin, values)
        role = getattr(unlearner, "role", None)
        is_reference = role == "reference" and isinstance(unlearner, Original | Finished)
        method = Method(
            name=job.method,
            role="reference" if is_reference else "control" if role == "control" else "method",
            params=params.recorded(settings),
            explicit=params.recorded(job.explicit),
        )
        required = plan.gate.rules(job.suite, job.method).required
        full = plan.options.audits == "full" or "recovery" in required
        card = score(
            self.harness(job.suite),
            unlearner,
            method,
            seed=job.seed,
            full=full,
            beside_other_jobs=self.beside_other_jobs,
            command=plan.command(job, full),
        )
        return plan.gate.checked(card)

    def outcome(self, job: Job) -> Outcome:
        """Evaluate and save. A failure is the job's outcome, and does not stop the others."""
        name = " ".join([job.method, *job.settings])
        try:
            card = self.evaluate(job)
            save_scorecard(card, self.plan.options.scorecards)
        except NotApplicable as reason:
            return Outcome(suite=job.suite, method=name, reason=str(reason))
        except BenchError as error:
            return Outcome(suite=job.suite, method=name, error=str(error))
        return Outcome.of(card)
