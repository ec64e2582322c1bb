"""Distance: how far a method's model is from the retrained ones, for forgetting classes."""

import math
from collections.abc import Sequence
from statistics import fmean

from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import margin, mean
from unlearnbench.results.scorecard import Scorecard

RA_UNIT = 10.0  # points of RA that count as much as not forgetting at all


def distance(cards: Sequence[Scorecard]) -> tuple[float, float]:
    """Return the largest departure from the retrained models, and how much of it may be noise.

    Only the built-in attacks count, and only this entry is read, so no other entry can move it.
    """
    figures, root = [card.metrics for card in cards], math.sqrt(len(cards))
    retrained = mean(cards[0].references.retrained, "ra") or 0
    before = max(mean([card.references.original for card in cards], "fa") or 0, 1)
    parts = [
        ((mean(figures, "fa") or 0) / before, margin(cards, "fa") / before),
        ((retrained - (mean(figures, "ra") or 0)) / RA_UNIT, margin(cards, "ra") / RA_UNIT),
    ]
    for name in ATTACKS:
        if not all(name in card.recovery for card in cards):
            # A model that escapes an audit, say by losing its middle layer, gains nothing by it.
            if cards[0].references.original.get(name) is not None:
                parts.append((1.0, 0.0))
            continue
        readings = [card.recovery[name] for card in cards]
        floor = fmean(reading.retrained or 0 for reading in readings)
        span = fmean(reading.original for reading in readings) - floor
        if span > (noise := fmean(reading.noise for reading in readings)):
            recovered = fmean(reading.accuracy for reading in readings) - floor
            parts.append((abs(recovered) / span, noise / span / root))
    largest = max(value for value, _ in parts)
    return largest, largest - max(value - noise for value, noise in parts)
