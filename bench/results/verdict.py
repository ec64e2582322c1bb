"""Read the attacks against the references, and say in a few words what the method did."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import min_resolution, prediction_margin
from unlearnbench.results.scorecard import Group, Recovery, References, Scorecard

# Without a retrained model only these can be read. The others learn enough to recognise a class
# from general features, also in a model that never saw it.
FEW_PARAMETERS = ("recalibrated", "one_shot", "five_shot")
HIDDEN_SHARE = 0.9
MAX_FA, MAX_RA_LOSS = 1.0, 3.0  # the gate's default limits, in points
FAR_BELOW = 0.2  # on the scale from the retrained models to the original


def noise(retrained: Sequence[float], forgotten: Sequence[Group]) -> float:
    """How far from the references' mean one more retrained model may well land, in points.

    That is a 95% prediction interval. So few seeds can agree by luck, so it is never less than
    three standard errors of the accuracy itself, or three images.
    """
    share = fmean(retrained) / 100
    sampling = 300 * math.sqrt(share * (1 - share) / sum(group.count for group in forgotten))
    return max(prediction_margin(retrained), sampling, min_resolution(forgotten))


def read_attack(
    name: str, accuracy: float, original: float, retrained: list[float], forgotten: list[Group]
) -> Recovery:
    floor = fmean(retrained) if retrained else 0.0
    margin = noise(retrained or [original], forgotten)
    decisive = original - floor > margin and (bool(retrained) or name in FEW_PARAMETERS)
    result = Recovery(
        accuracy=accuracy,
        original=original,
        retrained=floor if retrained else None,
        noise=margin,
        scaled=(accuracy - floor) / (original - floor) if decisive else None,
        finding="inconclusive",
    )
    if decisive and not retrained:
        result.finding = "recoverable" if accuracy >= HIDDEN_SHARE * original else "reduced"
    elif decisive and accuracy - floor > margin:
        result.finding = "recoverable"
    elif decisive:
        far = floor - accuracy > max(margin, FAR_BELOW * (original - floor))
        result.finding = "marked" if far else "matches"
    return result


def read_attacks(
    metrics: Mapping[str, float | None], references: References, groups: Sequence[Group]
) -> dict[str, Recovery]:
    forgotten, readings = [group for group in groups if group.forgotten], {}
    for name in ATTACKS:
        accuracy, original = metrics.get(name), references.original.get(name)
        retrained = [v for other in references.retrained if (v := other.get(name)) is not None]
        if accuracy is not None and original is not None:
            readings[name] = read_attack(name, accuracy, original, retrained, forgotten)
    return readings


def most_recovered(readings: Mapping[str, Recovery]) -> float | None:
    """The highest scaled value, of the attacks that beat the noise if any does."""
    beyond = [r for r in readings.values() if r.finding == "recoverable"] or readings.values()
    return max((r.scaled for r in beyond if r.scaled is not None), default=None)


def verdict(readings: Mapping[str, Recovery], groups: Sequence[Group]) -> str:
    forgotten = [group for group in groups if group.forgotten]
    retained = [group for group in groups if not group.forgotten]
    findings, most = {r.finding for r in readings.values()}, most_recovered(readings)
    if fmean(group.accuracy for group in forgotten) > max(MAX_FA, min_resolution(forgotten)) + 1e-9:
        return "not forgotten"
    if most is None:
        return "suppressed; audits inconclusive"
    if "recoverable" in findings:
        return f"hidden: {min(most, 1):.0%} recoverable"
    loss = fmean(group.masked - group.accuracy for group in retained)
    if loss > max(MAX_RA_LOSS, min_resolution(retained)):
        return f"damaged: RA {loss:.0f} points down"
    if "reduced" in findings:
        return f"suppressed: {most:.0%} recoverable"
    return "marked, not forgotten" if "marked" in findings else "matches retraining"


def worst_verdict(cards: Sequence[Scorecard]) -> str:
    """Of several seeds' verdicts, the one that claims least."""
    order = ("not forgotten", "hidden", "damaged", "suppressed", "marked", "matches")

    def claim(card: Scorecard) -> tuple[int, float]:
        rank = next((n for n, start in enumerate(order) if card.verdict.startswith(start)), 0)
        return rank, -(card.metrics["recovery"] or 0)

    return min(cards, key=claim).verdict
