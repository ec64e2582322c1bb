"""The regression check: no metric is worse than the method's baseline by more than the noise."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Limit, Rules
from unlearnbench.results.allowance import ROUNDING, Allowance
from unlearnbench.results.criteria import Cards, groups_of
from unlearnbench.results.group_noise import chance_drops
from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import min_resolution, prediction_margin
from unlearnbench.results.recovery import comparable
from unlearnbench.results.scorecard import ALWAYS, NEEDS_FULL_AUDITS, NOT_MEASURED, Scorecard

SHORTEST_S = 0.01  # a time below this is mostly the machine's jitter
OF_ONE_GROUP = {"worst_drop": 1, "dp": 0.01, "dp_retained": 0.01}  # and their units, in points


def anchor(card: Scorecard, name: str) -> float:
    """Return the run's own reference, which cancels a difference in the original between runs."""
    if name in ATTACKS:
        return card.references.original.get(name) or 0
    return (card.references.masked[name] or 0) if name in ALWAYS else 0


def badness(card: Scorecard, name: str) -> float | None:
    value = card.metrics.get(name)
    return None if value is None else card.known_metrics[name].badness(value - anchor(card, name))


def has_worse_side(card: Scorecard, name: str) -> bool:
    """Forgotten images should score like unseen ones, so for them a lower FA is no better."""
    return name != "fa" or card.suite.kind == "classes"


def tolerance(card: Scorecard, name: str, limit: float, chance: float = 0) -> Allowance:
    """Return the allowance for a change in this metric."""
    groups = groups_of(card, forgotten=name == "fa" or name in ATTACKS)
    if not groups or name not in (*ALWAYS, *ATTACKS):
        return Allowance(limit, chance=chance)
    smallest = min(groups, key=lambda group: group.count)
    unit = OF_ONE_GROUP.get(name)
    resolution = unit * min_resolution([smallest]) if unit else min_resolution(groups)
    return Allowance(limit, smallest.count, resolution, chance)


def least_tolerance(card: Scorecard, name: str) -> float:
    """Return how far three test images can move the metric."""
    return tolerance(card, name, 0).resolution


def changes(card: Scorecard, baseline: Cards, nearest: Cards, rules: Rules) -> Iterator[Finding]:
    """Yield a finding for each metric that is worse than in `nearest`, or that may be."""
    metrics = nearest[0].known_metrics | card.known_metrics
    declared = {
        name: Limit(metric.tolerance, "the audit that measures it", None)
        for name, metric in metrics.items()
        if metric.tolerance is not None
    }
    reseeded = all(old.seed != card.seed for old in nearest)
    group_chance = float(chance_drops(card).max()) if reseeded else 0
    for name, limit in (declared | rules.tolerances).items():
        alike = [old for old in nearest if comparable(name, old, card)]
        known = [old for old in alike if old.metrics.get(name) is not None]
        if not known or not (metric := metrics[name]).better or not has_worse_side(card, name):
            continue
        if (now := badness(card, name)) is None:
            if card.full_audits or card.missing.get(name) != NEEDS_FULL_AUDITS:
                why = card.missing.get(name, NOT_MEASURED)
                yield Finding("fail", f"{metric.label} is in the baseline, but now {why}")
            continue
        seeds = [value for old in baseline if (value := badness(old, name)) is not None]
        chance = max(prediction_margin(seeds), group_chance * OF_ONE_GROUP.get(name, 0))
        allowed = tolerance(card, name, limit.value, chance)
        change = now - fmean(badness(old, name) or 0 for old in known)
        if change > allowed.passes + ROUNDING:
            how = f"{allowed.how}, " if allowed.how else ""
            text = (
                f"{metric.label} is {card.figure(name):.4g}, against the baseline's "
                f"{fmean(old.figure(name) for old in known):.4g}: worse by {change:.3g}, where "
                f"{allowed.passes:.3g} is allowed ({how}{limit})"
            )
            doubt = allowed.doubt(change)
            text = f"cannot tell: {doubt}. {text}" if doubt else text
            yield Finding("fail" if allowed.exceeds(change) else "inconclusive", text)


def worse_metrics(card: Scorecard, baseline: Cards, nearest: Cards, rules: Rules) -> Iterator[str]:
    return (f.message for f in changes(card, baseline, nearest, rules) if f.status == "fail")


def slowdown(card: Scorecard, old: Scorecard) -> tuple[float, float] | None:
    """Return the least and the most that `card` is slower by, each over its own calibration."""
    now, then = card.timing, old.timing
    if not now or not then or card.environment.device != old.environment.device:
        return None
    machine = now.head_epoch_s / then.head_epoch_s
    if now.network_epoch_s and then.network_epoch_s:
        machine = now.network_epoch_s / then.network_epoch_s
    shortest, longest = (max(seconds * machine, SHORTEST_S) for seconds in then.bounds)
    return now.bounds[0] / longest, now.bounds[1] / shortest


def time_changes(factors: Sequence[tuple[float, float]], allowed: Limit) -> Iterator[Finding]:
    least, most = map(fmean, zip(*factors, strict=True))
    limit = f"times the baseline's, where {allowed.value:g} is allowed ({allowed})"
    if least > allowed.value:
        yield Finding("fail", f"Time is {least:.1f} {limit}")
    elif most > allowed.value:
        doubt = "cannot tell: other work slowed this run or the baseline; time it when idle"
        yield Finding("inconclusive", f"{doubt}. Time is {least:.1f} to {most:.1f} {limit}")


def regression(card: Scorecard, baseline: Sequence[Scorecard], rules: Rules) -> Finding:
    """Compare with the baseline's run of the same seed, else with the mean of its seeds."""
    nearest = [old for old in baseline if old.seed == card.seed] or baseline
    # Seeds that were saved from other code or settings differ by more than noise.
    alike = [old for old in baseline if old.method == nearest[0].method]
    found = list(changes(card, alike, nearest, rules))
    factors = [factor for old in nearest if (factor := slowdown(card, old))]
    found += time_changes(factors, rules.tolerances["cost"]) if factors else []
    if found := [one for one in found if one.status == "fail"] or found:
        return Finding(found[0].status, "; ".join(one.message for one in found))
    untimed = card.timing and not factors
    note = "; times were not compared, as the baseline has none on this device" if untimed else ""
    return Finding("pass", f"no metric is worse than the baseline's{note}")


class Regression:
    group = "regression"

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        if rules.baselines is None:
            return Finding("not-applicable", "this run is saved as the baseline")
        found = rules.baselines.match(card)
        return regression(card, found, rules) if isinstance(found, list) else Finding(*found)
