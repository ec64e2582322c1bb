"""Measure and judge a checkpoint file."""

from collections.abc import Sequence
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.suite_choice import task_options
from unlearnbench.results.job_result import JobResult
from unlearnbench.system.imports import Plugin
from unlearnbench.tasks.suite import Suite

# The check that what was forgotten is absent, and not merely hidden, for each kind of request.
ABSENCE = {"classes": "recovery", "images": "leakage", "subjects": "leakage"}


def score_checkpoint(
    file: Path,
    suite: Suite,
    options: Options,
    *,
    name: str,
    command: str,
    rows: Sequence[str] | None = None,
    require_absence: bool = True,
    save: bool = True,
) -> tuple[GatedRun, JobResult]:
    """Return the run and its judged result, which has a scorecard.

    The file is no setting of the method, so each new checkpoint is held to the same baseline.
    """
    from unlearnbench.evaluation.references import Checkpoint

    absence = [ABSENCE[task_options(options, suite).kind(suite)]] * require_absence
    changes = {"require": [*options.require, *absence], "audits": [*options.audits, "full"]}
    options = options.model_copy(update=changes | {"seeds": 1, "train": None})
    plugin = Plugin(name, name, lambda: Checkpoint, Checkpoint.at(file, rows))
    run = GatedRun(Plan(options, InProcess([plugin], [suite]), [plugin], [suite], grid={}))
    result = run.run(run.jobs[0].but(command=command), save=save)
    if result.card is None:
        raise BenchError(result.message)
    return run, result
