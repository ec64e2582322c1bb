"""Draw a self-contained HTML report, by running methods or from saved scorecards."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.jobs.options import PROTOCOL_FLAGS, add_flags, given_flags, make_options
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.runner import Runner
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.store import load_scorecards


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="scorecards; they give all but the feature plots")
    add("--output", type=Path, default=Path("report"), metavar="DIR", help="by default `report`")
    add("--faces", action="store_true", help="add CLIP's patch heat maps, which show real images")
    add_flags(add, "method", "param", *PROTOCOL_FLAGS, "split", "device", "seed", "seeds", "audits")


def run(arguments: argparse.Namespace) -> int:
    flags = given_flags(arguments)
    if arguments.paths and (flags or arguments.faces):
        raise BenchError("give saved scorecards, or the options of a run, not both")
    if not (find_spec("matplotlib") and find_spec("sklearn")):
        raise BenchError("this needs matplotlib and scikit-learn: install the `report` extra")
    from unlearnbench.reporting.report import Report

    report, failed = Report(arguments.output), False
    if arguments.paths:
        cards = load_scorecards(*arguments.paths)
        for protocol in dict.fromkeys(card.suite.id for card in cards):
            report.add([JobResult.of(card) for card in cards if card.suite.id == protocol])
    else:
        runner = Runner(plan := Plan(make_options(flags)))
        for suite in plan.suites:
            jobs = [job for job in plan.jobs if job.suite == suite]
            outcomes = [runner.outcome(job, save=False) for job in jobs]
            failed |= any(outcome.error for outcome in outcomes)
            report.add(outcomes, runner, jobs, faces=arguments.faces)
        report.notes += [f"skipped: {how}" for how in plan.skipped.values()]
    print(*report.notes, report.write(), sep="\n")
    return int(failed or not report.sections)
