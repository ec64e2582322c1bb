"""One method's seeds on one protocol, as the rows that the site and the report show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from unlearnbench.reporting.rows import AttackRow, GroupRow, LeakRow, MetricRow
from unlearnbench.reporting.wording import (
    LEAK_FINDINGS,
    OLD_AUDITS,
    STATUSES,
    VERDICTS,
    Term,
    listed,
)
from unlearnbench.results.attacks import FAMILIES, attack_of
from unlearnbench.results.leakage import rank_tests
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import ATTACKS
from unlearnbench.results.noise import mean, spread
from unlearnbench.results.placement import checkpoint_of
from unlearnbench.results.recovery import has_old_audits
from unlearnbench.results.scorecard import CheckResult, Scorecard
from unlearnbench.results.verdict import weakest


@dataclass(frozen=True)
class Run:
    """Figures are means over the seeds. Verdicts, checks and findings are the worst seed's."""

    cards: Sequence[Scorecard]
    retraining: "Run | None" = None  # the `retrain` reference, where the page also lists it

    @property
    def card(self) -> Scorecard:
        return self.cards[0]

    @property
    def label(self) -> str:
        """The method and its settings, and the file of a checkpoint."""
        file = checkpoint_of(self.card)
        return f"{self.card.method.label} ({file})" if file else self.card.method.label

    @property
    def passed(self) -> bool:
        return all(card.passed for card in self.cards)

    @property
    def worst(self) -> Scorecard:
        return weakest(self.cards)

    @property
    def verdict(self) -> Term:
        return VERDICTS[self.worst.conclusion.kind]

    @property
    def dissent(self) -> str:
        """Return how many seeds have the worst seed's kind of verdict, if not all do."""
        alike = sum(card.conclusion.kind == self.worst.conclusion.kind for card in self.cards)
        return f"{alike} of {len(self.cards)} seeds" if alike < len(self.cards) else ""

    @property
    def has_old_audits(self) -> bool:
        return any(map(has_old_audits, self.cards))

    @property
    def known(self) -> dict[str, Metric]:
        """The table of metrics. Forgotten images, unlike classes, should still be recognised."""
        known = self.card.known_metrics
        if self.card.suite.kind == "classes":
            return known
        return known | {"fa": replace(known["fa"], better=None)}

    def mean(self, name: str) -> float | None:
        return mean([card.metrics for card in self.cards], name)

    def metric(self, name: str) -> MetricRow:
        figures, references = [c.metrics for c in self.cards], [c.references for c in self.cards]
        # A page that lists retraining as a row must give the same figure for it here.
        retrained = self.retraining.mean(name) if self.retraining else None
        if retrained is None:
            retrained = mean([one for each in references for one in each.retrained], name)
        original = mean([each.original for each in references], name)
        metric = self.known[name]
        return MetricRow(metric, mean(figures, name), spread(figures, name), original, retrained)

    def metrics(self) -> list[MetricRow]:
        """Return every measured metric but the attacks, which have their own rows."""
        names = [name for name in self.known if name not in self.card.recovery]
        return [row for name in names if (row := self.metric(name)).value is not None]

    def checks(self) -> list[tuple[CheckResult, int]]:
        """Return each check's worst result, and the seed that gave it. Failures come first."""
        results = [(check, card.seed) for card in self.cards for check in card.checks]
        worst: dict[str, tuple[CheckResult, int]] = {}
        for check, seed in sorted(results, key=lambda r: (severity(r[0]), r[0].margin or 0)):
            worst.setdefault(check.name, (check, seed))
        in_order = [worst[name] for name in dict.fromkeys(check.name for check, _ in results)]
        return sorted(in_order, key=lambda result: severity(result[0]))

    def attack(self, key: str) -> AttackRow:
        return AttackRow.over_seeds(key, [c.recovery[key] for c in self.cards if key in c.recovery])

    def attacks(self) -> list[AttackRow]:
        return [self.attack(key) for key in ATTACKS if key in self.worst.recovery]

    def by_depth(self) -> dict[str, list[AttackRow]]:
        """Return each attack on inner layers that was run, from the input to the output."""
        keys = [key for key, reading in self.worst.recovery.items() if reading.layer]
        found = {a: [self.attack(key) for key in keys if attack_of(key) == a] for a in FAMILIES}
        return {attack: rows for attack, rows in found.items() if rows}

    def leak_tests(self) -> list[LeakRow]:
        """Return the tests of the worst seed, since each seed forgets other images."""
        card = self.worst
        original = card.references.original
        return [
            LeakRow(
                self.known[test.metric],
                test.auc,
                original.get(test.metric),
                test.centre,
                test.band,
                LEAK_FINDINGS[test.rejects],
            )
            for test in rank_tests(card)
        ]

    def groups(self) -> list[GroupRow]:
        return [
            GroupRow(
                seeds[0].name,
                seeds[0].forgotten,
                fmean(group.original for group in seeds),
                fmean(group.accuracy for group in seeds),
                fmean(group.shift for group in seeds),
            )
            for seeds in zip(*(card.groups for card in self.cards), strict=False)
        ]

    def flow(self) -> dict[str, float]:
        """Return the percentage of forgotten images that each class gets, the largest first."""
        counts = Counter[str]()
        for card in self.cards:
            for true, predicted, count in card.cells():
                counts[card.groups[predicted].name] += count * card.groups[true].forgotten
        total = counts.total()
        return {name: 100 * count / total for name, count in counts.most_common() if count}

    def untested(self) -> list[str]:
        """Return what these scorecards give no evidence on, each with its reason."""
        known, reasons = self.known, dict[str, dict[str, None]]()
        for card in self.cards:
            for name, reason in card.missing.items():
                reasons.setdefault(reason, {})[known[name].label if name in known else name] = None
        lines = [f"{listed(list(names), 40)}: {reason}" for reason, names in reasons.items()]
        lines += [
            f"The audit {name} failed: {error}"
            for card in self.cards
            for name, error in card.failed_audits.items()
        ]
        lines += [
            f"The check {check.name}: {check.message}"
            for check, _ in self.checks()
            if check.status == "not-applicable"
        ]
        return list(dict.fromkeys([OLD_AUDITS] * self.has_old_audits + lines))


def severity(check: CheckResult) -> int:
    return list(STATUSES).index(check.status)


def runs_of(seeds: Sequence[Sequence[Scorecard]]) -> list[Run]:
    """Return the runs of one protocol, each of which knows retraining's if that is among them."""
    plain = (Run(cards) for cards in seeds if cards[0].method.role == "reference")
    retraining = next((run for run in plain if run.label == "retrain"), None)
    return [Run(cards, retraining) for cards in seeds]
