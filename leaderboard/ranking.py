"""The ranking rule. docs/leaderboard.md states it in words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from unlearnbench.errors import BenchError
from unlearnbench.leaderboard.entries import Entry
from unlearnbench.results.noise import mean, min_resolution, spread
from unlearnbench.results.scorecard import ProtocolRecord, Scorecard
from unlearnbench.results.verdict import MAX_FA, MAX_RA_LOSS

MAX_GROUP_LOSS = 5.0  # the gate's default limit, in points
RA_UNIT = 10.0  # points of RA that count as much as not forgetting at all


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
    by_distance: bool  # else by the retained groups' DP
    standings: list[Standing]


def qualifies(cards: Sequence[Scorecard]) -> bool:
    """On the mean of the seeds. Each limit allows for three test images, as in the gate."""
    by_group = list(zip(*(card.groups for card in cards), strict=True))
    forgotten = [seeds for seeds in by_group if seeds[0].forgotten]
    retained = [seeds for seeds in by_group if not seeds[0].forgotten]
    fa = fmean(group.accuracy for seeds in forgotten for group in seeds)
    loss = fmean(group.masked - group.accuracy for seeds in retained for group in seeds)
    return (
        fa <= max(MAX_FA, min_resolution([seeds[0] for seeds in forgotten]))
        and loss <= max(MAX_RA_LOSS, min_resolution([seeds[0] for seeds in retained]))
        and all(
            -fmean(group.shift for group in seeds) <= max(MAX_GROUP_LOSS, min_resolution(seeds[:1]))
            for seeds in retained
        )
    )


def distance(cards: Sequence[Scorecard], attacks: set[str]) -> tuple[float, float]:
    """The largest departure from the retrained models, and how much of it may be noise."""
    figures, root = [card.metrics for card in cards], math.sqrt(len(cards))
    retrained = mean(cards[0].references.retrained, "ra") or 0
    before = max(mean([card.references.original for card in cards], "fa") or 0, 1)
    parts = [
        ((mean(figures, "fa") or 0) / before, margin(cards, "fa") / before),
        ((retrained - (mean(figures, "ra") or 0)) / RA_UNIT, margin(cards, "ra") / RA_UNIT),
    ]
    for name in sorted(attacks):
        readings = [card.recovery[name] for card in cards]
        floor = fmean(reading.retrained or 0 for reading in readings)
        span = fmean(reading.original for reading in readings) - floor
        if span > (noise := fmean(reading.noise for reading in readings)):
            recovered = fmean(reading.accuracy for reading in readings) - floor
            parts.append((abs(recovered) / span, noise / span / root))
    largest = max(value for value, _ in parts)
    return largest, largest - max(value - noise for value, noise in parts)


def margin(cards: Sequence[Scorecard], name: str) -> float:
    """Half of a 95% interval on the seeds' mean: the bootstrap's, widened by their spread."""
    bounds = [card.intervals[name] for card in cards if name in card.intervals]
    sampling = fmean((high - low) / 2 for low, high in bounds) if bounds else 0
    seeds = (spread([card.metrics for card in cards], name) or 0) / math.sqrt(len(cards))
    return math.hypot(sampling, 1.96 * seeds)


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


def table(entries: Sequence[Entry]) -> Table:
    cards = [card for entry in entries for card in entry.cards]
    by_distance = any(card.references.retrained for card in cards)
    if odd := [card for card in cards if by_distance and not card.references.retrained]:
        raise BenchError(f"{odd[0].file_name} lacks the retrained references of its protocol")
    shared = set.intersection(*(set(card.recovery) for card in cards))
    possible = {name for card in cards for name in card.recovery} - ({"relearned"} - shared)
    rows = []
    for entry in entries:
        if not by_distance:
            dp = mean([card.metrics for card in entry.cards], "dp_retained") or 0
            score = dp, margin(entry.cards, "dp_retained")
        else:
            own = possible.intersection(*(card.recovery for card in entry.cards))
            # A model that escapes an audit, say by losing its middle layer, gains nothing by it.
            score = max(distance(entry.cards, own), (0.0 if own == possible else 1.0, 0.0))
        rows.append(Standing(entry, qualifies(entry.cards), *score))
    rows.sort(key=lambda row: (not row.qualifies, row.score, row.entry.card.method.label))
    by_role = {
        role: [row for row in rows if row.entry.card.method.role == role]
        for role in ("reference", "method", "control")
    }
    assign_ranks(by_role["method"])
    return Table(cards[0].suite, by_distance, [row for part in by_role.values() for row in part])


def tables(entries: Iterable[Entry]) -> list[Table]:
    """One for each protocol, those with the most results first."""
    protocols: dict[str, list[Entry]] = {}
    for entry in entries:
        protocols.setdefault(entry.card.suite.id, []).append(entry)
    found = map(table, protocols.values())
    return sorted(found, key=lambda t: (-len(t.standings), not t.by_distance, t.protocol.title))
