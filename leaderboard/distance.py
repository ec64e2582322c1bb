"""Distance: how far a method's model is from the retrained ones, for forgetting classes.

Only the built-in attacks count, and only the entry itself is read, so no other entry can move it.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from unlearnbench.results.findings import Recovery
from unlearnbench.results.noise import margin, mean
from unlearnbench.results.recovery import MAX_BOUND, attacks_verdict, has_old_audits, kept_encoder
from unlearnbench.results.scorecard import Scorecard

RA_UNIT = 10.0  # points of RA that count as much as not forgetting at all


def share(reading: Recovery) -> tuple[float, float]:
    """Return what an attack shows to be recoverable, and its noise."""
    if not reading.scale or (reading.bound is None and reading.finding != "recoverable"):
        return 0, 0
    return reading.scaled or 0, reading.noise / reading.scale


def least_distance(card: Scorecard) -> tuple[float, float]:
    """Return what one seed's verdict implies, and its noise. Escaping the audits gains nothing."""
    if has_old_audits(card):
        return 1, 0
    verdict = attacks_verdict(card)[0]
    examined = card.metrics["plain_weights"] and card.full_audits
    floors = [(MAX_BOUND if verdict.kind == "marked" or not examined else 0, 0.0)]
    if verdict.kind == "hidden":
        found = [share(r) for r in card.recovery.values() if r.finding == "recoverable"]
        floors.append(
            (verdict.amount or 0, 0 if kept_encoder(card) else max(found, default=(0, 0))[1])
        )
    return max(floors)


def parts(cards: Sequence[Scorecard]) -> dict[str, tuple[float, float]]:
    """Return each departure from retraining with its noise: FA, RA, each attack and the verdict."""
    figures, root = [card.metrics for card in cards], math.sqrt(len(cards))
    retrained = fmean(mean(card.references.retrained, "ra") or 0 for card in cards)
    before = max(mean([card.references.original for card in cards], "fa") or 0, 1)
    found = {
        "fa": ((mean(figures, "fa") or 0) / before, margin(cards, "fa") / before),
        "ra": ((retrained - (mean(figures, "ra") or 0)) / RA_UNIT, margin(cards, "ra") / RA_UNIT),
    }
    for key in cards[0].recovery:
        shares, noises = zip(
            *(share(c.recovery[key]) for c in cards if key in c.recovery), strict=True
        )
        # Landing below the references is no sign of hiding, unless the verdict is "marked".
        found[key] = min(1, max(0, fmean(shares))), fmean(noises) / root
    least, noise = max(map(least_distance, cards))
    found["recovery"] = least, noise / root
    return found


def distance(cards: Sequence[Scorecard]) -> tuple[float, float]:
    """Return the largest departure from the retrained models, and how much of it may be noise."""
    found = parts(cards).values()
    largest = max(value for value, _ in found)
    return largest, largest - max(value - noise for value, noise in found)
