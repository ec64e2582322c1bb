"""What "forgets and retains" means. The gate, the verdict, the board and the tuner all ask here.

Each function takes the scorecards of one method's seeds, and judges their mean.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import mean, min_resolution
from unlearnbench.results.scorecard import Group, Scorecard
from unlearnbench.system.files import read_toml

DEFAULTS = Path(__file__).with_name("thresholds.toml")
MAX_FA, MAX_RA_DROP, MAX_GROUP_DROP = (
    float(read_toml(DEFAULTS)[key]["limit"]) for key in ("fa", "ra_drop", "group_drop")
)
ROUNDING = 1e-9

Cards = Sequence[Scorecard]


class Comparison(NamedTuple):
    """One metric against its limit."""

    metric: str
    value: float
    limit: float
    how: str = ""  # how the limit follows from the one that was set
    subject: str = ""  # the group that it is about

    @property
    def margin(self) -> float:
        """How far the value lies on the good side of the limit, in the metric's unit."""
        at_least = METRICS[self.metric].better == "higher"
        return self.value - self.limit if at_least else self.limit - self.value

    @property
    def holds(self) -> bool:
        return self.margin >= -ROUNDING


def groups_of(card: Scorecard, *, forgotten: bool) -> list[Group]:
    return [group for group in card.groups if group.forgotten == forgotten]


def widened(limit: float, groups: Sequence[Group]) -> tuple[float, str]:
    """Return a limit in points that allows for a few test images, and how it was changed."""
    least = min_resolution(groups)
    return (limit, "") if limit >= least else (least, f"{limit:g} widened to 3 test images")


def forgets(cards: Cards, limit: float = MAX_FA) -> Comparison:
    fa = fmean(card.figure("fa") for card in cards)
    return Comparison("fa", fa, *widened(limit, groups_of(cards[0], forgotten=True)))


def retains(cards: Cards, limit: float = MAX_RA_DROP) -> Comparison:
    drop, _ = widened(limit, groups_of(cards[0], forgotten=False))
    masked = mean([card.references.masked for card in cards], "ra") or 0
    how = f"{drop:.3g} below the masked original's {masked:.2f}"
    return Comparison("ra", fmean(card.figure("ra") for card in cards), masked - drop, how)


def spares_groups(cards: Cards, limit: float = MAX_GROUP_DROP) -> Comparison:
    """Groups differ in size, and so in their allowance. Return the one with the least margin."""
    comparisons = (
        Comparison(
            "worst_drop",
            max(0, -fmean(group.shift for group in seeds)),
            *widened(limit, seeds[:1]),
            seeds[0].name,
        )
        for seeds in zip(*(groups_of(card, forgotten=False) for card in cards), strict=True)
    )
    return min(comparisons, key=lambda comparison: comparison.margin)


def forgets_and_retains(cards: Cards) -> bool:
    """Return whether the seeds' mean is within the default limits."""
    return all(rule(cards).holds for rule in (forgets, retains, spares_groups))
