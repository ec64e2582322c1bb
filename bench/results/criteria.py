"""What "forgets and retains" means. The gate, the verdict, the board and the tuner all ask here.

Each function takes the scorecards of one method's seeds, and judges their mean.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from unlearnbench.results.allowance import COARSEST, ROUNDING, Allowance
from unlearnbench.results.group_noise import chance_drops
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import mean, min_resolution
from unlearnbench.results.scorecard import Group, Scorecard
from unlearnbench.system.files import read_toml

DEFAULTS = Path(__file__).with_name("thresholds.toml")
MAX_FA, MAX_RA_DROP, MAX_GROUP_DROP = (
    float(read_toml(DEFAULTS)[key]["limit"]) for key in ("fa", "ra_drop", "group_drop")
)

Cards = Sequence[Scorecard]


class Comparison(NamedTuple):
    """One metric against its limit. It holds, or fails, or has a `doubt` and does neither."""

    metric: str
    value: float
    limit: float
    how: str = ""  # how the limit follows from the one that was set
    subject: str = ""  # the group that it is about
    doubt: str = ""  # why it cannot be decided, and what would decide it
    exceeds: bool = False  # whether it is red even if in doubt; see `Allowance.exceeds`

    @property
    def margin(self) -> float:
        """How far the value lies on the good side of the limit, in the metric's unit."""
        at_least = METRICS[self.metric].better == "higher"
        return self.value - self.limit if at_least else self.limit - self.value

    @property
    def holds(self) -> bool:
        return self.margin >= -ROUNDING and not self.doubt

    @property
    def fails(self) -> bool:
        return self.margin < -ROUNDING and not self.doubt


def groups_of(card: Scorecard, *, forgotten: bool) -> list[Group]:
    return [group for group in card.groups if group.forgotten == forgotten]


def allowance(limit: float, groups: Sequence[Group], chance: float = 0) -> Allowance:
    """Return the allowance for a limit, in points, on the mean accuracy of these groups."""
    images = min(group.count for group in groups)
    return Allowance(limit, images, min_resolution(groups), chance, COARSEST)


def at_most(metric: str, value: float, allowed: Allowance, subject: str = "") -> Comparison:
    unsure = allowed.doubt(value), allowed.exceeds(value)
    return Comparison(metric, value, allowed.passes, allowed.how, subject, *unsure)


def forgets(cards: Cards, limit: float = MAX_FA) -> Comparison:
    """Compare FA with its limit. That shows nothing if the original's FA was as low."""
    groups = groups_of(cards[0], forgotten=True)
    found = at_most("fa", fmean(card.figure("fa") for card in cards), allowance(limit, groups))
    before = mean([card.references.original for card in cards], "fa") or 0
    if found.holds and before <= max(min(min_resolution(groups), COARSEST), MAX_FA) + ROUNDING:
        nothing = f"the original's FA is only {before:.1f}, so there is nothing to forget"
        return found._replace(doubt=nothing)
    return found


def mark_for_ra(card: Scorecard) -> tuple[float, str]:
    """Return the RA that a method should keep, and whose it is."""
    retrained, masked = mean(card.references.retrained, "ra"), card.references.masked["ra"] or 0
    if card.suite.kind != "classes":
        if retrained is None:
            return card.references.original["ra"] or 0, "the original's"
        return retrained, "the retrained models'"
    # The forgotten images may have helped the other groups, and exact retraining must pass. Only a
    # suite's own references count here, since a user's may just be trained badly.
    if card.suite.recipe and retrained is not None and retrained + MAX_RA_DROP / 2 < masked:
        return retrained + MAX_RA_DROP / 2, f"the retrained models' RA plus {MAX_RA_DROP / 2:g},"
    return masked, "the masked original's"


def retains(cards: Cards, limit: float = MAX_RA_DROP) -> Comparison:
    allowed = allowance(limit, groups_of(cards[0], forgotten=False))
    mark, whose = fmean(mark_for_ra(card)[0] for card in cards), mark_for_ra(cards[0])[1]
    ra, how = fmean(card.figure("ra") for card in cards), f"{allowed.passes:.3g} below {whose}"
    doubt = allowed.doubt(mark - ra)
    return Comparison("ra", ra, mark - allowed.passes, f"{how} {mark:.2f}", doubt=doubt)


def spares_groups(cards: Cards, limit: float = MAX_GROUP_DROP) -> Comparison:
    """Each group has its own allowance. Return the worst, where failing is worse than doubt."""
    retained = [groups_of(card, forgotten=False) for card in cards]
    drops = -np.mean([[group.shift for group in groups] for groups in retained], 0)
    chances = np.mean([chance_drops(card) for card in cards], 0)
    found = (
        at_most("worst_drop", max(0.0, drop), allowance(limit, [group], chance), group.name)
        for group, drop, chance in zip(retained[0], drops.tolist(), chances.tolist(), strict=True)
    )
    return min(found, key=lambda one: (not one.fails, not one.exceeds, one.holds, one.margin))


def comparisons(cards: Cards) -> list[Comparison]:
    """Return the comparisons that apply to this kind of forget set, at the default limits."""
    of_classes = [forgets(cards)] if cards[0].suite.kind == "classes" else []
    return [*of_classes, retains(cards), spares_groups(cards)]


def disqualifies(found: Comparison) -> bool:
    """FA and RA must be shown to hold. A group in doubt counts only if it exceeds its limit."""
    return found.exceeds if found.metric == "worst_drop" else not found.holds


def forgets_and_retains(cards: Cards) -> bool:
    return not any(map(disqualifies, comparisons(cards)))
