"""The check of the limits that a thresholds file puts on any metric, in its `[metric]` table."""

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.allowance import ROUNDING
from unlearnbench.results.scorecard import NOT_MEASURED, Scorecard, Status


class MetricLimits:
    group = "limits"

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        """A metric that has a limit and no value fails, since nothing shows that it holds."""
        findings = []
        for (name, side), limit in rules.bounds.items():
            label = card.known_metrics[name].label if name in card.known_metrics else name
            if (value := card.metrics.get(name)) is None:
                why = card.missing.get(name) or "; ".join(card.failed_audits.values())
                text = f"{label} has a limit, {limit}, but no value: {why or NOT_MEASURED}"
                findings.append(Finding("fail", text))
                continue
            margin = value - limit.value if side == "min" else limit.value - value
            need = f"at {'least' if side == 'min' else 'most'} {limit.value:.4g}"
            status: Status = "pass" if margin >= -ROUNDING else "fail"
            text = f"{label} is {value:.4g}; it must be {need}, {limit}"
            findings.append(Finding(status, text, value, limit.value, margin))
        if not findings:
            return Finding("not-applicable", "no [metric] table sets a limit")
        shown = [finding for finding in findings if finding.status == "fail"] or findings
        if len(shown) == 1:
            return shown[0]
        least = min((f.margin for f in shown if f.margin is not None), default=None)
        return Finding(shown[0].status, "; ".join(f.message for f in shown), margin=least)
