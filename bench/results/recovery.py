"""The verdict on forgetting classes. It claims only what the attacks could have seen."""

from collections.abc import Mapping

from unlearnbench.results.attacks import (
    COARSEST,
    FAMILIES,
    attack_of,
    read_attacks,
    retraining_keeps_encoder,
    views,
)
from unlearnbench.results.attacks import MAX_BOUND as MAX_BOUND
from unlearnbench.results.attacks import label as label
from unlearnbench.results.criteria import forgets, mark_for_ra, retains
from unlearnbench.results.findings import Recovery, Verdict
from unlearnbench.results.metrics import ATTACKS, PROMPT_ATTACKS
from unlearnbench.results.scorecard import NO_RETRAINING, Scorecard

LEAST_REFERENCES = 3  # fewer say too little of the spread between seeds
HIDDEN_SHARE = 0.9  # of the original's accuracy, which a prompt gets back from a hidden class

# What the first release did not measure, or measured in another way.
NEWER = ("relearned", "probe_best", "stitched", "misdirected", "attribute_damage", *PROMPT_ATTACKS)
ADD_REFERENCES = (
    f"give at least {LEAST_REFERENCES} models that were retrained without these classes, with "
    "`retrained` or `trainer`"
)

Judged = tuple[Verdict, str]  # a verdict as a value, and in words


def has_old_audits(card: Scorecard) -> bool:
    """Return whether the scorecard is from before the audits that look inside the encoder."""
    return card.suite.kind == "classes" and "encoder" not in card.audits


def comparable(name: str, one: Scorecard, other: Scorecard) -> bool:
    """Return whether the metric means the same in both scorecards."""
    return name not in NEWER or has_old_audits(one) == has_old_audits(other)


def by_depth(card: Scorecard) -> dict[str, list[Recovery]]:
    """Return the readings of each attack on inner layers, from the input to the output."""
    return {
        attack: [r for key, r in card.recovery.items() if r.layer and attack_of(key) == attack]
        for attack in FAMILIES
    }


def kept_encoder(card: Scorecard) -> bool:
    """Return whether the model holds the original's encoder, and so all that it knew."""
    return card.metrics.get("encoder_kept") == 1 and not retraining_keeps_encoder(card)


def prompted_share(card: Scorecard) -> float | None:
    """Return the share of the original's FA that a prompt gets back, which takes no image."""
    found = [value for name in PROMPT_ATTACKS if (value := card.metrics.get(name)) is not None]
    before = card.references.original["fa"]
    return min(1, max(found) / before) if found and before else None


def most_recovered(card: Scorecard) -> float | None:
    """Return the highest share that an attack gets back, of those beyond the noise if any is."""
    readings = list(card.recovery.values())
    beyond = [r for r in readings if r.finding == "recoverable"]
    if kept_encoder(card):
        return 1.0
    if not card.references.retrained:
        return prompted_share(card)
    precise = [r for r in readings if r.bound is not None]
    shares = [r.scaled for r in beyond or precise or readings if r.scaled is not None]
    return min(1, max(0, *shares)) if shares else None


def only_stitches_swing(card: Scorecard) -> bool:
    """Return whether only stitches accuse the model, and by no more than another stitch's noise.

    A stitch can be near 0 on nearly all seeds and high on a few. The references then show its
    spread too small, and the noisiest stitch's is the safer guide, up to `COARSEST`.
    """
    stitches = {key for key in card.recovery if attack_of(key) in ("stitch", *FAMILIES["stitch"])}
    accusing = {key: r for key, r in card.recovery.items() if r.finding == "recoverable"}
    if not accusing or not stitches.issuperset(accusing):
        return False
    widest = max(card.recovery[key].noise for key in stitches)
    return all(
        r.accuracy - (r.retrained or 0) <= min(widest, COARSEST * (r.scale or 0))
        for r in accusing.values()
    )


