"""The leakage check: the forgotten images are told from unseen ones no better than by chance."""

import math

from unlearnbench.gate.check import Finding
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.fields import SAMPLES
from unlearnbench.results.leakage import RankTest, power_margin, rank_tests
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import NO_RETRAINING, Scorecard


def describe(test: RankTest) -> str:
    low, high = test.centre - test.band, test.centre + test.band
    return (
        f"{METRICS[test.metric].label} is {test.auc:.3f} (z = {test.z:.1f}), and exact retraining "
        f"gives {low:.3f} to {high:.3f}"
    )


class LeakageCheck:
    group, kinds = "leakage", SAMPLES

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        if not (tests := rank_tests(card)):
            return Finding(
                "inconclusive", f"cannot tell: {card.conclusion.advice or NO_RETRAINING}"
            )
        worst = min(tests, key=lambda test: test.band - abs(test.excess))
        limit = worst.centre + math.copysign(worst.band, worst.excess)
        figures = worst.auc, limit, worst.band - abs(worst.excess)
        if rejected := [describe(test) for test in tests if test.rejects]:
            return Finding("fail", "; ".join(rejected), *figures)
        if (room := power_margin(card)) is None or room < 0:
            why = card.conclusion.advice or "the tests could have missed a leak"
            return Finding("inconclusive", f"cannot tell: {why}", *figures[:2], min(room or 0, 0))
        return Finding("pass", f"no test finds a leak; at worst, {describe(worst)}", *figures)
