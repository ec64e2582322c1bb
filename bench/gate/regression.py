"""The regression check: no metric is worse than the method's baseline by more than the noise."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Limit, Rules
from unlearnbench.results.criteria import ROUNDING, groups_of
from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import min_resolution, prediction_margin
from unlearnbench.results.scorecard import ALWAYS, NEEDS_FULL_AUDITS, NOT_MEASURED, Scorecard

SHORTEST_S = 0.01  # a time below this is mostly the machine's jitter


def anchor(card: Scorecard, name: str) -> float:
    """The run's own reference, so that another machine's slightly different original is fair."""
    if name in ATTACKS:
        return card.references.original.get(name) or 0
    return (card.references.masked[name] or 0) if name in ALWAYS else 0


def badness(card: Scorecard, name: str) -> float | None:
    value = card.metrics.get(name)
    return None if value is None else card.known_metrics[name].badness(value - anchor(card, name))


def least_tolerance(card: Scorecard, name: str) -> float:
    """What three test images can change."""
    groups = groups_of(card, forgotten=name == "fa" or name in ATTACKS)
    if not groups:
        return 0
    one_group = max(min_resolution([group]) for group in groups) / 100
    if name in ("dp", "dp_retained", "worst_drop"):
        return 100 * one_group if name == "worst_drop" else one_group
    return min_resolution(groups) if name in (*ALWAYS, *ATTACKS) else 0


def worse_metrics(
    card: Scorecard, baseline: Sequence[Scorecard], nearest: Sequence[Scorecard], rules: Rules
) -> Iterator[str]:
    metrics = nearest[0].known_metrics | card.known_metrics
    declared = {
        name: Limit(metric.tolerance, "the audit that measures it", None)
        for name, metric in card.definitions.items()
        if metric.tolerance is not None
    }
    for name, limit in (declared | rules.tolerances).items():
        known = [old for old in nearest if old.metrics.get(name) is not None]
        if not known or not (metric := metrics[name]).better:
            continue
        if (now := badness(card, name)) is None:
            if card.full_audits or card.missing.get(name) != NEEDS_FULL_AUDITS:
                why = card.missing.get(name, NOT_MEASURED)
                yield f"{metric.label} is in the baseline, but now {why}"
            continue
        seeds = [value for old in baseline if (value := badness(old, name)) is not None]
        spread = prediction_margin(seeds)
        tolerance = max(limit.value, least_tolerance(card, name), spread)
        change = now - fmean(badness(old, name) or 0 for old in known)
        if change > tolerance + ROUNDING:
            widened = "" if tolerance == limit.value else f"{limit.value:g} widened to the noise, "
            yield (
                f"{metric.label} is {card.figure(name):.4g}, against the baseline's "
                f"{fmean(old.figure(name) for old in known):.4g}: worse by {change:.3g}, where "
                f"{tolerance:.3g} is allowed ({widened}{limit})"
            )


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


def regression(card: Scorecard, baseline: Sequence[Scorecard], rules: Rules) -> Finding:
    """Compare with the baseline's run of the same seed, else with the mean of its seeds."""
    nearest = [old for old in baseline if old.seed == card.seed] or baseline
    # Seeds that were saved from other code or settings differ by more than noise.
    alike = [old for old in baseline if old.method == nearest[0].method]
    worse = list(worse_metrics(card, alike, nearest, rules))
    factors = [found for old in nearest if (found := slowdown(card, old))]
    least, most = map(fmean, zip(*factors, strict=True)) if factors else (0, math.inf)
    allowed = rules.tolerances["cost"]
    if least > allowed.value:
        worse.append(
            f"Time is {least:.1f} times the baseline's, where {allowed.value:g} is "
            f"allowed ({allowed})"
        )
    if worse:
        return Finding("fail", "; ".join(worse))
    why = "other work slowed one of the runs" if factors else "the baseline has none on this device"
    note = f"; times were not compared, as {why}" if card.timing and most > allowed.value else ""
    return Finding("pass", f"no metric is worse than the baseline's{note}")


class Regression:
    group = "regression"

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        if rules.baselines is None:
            return Finding("not-applicable", "this run is saved as the baseline")
        found = rules.baselines.match(card)
        return regression(card, found, rules) if isinstance(found, list) else Finding(*found)