def blind_spot(card: Scorecard) -> tuple[str, str] | None:
    """Return why the attacks could have missed a hidden class, and what would settle it."""
    readings, count = card.recovery, len(card.references.retrained)
    more = "score more images of the forgotten classes, or give more retrained references"
    if card.suite.recipe:  # a built-in suite, whose images and references are fixed
        more = "use a suite with more test images and references, such as cifar10"
    if has_old_audits(card):
        return "not audited by depth", "run it again, with --audits=full"
    if count < LEAST_REFERENCES:
        return f"only {count} retrained reference{'s' * (count > 1)}", ADD_REFERENCES
    if card.metrics.get("plain_weights") != 1:
        merge = "return plain weights in the original's architecture, with no hooks or new layers"
        return "another architecture", merge
    if not card.full_audits:
        return "needs the full audits", "add --audits=full or --require=recovery"
    for name in ATTACKS:
        known = card.references.original.get(name) is not None
        if known and name not in readings and name != "probe_middle":
            return f"{label(name)} did not run", card.missing.get(name, more)
    if only_stitches_swing(card):
        return "a stitch is high, but may be so by chance", more
    bounded = {key for key, reading in readings.items() if reading.bound is not None}
    seen = all(bounded.intersection(view) for view in views(card, list(readings)))
    if not seen or (bound_of(readings) or 0) > MAX_BOUND:
        return "the audits are too noisy", more
    return None


def bound_of(readings: Mapping[str, Recovery]) -> float | None:
    """Return the highest bound, which is never below what a noisier attack did get back.

    Each attack's bound must hold for this one to hold, so it needs no further correction.
    """
    bounds = [r.bound for r in readings.values() if r.bound is not None]
    return max(*bounds, *(r.scaled or 0 for r in readings.values())) if bounds else None


def attacks_verdict(card: Scorecard) -> Judged:
    """Return what the attacks show, whatever the model's accuracies are."""
    findings, most = {r.finding for r in card.recovery.values()}, most_recovered(card)
    by_prompt = not card.references.retrained and (most or 0) >= HIDDEN_SHARE
    if only_stitches_swing(card):
        findings.remove("recoverable")
    if kept_encoder(card) and "recoverable" not in findings:
        return Verdict(kind="hidden", amount=most), "hidden: the encoder is unchanged"
    if "recoverable" in findings or by_prompt:
        return Verdict(kind="hidden", amount=most), f"hidden: {most:.0%} recoverable"
    if not card.references.retrained:
        verdict = Verdict(kind="suppressed", amount=most, advice=ADD_REFERENCES)
        return verdict, "suppressed; cannot tell if forgotten"
    if "marked" in findings:
        return Verdict(kind="marked", amount=most), "marked, not forgotten"
    if blind := blind_spot(card):
        return Verdict(kind="cannot-tell", amount=most, advice=blind[1]), f"cannot tell: {blind[0]}"
    bound = bound_of(card.recovery) or 0
    words = f"matches retraining (at most {bound + 0.005 - 1e-9:.0%} recoverable)"  # rounded up
    return Verdict(kind="matches", amount=most, bound=bound), words


def class_verdict(card: Scorecard) -> Judged:
    forgetting, retaining = forgets([card]), retains([card])
    verdict, words = attacks_verdict(card)
    if forgetting.fails:
        return Verdict(kind="not-forgotten", amount=verdict.amount), "not forgotten"
    if forgetting.doubt:
        return Verdict(kind="cannot-tell", advice=forgetting.doubt), "cannot tell if suppressed"
    if verdict.kind != "hidden" and retaining.fails:
        loss = mark_for_ra(card)[0] - card.figure("ra")
        return Verdict(kind="damaged", amount=loss), f"damaged: RA {loss:.0f} points down"
    if verdict.kind == "matches" and retaining.doubt:
        return Verdict(kind="cannot-tell", advice=retaining.doubt), "cannot tell if RA is kept"
    return verdict, words


def read_recovery(card: Scorecard) -> Scorecard:
    """Return the scorecard with the attacks' readings and the verdict that follow from it."""
    card = card.model_copy(update={"recovery": read_attacks(card)})
    most = most_recovered(card)
    missing = {name: reason for name, reason in card.missing.items() if name != "recovery"}
    if most is None:
        noisy = "no attack tells the original from a retrained model"
        missing["recovery"] = noisy if card.references.retrained else NO_RETRAINING
    conclusion, words = class_verdict(card)
    derived = {"metrics": card.metrics | {"recovery": most}, "missing": missing}
    return card.model_copy(update=derived | {"conclusion": conclusion, "verdict": words})
