"""Apply every check to a scorecard. This reads scorecards alone, and imports no torch."""

from collections.abc import Mapping, Sequence

from unlearnbench.gate.baselines import Baselines
from unlearnbench.gate.checks import QUALITY, Finding
from unlearnbench.gate.recovery import recovery
from unlearnbench.gate.regression import regression
from unlearnbench.gate.thresholds import Rules, Thresholds, groups
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.registry import find_suite
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Check, Scorecard
from unlearnbench.system.git import revision
from unlearnbench.system.imports import SUITES, registered
from unlearnbench.tasks.suite import Suite

CHECKS = {name: group for name, (group, _) in QUALITY.items()} | {
    "regression": "regression",
    "recovery": "recovery",
}


class Gate:
    def __init__(
        self, options: Options, suites: Mapping[str, Suite | None], methods: Sequence[str]
    ):
        self.suites = suites
        self.base = revision(options.base) if options.base else None
        trusted = self.base.copy if self.base else lambda path: path
        files = {name: suite.thresholds if suite else None for name, suite in suites.items()}
        self.thresholds = Thresholds(options.thresholds, files, methods, trusted)
        self.required = groups(options.require, "--require")
        self.accepting = options.save_baseline is not None
        self.baselines = Baselines(None if self.accepting else options.baseline, trusted)

    @classmethod
    def of_cards(cls, options: Options, cards: Sequence[Scorecard]) -> "Gate":
        """For saved scorecards, whose suites are installed, named in the options or unknown."""
        suites = {
            suite.name: suite for _, suite in (find_suite(s, options.base) for s in options.suite)
        }
        for name in {card.suite.name for card in cards} & set(registered(SUITES)) - set(suites):
            suites[name] = find_suite(name)[1]
        known = {card.suite.name: suites.get(card.suite.name) for card in cards}
        return cls(options, known, sorted({card.method.name for card in cards}))

    def rules(self, suite: str, method: str) -> Rules:
        rules = self.thresholds.rules(suite, method)
        rules.required |= self.required
        return rules

    def regression(self, card: Scorecard, rules: Rules) -> Finding:
        if self.accepting:
            return "not-applicable", "this run is saved as the baseline"
        found = self.baselines.match(card)
        return regression(card, found, rules) if isinstance(found, list) else found

    def checked(self, card: Scorecard) -> Scorecard:
        rules = self.rules(card.suite.name, card.method.name)
        if any(c.name == "recovery" and c.status in ("pass", "fail") for c in card.checks):
            rules.required.add("recovery")  # it was required of the run that is checked again
        findings = {name: check(card, rules) for name, (_, check) in QUALITY.items()}
        findings["regression"] = self.regression(card, rules)
        findings["recovery"] = (
            recovery(card)
            if "recovery" in rules.required
            else ("not-applicable", f"{card.verdict}; --require=recovery gates it")
        )
        checks = []
        for name, (status, message) in findings.items():
            if CHECKS[name] in rules.required and status not in ("pass", "fail"):
                status, message = "fail", f"{name} is required, but cannot be decided: {message}"
            checks.append(Check(group=CHECKS[name], name=name, status=status, message=message))
        return card.model_copy(update={"checks": checks})

    def require_applicable(self, outcome: JobResult, method: str) -> JobResult:
        """A method that does not apply is an error if a baseline or a required check needs it."""
        if outcome.reason is None:
            return outcome
        known = [] if self.accepting else self.baselines.of_method(outcome.suite, outcome.method)
        required = self.rules(outcome.suite, method).required
        if not required and all(old.suite.id != outcome.protocol for old in known):
            return outcome
        error = f"a baseline or a required check needs its score, but {outcome.reason}"
        return JobResult(suite=outcome.suite, method=outcome.method, error=error)
