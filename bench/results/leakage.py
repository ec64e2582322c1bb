"""Read the rank tests on forgotten images, and say what they show."""

import math
from collections.abc import Mapping
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from unlearnbench.results import criteria
from unlearnbench.results.findings import Verdict, VerdictKind
from unlearnbench.results.noise import mean, present, student
from unlearnbench.results.sample_metrics import RANK_TESTS
from unlearnbench.results.scorecard import NO_RETRAINING, Scorecard

ALPHA = 0.05  # the chance that exact retraining fails any of the tests
LEAST_REFERENCES = 3  # where they give the null
# To pass, a model must be shown to leak less than this share of what the original leaks.
MOST_UNSEEN = 0.5
MORE = "more forgotten images or more references would help"
TABLE = ("fa", "train_accuracy", "ra", "mia_efficacy")  # the figures that papers report


class RankTest(NamedTuple):
    """One AUC, and where it would lie after exact retraining."""

    metric: str
    auc: float
    centre: float
    error: float  # the standard error under exact retraining
    band: float  # how far from the centre exact retraining stays, allowing for all the tests
    slack: float  # what the true AUC may differ by, at 95% on one side

    @property
    def excess(self) -> float:
        return self.auc - self.centre

    @property
    def z(self) -> float:
        return self.excess / self.error

    @property
    def rejects(self) -> bool:
        return abs(self.excess) > self.band

    @property
    def most(self) -> float:
        """The upper bound on its distance from the centre."""
        return abs(self.excess) + self.slack


def rank_tests(card: Scorecard, of: Mapping[str, float | None] | None = None) -> list[RankTest]:
    """Return the tests of the scorecard's model, or of the reference whose metrics are `of`.

    With coins the null is exact. Without them, the forgotten images may differ from the others in
    ways of their own, so the references give the centre, and their spread widens the band.
    """
    figures = card.metrics if of is None else of
    names = [name for name in RANK_TESTS if figures.get(name) is not None]
    tails, tests = (ALPHA / 2 / max(len(names), 1), ALPHA), []
    for name in names:
        auc, centre = figures[name] or 0, 0.5
        error = figures[name.partition("_")[0] + "_error"] or 0.5
        widths = [-NormalDist().inv_cdf(tail) * error for tail in tails]
        if not card.suite.by_coin:
            if len(nulls := present(card.references.retrained, name)) < LEAST_REFERENCES:
                return []
            centre, spread = fmean(nulls), stdev(nulls) * math.sqrt(1 + 1 / len(nulls))
            widths = [
                max(w, student(len(nulls), t) * spread) for w, t in zip(widths, tails, strict=True)
            ]
            error = max(error, spread)
        tests.append(RankTest(name, auc, centre, error, *widths))
    return tests


def telling(card: Scorecard) -> list[tuple[RankTest, RankTest]]:
    """Return the model's and the original's result, for each test that catches the original."""
    pairs = zip(rank_tests(card), rank_tests(card, card.references.original), strict=False)
    return [(own, old) for own, old in pairs if old.rejects and "spread" not in old.metric]


def power_margin(card: Scorecard) -> float | None:
    """Return how far the bound is below its limit, on the test that catches the original best."""
    if not (pairs := telling(card)):
        return None
    own, old = max(pairs, key=lambda pair: abs(pair[1].z))
    return MOST_UNSEEN - own.most / abs(old.excess)


def sample_verdict(card: Scorecard) -> tuple[Verdict, str]:
    """Return the verdict on forgetting images or subjects, as a value and in words."""
    tests = rank_tests(card)
    if rejected := [test for test in tests if test.rejects]:
        # Which way the scores moved says more than that they are spread out.
        worst = max(rejected, key=lambda test: ("spread" not in test.metric, abs(test.z)))
        low = worst.excess < 0 and "spread" not in worst.metric
        kind: VerdictKind = "over-forgets" if low else "leaks"
        return Verdict(kind=kind, amount=worst.auc), f"{kind} (AUC {worst.auc:.2f})"
    if (retains := criteria.retains([card])).fails:
        loss = criteria.mark_for_ra(card)[0] - card.figure("ra")
        return Verdict(kind="damaged", amount=loss), f"damaged: RA {loss:.0f} points down"
    if retains.doubt:
        advice = retains.doubt
    elif not tests:
        advice = (
            f"it needs at least {LEAST_REFERENCES} retrained references; give the suite a `trainer`"
        )
    elif (room := power_margin(card)) is None:
        advice = f"even the original shows no leak; {MORE}"
        if any(test.rejects for test in rank_tests(card, card.references.original)):
            advice = f"the original leaks only by its spread, which gives no bound; {MORE}"
    elif room < 0:
        advice = f"half of the original's leak cannot be ruled out; {MORE}"
    else:
        bound = min(1, 0.5 + max(test.most for test in tests))
        words = f"no leak found (AUC at most {math.ceil(100 * bound) / 100:.2f})"
        return Verdict(kind="no-leak", bound=bound), words
    return Verdict(kind="cannot-tell", advice=advice), "cannot tell"


def scaled_leak(card: Scorecard) -> tuple[float, float] | None:
    """Return the strongest test as a share of the original's, and the noise of that share."""
    shares = [
        (abs(own.excess / old.excess), 2 * own.error / abs(old.excess))
        for own, old in telling(card)
    ]
    return max(shares, default=None)


def read_leakage(card: Scorecard) -> Scorecard:
    """Return the scorecard with the verdict, and the metrics that follow from the others."""
    pairs = [(card.metrics.get(n), mean(card.references.retrained, n)) for n in TABLE]
    gaps = [abs(own - other) for own, other in pairs if own is not None and other is not None]
    derived = {
        "leak": (scaled_leak(card) or [None])[0],
        "leak_z": max((test.z for test in rank_tests(card)), key=abs, default=None),
        "gap": fmean(gaps) if len(gaps) == len(TABLE) else None,
    }
    reason = "no test catches the original" if card.references.retrained else NO_RETRAINING
    missing = {name: why for name, why in card.missing.items() if name not in derived}
    missing |= {name: reason for name, value in derived.items() if value is None}
    card = card.model_copy(update={"metrics": card.metrics | derived, "missing": missing})
    conclusion, words = sample_verdict(card)
    return card.model_copy(update={"conclusion": conclusion, "verdict": words})
