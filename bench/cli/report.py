"""Draw a self-contained HTML report, by running methods or from saved scorecards."""

import argparse
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.errors import BenchError
from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import PROTOCOL_FLAGS, add_flags, given_flags
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.recovery import has_old_audits, read_recovery
from unlearnbench.results.store import load_scorecards

if TYPE_CHECKING:
    from unlearnbench.jobs.runner import Runner
    from unlearnbench.reporting.report import LiveModels


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="scorecards; they give all but the feature plots")
    add("--output", type=Path, default=Path("report"), metavar="DIR", help="by default `report`")
    add("--faces", action="store_true", help="add CLIP's patch heat maps, which show real images")
    add_flags(add, "method", "param", *PROTOCOL_FLAGS, "split", "device", "seed", "seeds", "audits")


def live_models(
    runner: "Runner", jobs: Sequence[Job], results: Sequence[JobResult], faces: bool
) -> "LiveModels | None":
    """Return what the feature plots need of the first seed's runs."""
    from unlearnbench.evaluation.references import ExistingModel
    from unlearnbench.reporting.report import MAX_MAPS, LiveModels

    pairs = zip(jobs, results, strict=True)
    scored = [
        (job, result.card) for job, result in pairs if result.card and job.seed == jobs[0].seed
    ]
    if not scored or scored[0][1].suite.kind != "classes":
        return None
    evaluator = runner.evaluator(jobs[0])
    models = {
        job.label: evaluator.unlearn(method, job.seed).model.eval()
        for job, _ in scored[:MAX_MAPS]
        if faces
        and evaluator.task.train == "head"
        and not isinstance(method := runner.prepare(job).unlearner, ExistingModel)
    }
    return LiveModels(evaluator, [card for _, card in scored], models if faces else None)


def run(arguments: argparse.Namespace) -> int:
    flags = given_flags(arguments)
    if arguments.paths and (flags or arguments.faces):
        raise BenchError("give saved scorecards, or the options of a run, not both")
    if not arguments.paths and not find_spec("sklearn"):
        raise BenchError("the t-SNE plot needs scikit-learn: install the `report` extra")
    from unlearnbench.reporting.report import Report

    report, failed = Report(arguments.output), False
    if arguments.paths:
        # As on the board, an older scorecard's verdict claims no more than its audits could show.
        saved = load_scorecards(*arguments.paths)
        cards = [read_recovery(card) if has_old_audits(card) else card for card in saved]
        for protocol in dict.fromkeys(card.suite.id for card in cards):
            report.add([JobResult.of(card) for card in cards if card.suite.id == protocol])
    else:
        plan = Plan(make_options(flags), executor := InProcess())
        run = GatedRun(plan)
        for suite in plan.suites:
            jobs = [job for job in run.jobs if job.suite == suite]
            results = [run.run(job, save=False) for job in jobs]
            failed |= any(result.failed for result in results)
            report.add(results, live_models(executor.runner, jobs, results, arguments.faces))
        report.summary.skipped = plan.skipped
    print(*report.notes, report.write(), sep="\n")
    return int(failed or not report.sections)
