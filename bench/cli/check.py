"""Apply every check to saved scorecards, without running anything."""

import argparse

from unlearnbench.cards import load_scorecards
from unlearnbench.checks.gate import Gate
from unlearnbench.checks.thresholds import OF_SUITE
from unlearnbench.errors import BenchError
from unlearnbench.finish import conclude
from unlearnbench.options import add_flags, given_flags, make_options
from unlearnbench.outcome import Outcome
from unlearnbench.summary import Summary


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
    return conclude(Summary([Outcome.of(gate.checked(card)) for card in cards]), gate, options)
