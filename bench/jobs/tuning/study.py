"""The search for one method's settings on one protocol."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.gate.gate import Gate
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.kept_workers import Worker
from unlearnbench.jobs.tuning import objective, saved
from unlearnbench.jobs.tuning.objective import Stage, assess, failure
from unlearnbench.jobs.tuning.proposals import propose
from unlearnbench.jobs.tuning.saved import Trial, Tuned
from unlearnbench.jobs.tuning.space import Settings
from unlearnbench.jobs.tuning.trials import attempt, describe
from unlearnbench.results.job_result import JobResult
from unlearnbench.system.hashing import digest
from unlearnbench.system.worker import WorkerDied, WorkerTimedOut

PATIENCE = 5  # a study ends when its first trials all give errors
OVERRUN = 2  # a trial is stopped after this many times the ceiling on its cost, plus a second


@dataclass(frozen=True)
class Budget:
    trials: int = 20
    max_cost: float | None = None  # of one call of the method, as a share of retraining's time
    enough: Callable[[Trial], bool] = lambda trial: False  # whether a trial ends its study

    def __post_init__(self) -> None:
        if type(self.trials) is not int or not 1 <= self.trials <= 1000:
            raise BenchError(f"--trials must be from 1 to 1000, not {self.trials!r}")
        if self.max_cost is not None and not 0 < self.max_cost <= 100:
            raise BenchError(f"--max-cost must be above 0 and at most 100, not {self.max_cost}")


class Study:
    """Any number of threads may run its trials, each with a worker of its own."""

    def __init__(
        self, jobs: list[Job], gate: Gate, budget: Budget, folder: Path | None, worker: Worker
    ):
        """`jobs` are one method's seeds, with the audits that the gate's checks need."""
        self.jobs, self.gate, self.budget, self.job = jobs, gate, budget, jobs[0]
        job, with_cost = self.job, budget.max_cost is not None
        rules = gate.rules(job.suite, job.method)
        describing = partial(describe, with_cost=with_cost, required=rules.required)
        self.subject = subject = worker.call(describing, job)
        self.ceiling = (budget.max_cost or 0) * (subject.retraining_seconds or 0)
        judged_by = list(gate.checks), repr((rules.limits, rules.bounds)), sorted(rules.required)
        seeds, limits = [one.seed for one in jobs], (budget.max_cost, job.time_limit)
        self.key = digest(subject.digest, subject.start, judged_by, seeds, limits)[:12]
        key = saved.protocol_key(subject.protocol)
        self.name = saved.file_name(job.suite, key, job.method)
        self.file = folder and folder / self.name
        before = saved.read_tuned(self.file) if self.file and self.file.exists() else None
        self.all_trials = list(before.trials) if before else []
        self.starts = [subject.start]
        if before:  # what an earlier study chose is tried first, so that nothing worse replaces it
            chosen = {name: v for name, v in before.settings.items() if type(v) in (int, float)}
            kept = {
                name: chosen[name]
                for name in subject.space
                if math.isfinite(chosen.get(name, math.nan))
            }
            self.starts.insert(0, subject.start | kept)
        self.running: list[Settings] = []
        self.lock = threading.Lock()

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial in self.all_trials if trial.study == self.key]

    @property
    def best(self) -> Trial | None:
        """The best trial that gave a model within the ceiling on cost."""
        usable = [trial for trial in self.trials if trial.value >= Stage.ACCURACY]
        return max(usable, key=lambda trial: trial.value, default=None)

    @property
    def tuned(self) -> Tuned | None:
        if self.best is None:
            return None
        required = sorted(self.gate.rules(self.job.suite, self.job.method).required)
        aims = [objective.OBJECTIVE, *(f"with {group}" for group in required)]
        aims += [f"at most {self.budget.max_cost:g} of retraining"] if self.budget.max_cost else []
        return Tuned(
            method=self.job.method,
            protocol=self.subject.protocol.title,
            settings=self.best.settings,
            objective=", ".join(aims),
            trials=self.all_trials,
        )

    def ask(self) -> Settings | None:
        with self.lock:
            trials = self.trials
            hopeless = len(trials) >= PATIENCE and all(t.outcome == "error" for t in trials)
            spent = len(trials) + len(self.running) >= self.budget.trials
            if hopeless or spent or any(map(self.budget.enough, trials)):
                return None
            settings = propose(self.subject.space, self.starts, trials, self.running)
            self.running += [] if settings is None else [settings]
            return settings

    def run(self, settings: Settings, worker: Worker) -> Trial:
        """Return the trial as its worst seed has it. It ends once it cannot be the best."""
        start, seeds = perf_counter(), list[Trial]()
        for job in self.jobs:
            seeds.append(self.on_one_seed(job.but(explicit=settings, recorded={}), worker))
            if seeds[-1].value < (self.best.value if self.best else Stage.ACCURACY):
                break
        seconds = round(perf_counter() - start, 3)
        whose = {"study": self.key, "settings": settings, "seconds": seconds}
        return min(seeds, key=lambda trial: trial.value).model_copy(update=whose)

    def tell(self, trial: Trial) -> None:
        with self.lock:
            self.running.remove(trial.settings)
            self.all_trials.append(trial)
            if self.file and self.subject.space and (tuned := self.tuned):
                saved.write_tuned(self.file, tuned)

    def on_one_seed(self, job: Job, worker: Worker) -> Trial:
        """Audit and time a model only if it forgets and retains, where accuracy can tell that."""
        if (job.audits != "none" or job.timed) and self.subject.protocol.kind == "classes":
            trial = self.measured(job.but(audits="none", timed=False), worker, accuracy_only=True)
            if trial.value < objective.MARGINS_HOLD:
                return trial
        return self.measured(job, worker)

    def measured(self, job: Job, worker: Worker, *, accuracy_only: bool = False) -> Trial:
        limit = min(job.time_limit, OVERRUN * self.ceiling + 1) if self.ceiling else job.time_limit
        try:
            result: JobResult = worker.call(attempt, job.but(time_limit=limit))
        except WorkerDied as error:
            if isinstance(error, WorkerTimedOut) and limit < job.time_limit:
                return self.too_costly(limit)
            return failure(str(error))
        if result.status == "not-applicable":
            raise NotApplicable(result.message)
        if result.card is None:
            return failure(result.message)
        seconds = result.card.figure("time_s")
        if self.ceiling and seconds > self.ceiling:
            return self.too_costly(seconds)
        card = self.gate.judge(result.card)
        card.checks = [check for check in card.checks if check.group != "regression"]
        trial = assess(card, accuracy_only=accuracy_only)
        trial.cost = round(seconds / self.ceiling, 3) if self.ceiling else None
        return trial

    def too_costly(self, seconds: float) -> Trial:
        cost = seconds / self.ceiling
        value = objective.value_at(Stage.COST, -cost)
        return Trial(outcome="fails", value=value, cost=cost, note="--max-cost")
