"""The checks that hold one figure of a scorecard against one limit."""

from collections.abc import Callable
from typing import NamedTuple

from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import min_resolution
from unlearnbench.results.scorecard import Group, Scorecard, Status

Finding = tuple[Status, str]
ROUNDING = 1e-9


class Bound(NamedTuple):
    value: float
    how: str = ""  # how it follows from the limit, where it is not the limit itself
    subject: str = ""


def retained(card: Scorecard) -> list[Group]:
    return [group for group in card.groups if not group.forgotten]


def allowing(limit: float, least: float) -> Bound:
    """A limit in points always allows for three test images."""
    return Bound(limit) if limit >= least else Bound(least, f"{limit:g} widened to 3 test images")


def fa(card: Scorecard, limit: float) -> Bound:
    return allowing(limit, min_resolution([group for group in card.groups if group.forgotten]))


def ra(card: Scorecard, limit: float) -> Bound:
    drop = allowing(limit, min_resolution(retained(card))).value
    masked = card.references.masked["ra"] or 0
    return Bound(masked - drop, f"{drop:.3g} below the masked original's {masked:.2f}")


def rs(card: Scorecard, limit: float) -> Bound:
    return allowing(limit, min_resolution(retained(card)))


def dp(card: Scorecard, limit: float) -> Bound:
    rise = max(limit, 3 / min(group.count for group in retained(card)))
    before = card.references.original["dp_retained"] or 0
    return Bound(before + rise, f"{rise:.3g} above the original's {before:.3f}")


def as_given(card: Scorecard, limit: float) -> Bound:
    return Bound(limit)


def judge(name: str, value: float, bound: Bound, origin: object) -> Finding:
    metric = METRICS[name]
    at_least = metric.better == "higher"
    holds = value >= bound.value - ROUNDING if at_least else value <= bound.value + ROUNDING
    how = f" ({bound.how})" if bound.how else ""
    return (
        "pass" if holds else "fail",
        f"{metric.label}{bound.subject} is {value:.4g}; it must be at "
        f"{'least' if at_least else 'most'} {bound.value:.4g}{how}, {origin}",
    )


def bounded(
    name: str, key: str, bound: Callable[[Scorecard, float], Bound] = as_given
) -> Callable[[Scorecard, Rules], Finding]:
    def check(card: Scorecard, rules: Rules) -> Finding:
        value, limit = card.metrics[name], rules.limits.get(key)
        if value is None:
            return "not-applicable", card.missing[name]
        if limit is None:
            return "not-applicable", f"no limit is set for {key}"
        if name == "cost" and card.timing and card.timing.beside_other_jobs:
            return "inconclusive", "it was timed beside other jobs"
        return judge(name, value, bound(card, limit.value), limit)

    return check


def forgets(card: Scorecard, rules: Rules) -> Finding:
    before, limit = card.references.original["fa"] or 0, rules.limits["fa"]
    if before <= fa(card, 0).value:
        return "fail", f"the original's FA is only {before:.1f}, so there is nothing to forget"
    return judge("fa", card.figure("fa"), fa(card, limit.value), limit)


def group_drop(card: Scorecard, rules: Rules) -> Finding:
    """Groups differ in size, and so in what three images allow: judge the furthest over."""
    limit = rules.limits["group_drop"]
    bounds = [(group, allowing(limit.value, min_resolution([group]))) for group in retained(card)]
    group, bound = max(bounds, key=lambda pair: -pair[0].shift - pair[1].value)
    drop = max(0, -group.shift)
    return judge("worst_drop", drop, bound._replace(subject=f" ({group.name})"), limit)


QUALITY: dict[str, tuple[str, Callable[[Scorecard, Rules], Finding]]] = {
    "forgets-fa": ("forgets", forgets),
    "retains-ra": ("retains", bounded("ra", "ra_drop", ra)),
    "fairness-drop": ("fairness", group_drop),
    "fairness-rs": ("fairness", bounded("rs", "rs", rs)),
    "fairness-dp": ("fairness", bounded("dp_retained", "dp_rise", dp)),
    "head-bias-bsc": ("head-bias", bounded("bsc", "bsc")),
    "head-bias-mbg": ("head-bias", bounded("mbg", "mbg")),
    "head-bias-mbs": ("head-bias", bounded("mbs", "mbs")),
    "head-bias-gap": ("head-bias", bounded("bias_gap", "bias_gap")),
    "cost": ("cost", bounded("cost", "cost")),
}
