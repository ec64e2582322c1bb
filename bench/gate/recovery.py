"""The recovery check: an attacker gets back no more than from a retrained model."""

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.findings import Recovery
from unlearnbench.results.metrics import ATTACKS, METRICS
from unlearnbench.results.recovery import FEW_PARAMETERS, HIDDEN_SHARE
from unlearnbench.results.scorecard import Scorecard

CANNOT_TELL = (
    "With no retrained model, this cannot tell whether what remains is more than a model that "
    "never saw these classes would give"
)


def describe(name: str, attack: Recovery) -> str:
    found = f"{METRICS[name].label} recovers {attack.accuracy:.1f}% (original {attack.original:.1f}"
    if attack.retrained is None:
        return f"{found}; the limit is {HIDDEN_SHARE:.0%} of that)"
    limit = attack.retrained + attack.noise
    return (
        f"{found}; the limit is {limit:.1f}, the retrained {attack.retrained:.1f} plus its noise)"
    )


def recovery(card: Scorecard) -> Finding:
    attacks, has_reference = card.recovery, bool(card.references.retrained)
    if beyond := [describe(n, a) for n, a in attacks.items() if a.finding == "recoverable"]:
        return Finding("fail", "; ".join(beyond))
    for name in ATTACKS if has_reference else FEW_PARAMETERS:
        possible = name == "relearned" or card.references.original.get(name) is not None
        if possible and name not in attacks:
            why = card.missing.get(name)
            return Finding("inconclusive", f"{METRICS[name].label} was not run: {why}")
    decided = [describe(name, a) for name, a in attacks.items() if a.finding != "inconclusive"]
    if not decided:
        return Finding(
            "inconclusive", "no attack tells the original from a model that has forgotten"
        )
    return Finding("pass", "; ".join(decided) + ("" if has_reference else f". {CANNOT_TELL}"))


class RecoveryCheck:
    group, kinds, full = "recovery", ("classes",), True

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        if self.group not in rules.required:
            return Finding("not-applicable", f"{card.verdict}; --require=recovery gates it")
        return recovery(card)
