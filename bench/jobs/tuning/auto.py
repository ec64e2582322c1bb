"""`--method=auto`: tune the likeliest methods in turn, until one passes on the validation split."""

from collections.abc import Sequence
from dataclasses import replace

from unlearnbench.errors import BenchError
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.kept_workers import Worker
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.scoring import ABSENCE
from unlearnbench.jobs.tuning.study import Budget, Study
from unlearnbench.jobs.tuning.summary import problem
from unlearnbench.jobs.tuning.tune import Progress, Tuner
from unlearnbench.results.scorecard import Tuning

AUTO, AUTO_TRIALS = "auto", 8
# Only methods that train the encoder remove what an audit finds. Training it afresh is the surest
# way, unless it was pretrained.
REMOVING = ("excise", "retrain-adam", "finetune", "random-label")
# Where only the outputs must change, quick methods that seldom harm other classes come first.
SUPPRESSING = ("lbhr", "random-label", "finetune", "excise")


def candidates(require_absence: bool) -> list[str]:
    return list(REMOVING if require_absence else SUPPRESSING)


def auto_budget(
    is_auto: bool, has_params: bool, trials: int | None, max_cost: float | None
) -> Budget | None:
    """Return the budget of `auto`, or None for a named method. Refuse options with no effect."""
    if not is_auto and (trials, max_cost) != (None, None):
        raise BenchError("--trials and --max-cost are for --method=auto; `tune` tunes one method")
    if is_auto and has_params:
        raise BenchError("--method=auto chooses the settings too, so it takes no --param")
    return Budget(AUTO_TRIALS if trials is None else trials, max_cost) if is_auto else None


def choose(
    plan: Plan, budget: Budget, workers: Sequence[Worker], progress: Progress, require_absence: bool
) -> tuple[Job, Tuning]:
    """Return the job with the best method and settings, and the budget of the whole search."""
    tuner = Tuner(plan, replace(budget, enough=lambda trial: trial.outcome == "passes"), progress)
    if require_absence:
        absence = ABSENCE[plan.jobs[0].task.kind(plan.suites[plan.jobs[0].suite])]
        tuner.gate = replace(tuner.gate, required={*tuner.gate.required, absence})
    usable: list[tuple[float, Job, Study]] = []
    for jobs in tuner.seeds():
        outcome = tuner.open(jobs, workers[0])
        tuner.work([outcome], workers)
        if (study := outcome.study) and study.best:
            usable.append((study.best.value, outcome.job, study))
            if study.best.outcome == "passes":
                break
    if not usable:
        causes = (f"{one.job.method}: {problem(one)}" for one in tuner.outcomes)
        raise BenchError("\n".join(["--method=auto found no method that runs here", *causes]))
    _, job, study = max(usable, key=lambda found: found[0])
    trials = [trial for one in tuner.outcomes if one.study for trial in one.study.all_trials]
    tuned = study.tuned
    assert tuned
    tried = ", ".join(one.job.method for one in tuner.outcomes if one.study)
    spent = Tuning(
        trials=len(trials),
        seconds=sum(trial.seconds for trial in trials),
        objective=f"{tuned.objective}, over {tried}",
    )
    return job.but(tuned={study.name: tuned}), spent
