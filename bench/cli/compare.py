"""Show two scorecards or folders side by side, and which differences exceed the noise."""

import argparse
from collections.abc import Iterator

from unlearnbench.errors import BenchError
from unlearnbench.gate.compare import differences
from unlearnbench.jobs.judging import gate_for_saved
from unlearnbench.jobs.options import Options
from unlearnbench.reporting.escape import text_table
from unlearnbench.results.criteria import Cards
from unlearnbench.results.store import by_identity, load_scorecards
from unlearnbench.results.verdict import worst_verdict
from unlearnbench.system.console import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A")
    parser.add_argument("second", metavar="B")


def pairs(first: Cards, second: Cards) -> Iterator[tuple[Cards, Cards]]:
    """Pair runs within a protocol: by method, unless each side has only one."""
    for protocol in dict.fromkeys(card.suite.id for card in (*first, *second)):
        a, b = (by_identity(c for c in side if c.suite.id == protocol) for side in (first, second))
        if len(a) == len(b) == 1:
            yield a.popitem()[1], b.popitem()[1]
        for identity in a | b:
            yield a.get(identity, []), b.get(identity, [])


def run(arguments: argparse.Namespace) -> None:
    first, second = load_scorecards(arguments.first), load_scorecards(arguments.second)
    paired, gate = list(pairs(first, second)), gate_for_saved(Options(), [*first, *second])
    if not any(a and b for a, b in paired):
        raise BenchError(
            f"{arguments.first} and {arguments.second} have nothing to compare: results are "
            "paired within one protocol, by method unless each side holds just one"
        )
    for a, b in paired:
        card = (a or b)[0]
        if not (a and b):
            print(
                printable(f"only in {'A' if a else 'B'}: {card.method.label} on {card.suite.title}")
            )
            continue
        print(printable(card.suite.title))
        for side, cards in ("A", a), ("B", b):
            about = f"{cards[0].method.label}, {len(cards)} seed(s), {worst_verdict(cards)}"
            print(printable(f"{side}: {about}"))
        rows = differences(a, b, gate.rules(card.suite.name, card.method.name))
        header = ["metric", "A", "B", "B - A", "noise", "beyond the noise, B is"]
        print(text_table(header, (row.cells() for row in rows)), end="\n\n")
