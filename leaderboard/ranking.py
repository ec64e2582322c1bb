"""The ranking rule. docs/leaderboard.md states it in words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal

from unlearnbench.errors import BenchError
from unlearnbench.leaderboard.distance import distance
from unlearnbench.leaderboard.entries import Entry
from unlearnbench.results.criteria import forgets_and_retains
from unlearnbench.results.leakage import scaled_leak
from unlearnbench.results.noise import margin, mean, mean_margin
from unlearnbench.results.scorecard import ProtocolRecord, Scorecard

# What orders a table. With no retrained model nothing can rank forgetting, so a "fairness" table
# lists its methods by name and names no winner.
Rule = Literal["distance", "leakage", "fairness"]


@dataclass
class Standing:
    entry: Entry
    qualifies: bool  # it forgets and retains
    score: float  # lower is better
    noise: float
    rank: int | None = None  # references and controls have none
    tied: bool = False


@dataclass(frozen=True)
class Table:
    protocol: ProtocolRecord
    rule: Rule
    standings: list[Standing]


def assign_ranks(ordered: Sequence[Standing]) -> None:
    """A row shares the rank of its tie's first row, so that ties do not chain down the table."""
    leader = None
    for place, row in enumerate(ordered, 1):
        if (
            leader
            and leader.qualifies == row.qualifies
            and row.score - leader.score <= max(leader.noise, row.noise)
        ):
            row.rank, row.tied, leader.tied = leader.rank, True, True
        else:
            row.rank, leader = place, row


def rule_of(card: Scorecard) -> Rule:
    if card.suite.kind != "classes":
        return "leakage"
    return "distance" if card.references.retrained else "fairness"


def standing(entry: Entry, rule: Rule) -> Standing:
    cards = entry.cards
    if rule == "distance":
        return Standing(entry, forgets_and_retains(cards), *distance(cards))
    if rule == "leakage":
        # Where no test catches the original, nothing shows that a method leaks less than it does.
        shares, noises = zip(*(scaled_leak(card) or (1.0, 0.0) for card in cards), strict=True)
        noise = max(
            fmean(noises) / math.sqrt(len(cards)),
            mean_margin(stdev(shares) if shares[1:] else 0, len(cards)),
        )
        return Standing(entry, forgets_and_retains(cards), fmean(shares), noise)
    parity = mean([card.metrics for card in cards], "dp_retained") or 0
    return Standing(entry, forgets_and_retains(cards), parity, margin(cards, "dp_retained"))


def table(entries: Sequence[Entry]) -> Table:
    cards = [card for entry in entries for card in entry.cards]
    if len(rules := set(map(rule_of, cards))) > 1:
        odd = next(card for card in cards if not card.references.retrained)
        raise BenchError(f"{odd.file_name} lacks the retrained references of its protocol")
    rule = rules.pop()
    ranked = rule != "fairness"
    rows = [standing(entry, rule) for entry in entries]
    rows.sort(key=lambda row: (not row.qualifies, row.score * ranked, row.entry.card.method.label))
    by_role = {
        role: [row for row in rows if row.entry.card.method.role == role]
        for role in ("reference", "method", "control")
    }
    assign_ranks(by_role["method"] if ranked else [])
    return Table(cards[0].suite, rule, [row for part in by_role.values() for row in part])


def tables(entries: Iterable[Entry]) -> list[Table]:
    """Return one table for each protocol, those with the most results first."""
    protocols: dict[str, list[Entry]] = {}
    for entry in entries:
        protocols.setdefault(entry.card.suite.id, []).append(entry)
    found = map(table, protocols.values())
    return sorted(found, key=lambda t: (-len(t.standings), t.rule != "distance", t.protocol.title))
