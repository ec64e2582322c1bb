"""The recovery check: the attacks get back no more than from a retrained model, and could tell."""

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.attacks import label, marked_below
from unlearnbench.results.findings import Recovery
from unlearnbench.results.recovery import (
    MAX_BOUND,
    attacks_verdict,
    bound_of,
    kept_encoder,
    read_recovery,
)
from unlearnbench.results.scorecard import Scorecard, Status

SHOWN = 3  # attacks that a failure names


def describe(key: str, attack: Recovery) -> str:
    return (
        f"{label(key)} recovers {attack.accuracy:.1f}% (original {attack.original:.1f}, "
        f"retrained {attack.retrained:.1f} ± {attack.noise:.1f})"
    )


def margins(card: Scorecard) -> dict[str, float]:
    """Return how far each attack is from failing, as a share of its scale."""
    found = {}
    for key, attack in card.recovery.items():
        sides = []
        if attack.retrained and (least := marked_below(key, attack)) is not None:
            sides.append((attack.accuracy - least) / attack.retrained)
        if attack.scale and attack.original > (limit := (attack.retrained or 0) + attack.noise):
            sides.append((limit - attack.accuracy) / attack.scale)
        if sides:
            found[key] = min(sides)
    return found


def recovery(card: Scorecard) -> Finding:
    card = read_recovery(card)  # a stored verdict may follow older rules
    (verdict, words), slack = attacks_verdict(card), margins(card)
    distances = list(slack.values())
    if (bound := bound_of(card.recovery)) is not None:
        distances.append(MAX_BOUND - bound)
    if kept_encoder(card) and card.references.retrained:
        distances.append(-1.0)
    worst = sorted((key for key in slack if slack[key] < 0), key=slack.__getitem__)[:SHOWN]
    details = [describe(key, card.recovery[key]) for key in worst]
    if kept_encoder(card):
        details.append("the model holds the original's encoder, and so all that it knew")
    status: Status = "fail" if verdict.kind in ("hidden", "marked") else "inconclusive"
    if verdict.kind == "matches":
        status, cleared = "pass", sum(r.bound is not None for r in card.recovery.values())
        details = [f"{cleared} of the {len(card.recovery)} attacks are precise enough for a bound"]
    elif verdict.advice:
        details = [f"to settle it, {verdict.advice}"]
    message = "; ".join([words, *details])
    value, margin = verdict.amount, min(distances, default=None)
    limit = None if value is None or margin is None else max(0, value + margin)
    return Finding(status, message, value, limit, margin)


class RecoveryCheck:
    group, kinds, full = "recovery", ("classes",), True

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        if self.group not in rules.required:
            return Finding("not-applicable", f"{card.verdict}; --require=recovery gates it")
        return recovery(card)
