"""Run the studies that a plan asks for, on any number of workers."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

from unlearnbench.errors import BenchError, MethodError, NotApplicable
from unlearnbench.gate.gate import Gate
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.judging import make_gate
from unlearnbench.jobs.kept_workers import Worker
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.scoring import ABSENCE
from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.study import Budget, Study
from unlearnbench.results.fields import Kind
from unlearnbench.results.metrics import TIMES
from unlearnbench.system.imports import CHECKS, is_ours

Progress = Callable[[Study, Trial], object]


@dataclass
class Outcome:
    """How the tuning of one method on one suite ended."""

    job: Job
    study: Study | None = None
    error: BenchError | None = None

    @property
    def failed(self) -> bool:
        """Whether the method is at fault, which one that does not apply is not."""
        unusable = self.study is not None and self.study.best is None
        return not isinstance(self.error, NotApplicable) and (bool(self.error) or unusable)


def trial_job(job: Job, gate: Gate, kind: Kind) -> Job:
    """Return the job on the validation split, with no more audits or timing than the gate needs."""
    rules, depth = gate.rules(job.suite, job.method), job.audits
    foreign = job.named_audits or not all(is_ours(CHECKS, name) for name in gate.checks)
    if kind != "classes" or gate.needs_full_audits(job.suite, job.method):
        depth = "full"
    elif depth == "default" and not (rules.bounds or foreign):
        depth = "none"
    cost = rules.limits["cost"].value if "cost" in rules.limits else math.inf
    return job.but(
        task=replace(job.task, split="validation"),
        tuned={},
        audits=depth,
        timed=cost < math.inf or any(name in TIMES for name, _ in rules.bounds),
    )


def on_each(workers: Sequence[Worker], work: Callable[[int], None]) -> None:
    """Call `work` with each worker's number, side by side."""
    if len(workers) == 1:  # in this thread, since the worker may be this process
        return work(0)
    threads = ThreadPoolExecutor(len(workers))
    try:
        list(threads.map(work, range(len(workers))))
    finally:
        threads.shutdown(wait=False)
    return None


@dataclass
class Tuner:
    plan: Plan
    budget: Budget
    progress: Progress = lambda study, trial: None
    outcomes: list[Outcome] = field(default_factory=list)

    def __post_init__(self) -> None:
        options = self.plan.options
        if options.fit_on_test:
            raise BenchError("tuning never reads the test split, so it cannot take --fit-on-test")
        self.folder = options.tuned and options.tuned.absolute()
        gate = make_gate(options, self.plan.suites, list(self.plan.methods))
        self.gate = replace(gate, baselines=None)

    def seeds(self) -> Iterator[list[Job]]:
        """Yield the jobs of each study, which differ only in their seeds."""
        for _, group in groupby(self.plan.jobs, lambda job: (job.suite, job.method)):
            jobs = list(group)
            if len({job.label for job in jobs}) > 1:
                raise BenchError("tuning holds each --param fixed, so give it one value")
            yield jobs

    def open(self, jobs: Sequence[Job], worker: Worker) -> Outcome:
        """Start a study. A fault of the suite or the options concerns all, so it is raised."""
        gate, kind = self.gate, jobs[0].task.kind(self.plan.suites[jobs[0].suite])
        if kind != "classes":  # no accuracy shows whether single images were forgotten
            gate = replace(gate, required={*gate.required, ABSENCE[kind]})
        outcome, trials = Outcome(jobs[0]), [trial_job(job, gate, kind) for job in jobs]
        self.outcomes.append(outcome)
        try:
            outcome.study = Study(trials, gate, self.budget, self.folder, worker)
        except (MethodError, NotApplicable) as error:
            outcome.error = error
        return outcome

    def work_on(self, outcome: Outcome, worker: Worker) -> None:
        while (study := outcome.study) and not outcome.error:
            if (settings := study.ask()) is None:
                return
            try:
                trial = study.run(settings, worker)
            except NotApplicable as reason:
                outcome.error = reason
                return
            if worker.closed:  # the trial was cut short from outside, and says nothing
                return
            study.tell(trial)
            self.progress(study, trial)

    def run(self, workers: Sequence[Worker]) -> list[Outcome]:
        studies = list(self.seeds())
        # One worker takes a study from start to end, which spares it from loading a suite twice.
        if len(workers) == 1:
            for jobs in studies:
                self.work([self.open(jobs, workers[0])], workers)
            return self.outcomes

        def open_own(number: int) -> None:
            for jobs in studies[number :: len(workers)]:
                self.open(jobs, workers[number])

        on_each(workers, open_own)
        self.outcomes.sort(key=lambda outcome: self.plan.jobs.index(outcome.job))
        self.work(self.outcomes, workers)
        return self.outcomes

    def work(self, outcomes: list[Outcome], workers: Sequence[Worker]) -> None:
        """Workers share a study only when none is left to start, since trials build on others."""
        unstarted = iter(outcomes)

        def rounds(number: int) -> None:
            for outcome in chain(unstarted, reversed(outcomes)):
                self.work_on(outcome, workers[number])

        on_each(workers, rounds)
