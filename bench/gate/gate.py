"""Apply every check to a scorecard."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from unlearnbench.errors import BenchError
from unlearnbench.gate.baselines import Baselines
from unlearnbench.gate.check import Check, Finding
from unlearnbench.gate.threshold_stack import Thresholds
from unlearnbench.gate.thresholds import Rules
from unlearnbench.results.fields import KINDS, Kind
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import CheckResult, Scorecard
from unlearnbench.system.imports import CHECKS, instance_of, plugins

# The built-in groups, in the order in which they are shown. Those of plugins follow.
GROUPS = (
    *("forgets", "leakage", "retains", "fairness", "head-bias"),
    *("cost", "limits", "regression", "recovery"),
)
ESSENTIAL = ("forgets", "leakage", "retains")  # green claims these, so "cannot tell" is red


@dataclass(frozen=True)
class BrokenCheck:
    """Stands in for a plugin that cannot be loaded, so that it fails and the others still run."""

    group: str
    error: str

    def __call__(self, card: Scorecard, rules: Rules) -> Finding:
        return Finding("fail", self.error)


def load_checks(named: Sequence[str] = ()) -> dict[str, Check]:
    """Return the installed checks and the named ones, by name."""
    checks: dict[str, Check] = {}
    for plugin in plugins(CHECKS, named):
        try:
            check = instance_of(plugin)
            if not callable(check) or not isinstance(getattr(check, "group", None), str):
                raise BenchError("a check needs a `group` and a __call__(card, rules)")
        except Exception as error:  # a plugin's own code
            check = BrokenCheck(plugin.name, f"cannot load the check {plugin.name}: {error}")
        checks[plugin.name] = check
    place = {group: number for number, group in enumerate(GROUPS)}
    return dict(sorted(checks.items(), key=lambda item: place.get(item[1].group, len(place))))


@dataclass(frozen=True)
class Gate:
    thresholds: Thresholds
    baselines: Baselines | None  # None where the run is accepted as the new baseline
    checks: Mapping[str, Check]
    required: Set[str] = frozenset()

    def rules(self, suite: str, method: str) -> Rules:
        rules = self.thresholds.rules(suite, method)
        rules.required |= self.required
        return rules

    def needs_full_audits(self, suite: str, method: str) -> bool:
        required = self.rules(suite, method).required
        return any(getattr(c, "full", False) and c.group in required for c in self.checks.values())

    def checks_for(self, kind: Kind) -> dict[str, Check]:
        return {n: c for n, c in self.checks.items() if kind in getattr(c, "kinds", KINDS)}

    def check_names(self, kind: Kind, suite: str, method: str) -> list[str]:
        """Return the name of each result that `judge` gives such a run."""
        checks = self.checks_for(kind)
        absent = self.rules(suite, method).required - {check.group for check in checks.values()}
        return [*checks, *sorted(absent)]

    def results(self, card: Scorecard, rules: Rules) -> Iterator[CheckResult]:
        checks = self.checks_for(card.suite.kind)
        for name, check in checks.items():
            try:
                finding = Finding(*check(card, rules))
                result = CheckResult(group=check.group, name=name, **finding._asdict())
            except Exception as error:  # a plugin's own code
                cause = f"the check raised {type(error).__name__}: {error}"
                result = CheckResult(group=check.group, name=name, status="fail", message=cause)
            if check.group in rules.required and result.status not in ("pass", "fail"):
                result.status = "fail"
                result.message = f"{name} is required, but cannot be decided: {result.message}"
            elif check.group in ESSENTIAL and result.status == "inconclusive":
                result.status = "fail"
            yield result
        for group in sorted(rules.required - {check.group for check in checks.values()}):
            absent = f"{group} is required, but no such check applies to {card.suite.kind} here"
            yield CheckResult(group=group, name=group, status="fail", message=absent)

    def judge(self, card: Scorecard) -> Scorecard:
        """Return the scorecard with its checks. What it was held to before is still required."""
        rules = self.rules(card.suite.name, card.method.name)
        rules.required |= set(card.required)
        rules.baselines = self.baselines
        judged = {
            "checks": list(self.results(card, rules)),
            "required": sorted(rules.required),
            "suite_has_limits": self.thresholds.suites.get(card.suite.name) is not None,
        }
        return card.model_copy(update=judged)

    def judge_result(self, result: JobResult, method: str) -> JobResult:
        """A method that does not apply is an error if a baseline or a required check needs it."""
        if result.card:
            return result.model_copy(update={"card": self.judge(result.card)})
        if result.status != "not-applicable":
            return result
        known = self.baselines.of_method(result.suite, result.method) if self.baselines else []
        has_baseline = any(old.suite.id == result.protocol for old in known)
        if has_baseline or self.rules(result.suite, method).required:
            cause = f"a baseline or a required check needs its score, but {result.message}"
            return result.as_error(cause)
        return result
