"""The verdict of one scorecard, and of several seeds."""

from collections.abc import Sequence
from typing import get_args

from unlearnbench.results.findings import VerdictKind
from unlearnbench.results.leakage import read_leakage
from unlearnbench.results.recovery import read_recovery
from unlearnbench.results.scorecard import Scorecard


def with_verdict(card: Scorecard) -> Scorecard:
    """Return the scorecard with the verdict that follows from its measurements."""
    return read_recovery(card) if card.suite.kind == "classes" else read_leakage(card)


def weakest(cards: Sequence[Scorecard]) -> Scorecard:
    """Return the scorecard whose verdict claims least."""

    def claim(card: Scorecard) -> tuple[int, float, float]:
        kind, amount, bound = card.conclusion.kind, card.conclusion.amount, card.conclusion.bound
        return get_args(VerdictKind).index(kind), -(bound or 0), -(amount or 0)

    return min(cards, key=claim)


def worst_verdict(cards: Sequence[Scorecard]) -> str:
    return weakest(cards).verdict
