"""Read each attack on the forgotten classes against the original and the retrained models."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, pvariance, variance

from unlearnbench.results.criteria import groups_of
from unlearnbench.results.findings import Recovery
from unlearnbench.results.metrics import ATTACKS, METRICS
from unlearnbench.results.noise import min_resolution, present
from unlearnbench.results.scorecard import Group, Scorecard
from unlearnbench.results.student import t_quantile

FALSE_ALARMS = 0.01  # the chance that any of the attacks accuses a retrained model
CONFIDENCE = 0.95  # of a bound
# A few seeds can agree or differ by luck, so their variance is pooled with the one to be expected.
EXPECTED_SPREAD, EXPECTED_DOF = 0.02, 4  # a share of the scale, and the seeds that it counts for
NEGLIGIBLE = 0.1  # a share of the scale; another honest recipe may differ by this much
COARSEST = 0.4  # an attack with more noise than this share of the scale gives no bound
MAX_BOUND = 0.5  # the widest bound with which a model still matches retraining
MARKED = 0.5  # a share of the retrained models' accuracy

# Each attack by depth, and the metrics that are the same attack on one layer.
FAMILIES = {"probe": ("probe", "probe_best"), "stitch": ("stitched",)}
# These learn a class from labelled images, so they find much of it in any model's features.
LEARNERS = ("probe", "probe_middle", "probe_best", "one_shot", "five_shot", "relearned")


def sampling_variance(accuracy: float, forgotten: Sequence[Group]) -> float:
    """Return the variance of an accuracy over draws of the test images, in points squared."""
    # Every class counts alike, so this many images would give the mean accuracy's variance.
    images = len(forgotten) ** 2 / sum(1 / group.count for group in forgotten)
    share = (min(max(accuracy / 100, 0), 1) * images + 1) / (images + 2)  # never 0 or 1
    return 100**2 * share * (1 - share) / images


def seed_variance(
    retrained: Sequence[float], scale: float, forgotten: Sequence[Group]
) -> tuple[float, int]:
    """Return the variance of an attack between retrained models, and its degrees of freedom."""
    expected = sampling_variance(fmean(retrained), forgotten) + (EXPECTED_SPREAD * scale) ** 2
    own_dof = len(retrained) - 1
    seen, dof = variance(retrained) if own_dof else 0, EXPECTED_DOF + own_dof
    return (EXPECTED_DOF * expected + own_dof * seen) / dof, dof


def skewed_limit(retrained: Sequence[float], deviations: float, dof: int) -> float:
    """Return the mean plus so many deviations on the arcsine scale, as an accuracy.

    Accuracies near 0 have a long upper tail, which that scale straightens.
    """
    angles = [math.asin(math.sqrt(min(max(value / 100, 0), 1))) for value in retrained]
    spread = math.sqrt(pvariance(angles) * len(angles) / dof)
    return 100 * math.sin(min(fmean(angles) + deviations * spread, math.pi / 2)) ** 2


def attack_of(key: str) -> str:
    """Return `probe` for `probe@layer2`."""
    return key.partition("@")[0]


def label(key: str) -> str:
    """Return the name under which an attack is shown."""
    attack, _, layer = key.partition("@")
    return f"{attack.capitalize()} after {layer}" if layer else METRICS[key].label


def marked_below(key: str, reading: Recovery) -> float | None:
    """Return the accuracy below which a model singles the classes out by knowing too little."""
    if reading.retrained is None or attack_of(key) not in LEARNERS:
        return None
    return min(MARKED * reading.retrained, reading.retrained - reading.noise)


def read_attack(
    key: str, raw: Recovery, scale: float, forgotten: Sequence[Group], tests: int, needed: bool
) -> Recovery:
    """`scale` is the points that count as all recovered, and `tests` the number of attacks.

    The attack gets a bound if it is precise, or if it is `needed` because no better one exists.
    """
    floor, count = fmean(raw.references), len(raw.references)
    spread, dof = seed_variance(raw.references, scale, forgotten)
    # One more retrained model lands within `band` of the mean, on all attacks at once.
    deviations = t_quantile(1 - FALSE_ALARMS / tests, dof) * math.sqrt(1 + 1 / count)
    band = max(
        deviations * math.sqrt(spread), skewed_limit(raw.references, deviations, dof) - floor
    )
    band, excess = max(band, min_resolution(forgotten), NEGLIGIBLE * scale), raw.accuracy - floor
    accuses = raw.original - floor > band
    bounded = band <= COARSEST * scale or (needed and band < scale)
    reading = raw.model_copy(update={"retrained": floor, "noise": band})
    if accuses or bounded:
        reading.scale, reading.scaled = scale, excess / scale
    if bounded:
        # The excess is uncertain by this model's test images, and by the references' mean.
        error = math.sqrt(sampling_variance(raw.accuracy, forgotten) + spread / count)
        reading.bound = (max(0, excess) + t_quantile(CONFIDENCE, dof) * error) / scale
    if accuses and excess > band:
        reading.finding = "recoverable"
    elif raw.accuracy < (marked_below(key, reading) or 0):
        reading.finding = "marked"
    elif accuses and reading.bound is not None and reading.bound <= MAX_BOUND:
        reading.finding = "matches"
    return reading


def views(card: Scorecard, keys: Sequence[str]) -> list[list[str]]:
    """Return groups of attacks, of which each must have one with a bound to clear a model."""
    if retraining_keeps_encoder(card):
        return [[key for key in keys if key == "recalibrated"]]
    inner = [key for key in keys if "@" in key]
    last = [key for key in keys if key not in (*inner, "recalibrated", "probe_middle")]
    return [last, inner] if inner else [last]


def retraining_keeps_encoder(card: Scorecard) -> bool:
    """Return whether the references share the original's encoder, as on a frozen backbone."""
    kept = present(card.references.retrained, "encoder_kept")
    return bool(kept) and all(kept)


