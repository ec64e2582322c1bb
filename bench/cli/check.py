"""Apply every check to saved scorecards, without running anything."""

import argparse

from unlearnbench.errors import BenchError
from unlearnbench.gate.gate import Gate
from unlearnbench.gate.thresholds import OF_SUITE
from unlearnbench.jobs.options import add_flags, given_flags, make_options
from unlearnbench.jobs.outputs import conclude
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.store import load_scorecards


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="scorecards, or folders of them")
    flags = ("require", "thresholds", "baseline", "save_baseline", "base", "summary", "suite")
    add_flags(parser.add_argument, *flags)


def run(arguments: argparse.Namespace) -> int:
    options, cards = make_options(given_flags(arguments)), load_scorecards(*arguments.paths)
    gate = Gate.of_cards(options, cards)
    for card in cards:
        name = card.suite.name
        if gate.suites[name] is None and any(OF_SUITE in check.message for check in card.checks):
            raise BenchError(f"{name} has limits of its own; name it with --suite")
    return conclude(Summary([JobResult.of(gate.checked(card)) for card in cards]), gate, options)
