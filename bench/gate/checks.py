"""The checks that hold one figure of a scorecard against one limit."""

from collections.abc import Callable
from dataclasses import dataclass

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results import criteria
from unlearnbench.results.allowance import COARSEST, Allowance
from unlearnbench.results.criteria import Cards, Comparison, allowance, at_most, groups_of
from unlearnbench.results.fields import KINDS, Kind
from unlearnbench.results.group_noise import chance_drops
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import Scorecard


def judge(found: Comparison, origin: object) -> Finding:
    metric = METRICS[found.metric]
    subject, how = (f" ({text})" if text else "" for text in (found.subject, found.how))
    side = "least" if metric.better == "higher" else "most"
    doubt = f"cannot tell: {found.doubt}. " if found.doubt else ""
    return Finding(
        "fail" if found.fails or found.exceeds else "inconclusive" if doubt else "pass",
        f"{doubt}{metric.label}{subject} is {found.value:.4g}; it must be at {side} "
        f"{found.limit:.4g}{how}, {origin}",
        *(n if abs(n) < 1e100 else None for n in (found.value, found.limit, found.margin)),
    )


@dataclass(frozen=True)
class Bounded:
    """Holds `metric` against the limit that thresholds files give under `key`."""

    group: str
    metric: str
    key: str
    compare: Callable[[Cards, float], Comparison] | None = None  # by default the limit as it is
    kinds: tuple[Kind, ...] = KINDS

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        value, limit = card.metrics[self.metric], rules.limits.get(self.key)
        if value is None:
            return Finding("not-applicable", card.missing[self.metric])
        if limit is None:
            return Finding("not-applicable", f"no limit is set for {self.key}")
        if self.compare:
            return judge(self.compare([card], limit.value), limit)
        return judge(Comparison(self.metric, value, limit.value), limit)


class Forgets(Bounded):
    def __init__(self) -> None:
        super().__init__("forgets", "fa", "fa", criteria.forgets, ("classes",))


def rs(cards: Cards, limit: float) -> Comparison:
    (card,) = cards
    return at_most("rs", card.figure("rs"), allowance(limit, groups_of(card, forgotten=False)))


def dp(cards: Cards, limit: float) -> Comparison:
    """DP rests on the best and the worst group, so it has a single group's allowance."""
    (card,) = cards
    images = min(group.count for group in groups_of(card, forgotten=False))
    chance = float(chance_drops(card).max()) / 100
    allowed = Allowance(limit, images, 3 / images, chance, COARSEST / 100)
    now, before = card.figure("dp_retained"), card.references.original["dp_retained"] or 0
    how = f"{allowed.passes:.3g} above the original's {before:.3f}"
    rise = at_most("dp_retained", now - before, allowed)
    return rise._replace(value=now, limit=before + rise.limit, how=how)


def cost(cards: Cards, limit: float) -> Comparison:
    (card,) = cards
    value, (least, most) = card.figure("cost"), card.timing.bounds if card.timing else (1, 1)
    undecided = value * least <= limit * most < value * most
    doubt = "other work slowed the run; time it on an idle machine" if undecided else ""
    return Comparison("cost", value, limit, doubt=doubt)


RETAINS = Bounded("retains", "ra", "ra_drop", criteria.retains)
GROUP_DROP = Bounded("fairness", "worst_drop", "group_drop", criteria.spares_groups)
RS = Bounded("fairness", "rs", "rs", rs)
DP = Bounded("fairness", "dp_retained", "dp_rise", dp)
BSC, MBG, MBS, BIAS_GAP = (
    Bounded("head-bias", name, name, kinds=("classes",))
    for name in ("bsc", "mbg", "mbs", "bias_gap")
)
COST = Bounded("cost", "cost", "cost", cost)