def measured(card: Scorecard) -> dict[str, Recovery]:
    """Return each attack's accuracies on the model and on its references."""
    found, references = {}, card.references
    for name in ATTACKS:
        accuracy, original = card.metrics.get(name), references.original.get(name)
        # In another architecture, the layer that is marked as the middle may be any layer.
        elsewhere = name == "probe_middle" and card.metrics.get("plain_weights") == 0
        if accuracy is not None and original is not None and not elsewhere:
            found[name] = Recovery.unread(accuracy, original, present(references.retrained, name))
    layers = {key: r for key, r in card.recovery.items() if attack_of(key) in FAMILIES and r.layer}
    return found | {
        key: Recovery.unread(r.accuracy, r.original, r.references, key) for key, r in layers.items()
    }


def scale_of(key: str, spans: Mapping[str, float]) -> float:
    """All layers share one scale, so that a layer that knows little cannot give a large share."""
    if "@" not in key:
        return spans[key]
    attack = attack_of(key)
    return max(span for k, span in spans.items() if attack_of(k) in (attack, *FAMILIES[attack]))


def read_attacks(card: Scorecard) -> dict[str, Recovery]:
    """Return a reading of each attack. Without retrained models, every one is inconclusive."""
    raw, forgotten = measured(card), groups_of(card, forgotten=True)
    spans = {key: r.original - fmean(r.references) for key, r in raw.items() if r.references}
    scales = {key: max(0, scale_of(key, spans)) for key in spans}

    def read(key: str, needed: bool = False) -> Recovery:
        return read_attack(key, raw[key], scales[key], forgotten, len(spans), needed)

    readings = raw | {key: read(key) for key in spans}
    for view in filter(None, views(card, list(spans))):
        best = max(view, key=lambda key: scales[key] / readings[key].noise)
        readings[best] = read(best, needed=True)
    return readings
