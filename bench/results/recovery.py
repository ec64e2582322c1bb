"""Read the attacks on forgotten classes against the references."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from unlearnbench.results.criteria import forgets, retains
from unlearnbench.results.findings import Recovery, Verdict
from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import min_resolution, prediction_margin
from unlearnbench.results.scorecard import Group, References, Scorecard

# Without a retrained model only these can be read. The others learn enough to recognise a class
# from general features, also in a model that never saw it.
FEW_PARAMETERS = ("recalibrated", "one_shot", "five_shot")


HIDDEN_SHARE = 0.9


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


def class_verdict(card: Scorecard) -> tuple[Verdict, str]:
    """Return the verdict on forgetting classes, as a value and in words."""
    findings, most = {r.finding for r in card.recovery.values()}, most_recovered(card.recovery)
    if not forgets([card]).holds:
        return Verdict(kind="not-forgotten", amount=most), "not forgotten"
    if most is None:
        return Verdict(kind="cannot-tell"), "suppressed; audits inconclusive"
    if "recoverable" in findings:
        return Verdict(kind="hidden", amount=most), f"hidden: {min(most, 1):.0%} recoverable"
    if not retains([card]).holds:
        loss = (card.references.masked["ra"] or 0) - card.figure("ra")
        return Verdict(kind="damaged", amount=loss), f"damaged: RA {loss:.0f} points down"
    if "reduced" in findings:
        return Verdict(kind="suppressed", amount=most), f"suppressed: {most:.0%} recoverable"
    if "marked" in findings:
        return Verdict(kind="marked", amount=most), "marked, not forgotten"
    return Verdict(kind="matches", amount=most), "matches retraining"


def read_recovery(card: Scorecard) -> Scorecard:
    """Return the scorecard with the attacks' readings and the verdict that follow from it."""
    readings = read_attacks(card.metrics, card.references, card.groups)
    most = most_recovered(readings)
    missing = {name: reason for name, reason in card.missing.items() if name != "recovery"}
    if most is None:
        missing["recovery"] = "no attack tells the original from a retrained model"
    metrics = card.metrics | {"recovery": most}
    card = card.model_copy(update={"recovery": readings, "metrics": metrics, "missing": missing})
    conclusion, words = class_verdict(card)
    return card.model_copy(update={"conclusion": conclusion, "verdict": words})
