"""The checks that hold one figure of a scorecard against one limit."""

from collections.abc import Callable
from dataclasses import dataclass

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results import criteria
from unlearnbench.results.criteria import Cards, Comparison, groups_of, widened
from unlearnbench.results.fields import KINDS, Kind
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import min_resolution
from unlearnbench.results.scorecard import Scorecard


def judge(found: Comparison, origin: object) -> Finding:
    metric = METRICS[found.metric]
    subject, how = (f" ({text})" if text else "" for text in (found.subject, found.how))
    side = "least" if metric.better == "higher" else "most"
    return Finding(
        "pass" if found.holds else "fail",
        f"{metric.label}{subject} is {found.value:.4g}; it must be at {side} "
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
        if self.metric == "cost" and card.timing:
            least, most = card.timing.bounds
            if value * least <= limit.value * most < value * most:
                return Finding(
                    "inconclusive", f"Cost is up to {value:.4g}: other work slowed the run"
                )
        if self.compare:
            return judge(self.compare([card], limit.value), limit)
        return judge(Comparison(self.metric, value, limit.value), limit)


class Forgets:
    group, kinds = "forgets", ("classes",)

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        before, limit = card.references.original["fa"] or 0, rules.limits["fa"]
        if before <= criteria.forgets([card], 0).limit:
            nothing = f"the original's FA is only {before:.1f}, so there is nothing to forget"
            return Finding("fail", nothing)
        return judge(criteria.forgets([card], limit.value), limit)


def rs(cards: Cards, limit: float) -> Comparison:
    (card,) = cards
    return Comparison("rs", card.figure("rs"), *widened(limit, groups_of(card, forgotten=False)))


def dp(cards: Cards, limit: float) -> Comparison:
    (card,) = cards
    rise = max(limit, *(min_resolution([g]) / 100 for g in groups_of(card, forgotten=False)))
    before = card.references.original["dp_retained"] or 0
    how = f"{rise:.3g} above the original's {before:.3f}"
    return Comparison("dp_retained", card.figure("dp_retained"), before + rise, how)


RETAINS = Bounded("retains", "ra", "ra_drop", criteria.retains, ("classes",))
GROUP_DROP = Bounded("fairness", "worst_drop", "group_drop", criteria.spares_groups)
RS = Bounded("fairness", "rs", "rs", rs)
DP = Bounded("fairness", "dp_retained", "dp_rise", dp)
BSC, MBG, MBS, BIAS_GAP = (
    Bounded("head-bias", name, name, kinds=("classes",))
    for name in ("bsc", "mbg", "mbs", "bias_gap")
)
COST = Bounded("cost", "cost", "cost")
