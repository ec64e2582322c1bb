"""What the tuner prints."""

import sys
from collections.abc import Iterator

from unlearnbench.errors import NotApplicable
from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.study import Study
from unlearnbench.jobs.tuning.tune import Outcome
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import settings_as_typed
from unlearnbench.system.console import printable
from unlearnbench.system.files import public_path


def in_words(trial: Trial) -> str:
    settings = " ".join(settings_as_typed(trial.settings)) or "no settings"
    figures = [f"{METRICS[name].label} {value:.1f}" for name, value in trial.figures.items()]
    ending = {"passes": "passes", "fails": f"fails {trial.note}", "error": f"error: {trial.note}"}
    return f"{settings}: {', '.join([*figures, ending[trial.outcome]])}"


def show_progress(study: Study, trial: Trial) -> None:
    count = f"[{len(study.trials)}/{study.budget.trials}]"
    print(printable(f"{count} {study.job.method} {in_words(trial)}"), file=sys.stderr)


def held(study: Study) -> str:
    return f"--param or [tool.unlearnbench] holds {', '.join(study.subject.held)} fixed"


def problem(outcome: Outcome) -> str | None:
    """Return why a method has no tuned settings, or None if it has."""
    study = outcome.study
    if outcome.error or study is None:
        kind = "it does not apply: " if isinstance(outcome.error, NotApplicable) else ""
        return f"{kind}{outcome.error}"
    if not study.subject.space:
        if study.subject.held:
            return f"nothing is left to tune; {held(study)}"
        return "it has no setting to tune; give a field a range with `Annotated[..., Search(...)]`"
    if study.best is None:
        closest = max(study.trials, key=lambda trial: trial.value)
        return f"none of {len(study.trials)} trials gave a usable model; {in_words(closest)}"
    return None


def lines(outcome: Outcome) -> Iterator[str]:
    study, name = outcome.study, f"{outcome.job.method} on {outcome.job.suite}"
    if study is None or study.best is None or problem(outcome):
        yield f"NOT TUNED: {name}: {problem(outcome)}"
        return
    seconds = sum(trial.seconds for trial in study.trials)
    spent = f"{len(study.trials)} trials on the validation split ({seconds:.1f} s)"
    yield f"{name}: the best of {spent}"
    yield f"  {in_words(study.best)}"
    if study.subject.held:
        yield f"  {held(study)}"
    if study.file:
        yield f"  saved in {public_path(study.file)}"
