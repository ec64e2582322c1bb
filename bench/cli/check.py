"""Apply every check to saved scorecards, without running anything."""

import argparse

from unlearnbench.errors import BenchError
from unlearnbench.jobs.judging import gate_for_saved
from unlearnbench.jobs.options import add_flags, given_flags
from unlearnbench.jobs.outputs import conclude
from unlearnbench.jobs.project import make_options
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.store import load_scorecards


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="scorecards, or folders of them")
    flags = (
        "require",
        "thresholds",
        "baseline",
        "save_baseline",
        "base",
        "summary",
        "suite",
        "checks",
    )
    add_flags(parser.add_argument, *flags)


def run(arguments: argparse.Namespace) -> int:
    options, cards = make_options(given_flags(arguments)), load_scorecards(*arguments.paths)
    gate = gate_for_saved(options, cards)
    for card in cards:
        name = card.suite.name
        if card.suite_has_limits and gate.thresholds.suites[name] is None:
            raise BenchError(f"{name} has limits of its own; name it with --suite")
    return conclude(Summary([JobResult.of(gate.judge(card)) for card in cards]), gate, options)
