"""Plan the measuring and judging of a checkpoint file."""

from collections.abc import Sequence
from pathlib import Path

from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.suite_choice import task_options
from unlearnbench.system.imports import Plugin
from unlearnbench.tasks.suite import Suite

# The check that what was forgotten is absent, and not merely hidden, for each kind of request.
ABSENCE = {"classes": "recovery", "images": "leakage", "subjects": "leakage"}


def checkpoint_run(
    file: Path,
    suite: Suite,
    options: Options,
    *,
    name: str,
    rows: Sequence[str] | None = None,
    require_absence: bool = True,
) -> GatedRun:
    """Return a run whose one job audits the file in this process, with every layer open to attack.

    The file is no setting of the method, so each new checkpoint is held to the same baseline.
    """
    from unlearnbench.evaluation.references import Checkpoint

    absence = [ABSENCE[task_options(options, suite).kind(suite)]] * require_absence
    changes = {"require": [*options.require, *absence], "audits": [*options.audits, "full"]}
    options = options.model_copy(update=changes | {"seeds": 1, "train": None, "tuned": None})
    plugin = Plugin(name, name, lambda: Checkpoint, Checkpoint.at(file, rows))
    return GatedRun(Plan(options, InProcess([plugin], [suite]), [plugin], [suite], grid={}))
