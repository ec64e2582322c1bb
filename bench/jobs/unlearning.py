"""Run a method, export its model, and gate the exported file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.errors import BenchError
from unlearnbench.jobs import export
from unlearnbench.jobs.earlier_exports import remember_export
from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.kept_workers import kept_workers
from unlearnbench.jobs.outputs import write_outputs
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.scoring import checkpoint_run
from unlearnbench.jobs.tuning.auto import choose
from unlearnbench.jobs.tuning.study import Budget
from unlearnbench.jobs.tuning.tune import Progress
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.metrics import TIMES
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.system.files import public_path

if TYPE_CHECKING:
    from torch import nn


class Red(Exception):
    """Leaves the block that would publish the draft."""


def credited(card: Scorecard, made: Scorecard) -> Scorecard:
    """Return the file's scorecard with the method, the time and the tuning that made the file."""
    about = {
        "method": made.method,
        "timing": made.timing,
        "tuning": made.tuning,
        "metrics": card.metrics | {name: made.metrics[name] for name in TIMES},
        "missing": {name: why for name, why in card.missing.items() if name not in TIMES}
        | {name: why for name, why in made.missing.items() if name in TIMES},
        "fingerprint": None,  # no job of `sweep` would give this scorecard
    }
    return card.model_copy(update=about)


@dataclass
class Unlearning:
    """With a `budget`, the plan's methods are tuned in turn and the best is taken."""

    plan: Plan
    output: Path | None  # None keeps the weights only for `model`
    command: str
    require_absence: bool = True
    budget: Budget | None = None
    progress: Progress = lambda study, trial: None
    save_scorecard: bool = True

    def __post_init__(self) -> None:
        if len(self.plan.suites) != 1:
            raise BenchError("give one --suite: the file that describes your model and its data")
        if len(self.plan.jobs) != 1 and not self.budget:
            raise BenchError(
                "one file is written, so give one method and one value of each --param"
            )
        (self.suite,) = self.plan.suites.values()
        for flag in ("summary", "save-baseline", "scorecards"):
            other: Path | None = getattr(self.plan.options, flag.replace("-", "_"))
            if self.output and other and other.resolve().is_relative_to(self.output.resolve()):
                raise BenchError(f"--{flag} would write to {self.output}, where the weights go")

    @contextmanager
    def draft(self, name: str) -> Iterator[Path]:
        from unlearnbench.models.checkpoint_files import drafting

        if self.output is None:
            with tempfile.TemporaryDirectory(prefix="unlearnbench-") as folder:
                yield Path(folder, name)
        else:
            with suppress(Red), drafting(self.output.absolute()) as draft:
                yield draft

    def scoring(self, draft: Path, job: Job) -> GatedRun:
        """Return the run that reads the file afresh, and audits it as `score` would."""
        options = self.plan.options
        return checkpoint_run(
            draft, self.suite, options, name=job.method, require_absence=self.require_absence
        )

    def run(self, *, load: bool = False) -> tuple[Summary, "nn.Module | None"]:
        """Return the judged result and, with `load`, the user's own kind of model.

        The weights are written beside `output`, and take its place only if all is green.
        """
        job, tuning, model = self.plan.jobs[0], None, None
        output = self.output and self.output.absolute()
        self.scoring(Path(), job)  # this refuses bad limits before any work is done
        with kept_workers(self.plan.executor) as workers:
            name = workers[0].call(partial(export.check_suite, output=output), job)
            with self.draft(name) as draft:
                if self.budget:
                    job, tuning = choose(
                        self.plan, self.budget, workers, self.progress, self.require_absence
                    )
                made = workers[0].call(partial(export.export, path=draft), job)
                for worker in workers:  # the audits need their memory
                    worker.close()
                made.tuning = tuning or made.tuning
                run = self.scoring(draft, job)
                summary = self.judge(run, made)
                if load:
                    assert isinstance(run.plan.executor, InProcess)
                    native = run.plan.executor.runner.evaluator(run.jobs[0]).task.models.native
                    model = native(draft).eval() if native else None
                if self.output and not summary.green:
                    raise Red
                if self.output and made.original_weights:
                    remember_export(draft, made.original_weights.sha256)
        return summary, model

    def judge(self, run: GatedRun, made: Scorecard) -> Summary:
        job = run.jobs[0].but(command=self.command)
        ((_, result),) = run.plan.executor.run([job])
        if result.card is None or result.card.weights is None:
            raise BenchError(f"the exported weights cannot be scored: {result.message}")
        card = credited(result.card, made)
        shipped = self.output if run.gate.judge(card).passed else None
        card.weights = result.card.weights.model_copy(
            update={"file": shipped and public_path(shipped)}
        )
        summary = run.summary([run.finish(job, JobResult.of(card), save=self.save_scorecard)])
        summary = replace(summary, remarks=self.plan.notes)
        write_outputs(summary, run.gate, run.options)
        if shipped and not summary.green:  # the checks passed, but something could not be written
            card.weights = card.weights.model_copy(update={"file": None})
            summary.results = [run.finish(job, JobResult.of(card), save=self.save_scorecard)]
        return summary
