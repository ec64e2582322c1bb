"""Whether a run is green, and the lines that end it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from unlearnbench.reporting.result_table import table, wrapped
from unlearnbench.results.criteria import forgets
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.placement import checkpoint_of
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.verdict import worst_verdict


def statuses(cards: Sequence[Scorecard], name: str) -> set[str]:
    return {check.status for card in cards for check in card.checks if check.name == name}


def claim_on_regression(cards: Sequence[Scorecard]) -> str:
    found = statuses(cards, "regression")
    if "inconclusive" in found:
        return "whether anything regressed cannot be told"
    if "pass" not in found:
        return "no baseline was compared"
    return "nothing regressed" + ("" if found == {"pass"} else " where there is a baseline")


def claims(cards: Sequence[Scorecard]) -> Iterator[str]:
    """Yield what a green run of these scorecards has shown."""
    if of_classes := [card for card in cards if card.suite.kind == "classes"]:
        suppressed = all(forgets([card]).holds for card in of_classes)
        yield "outputs suppressed" if suppressed else "FA is within your limit"
    yield claim_on_regression(cards)
    for kind in dict.fromkeys(card.suite.kind for card in cards):
        yield worst_verdict([card for card in cards if card.suite.kind == kind])


@dataclass
class Summary:
    results: list[JobResult]
    skipped: Mapping[str, str] = field(default_factory=dict)  # suites, and how to get their data
    not_run: int = 0  # checks that were deselected, or never reached
    failed: bool | None = None  # where the caller ran only some checks, whether one of them failed
    unchecked: bool = False  # whether it ran none
    remarks: Sequence[str] = ()
    errors: list[str] = field(default_factory=list)  # of the run itself, not of one job
    cause: str = "no check passed"  # why it is red, where nothing else says so

    @property
    def cards(self) -> list[Scorecard]:
        return [result.card for result in self.results if result.card]

    @property
    def red(self) -> bool:
        failed = not all(card.passed for card in self.cards) if self.failed is None else self.failed
        broken = bool(self.errors) or any(result.failed for result in self.results)
        return failed or broken or not (self.cards or self.unchecked)

    @property
    def green(self) -> bool:
        return not (self.red or self.unchecked)

    def table(self) -> Iterator[str]:
        return table(self.cards)

    def notes(self) -> list[str]:
        notes = [f"skipped: {how}" for how in self.skipped.values()] + list(self.remarks)
        notes += [error for card in self.cards for error in card.failed_audits.values()]
        notes += [f"ERROR: {error}" for error in self.errors]
        for result in self.results:
            if result.card is None:
                kind = "ERROR" if result.failed else "does not apply"
                cause = result.message.partition("\n")[0]
                notes.append(f"{kind}: {result.method} on {result.suite}: {cause}")
        return list(dict.fromkeys([*notes, *self.findings("inconclusive")]))

    def findings(self, status: str) -> list[str]:
        return [
            f"{card.method.label}{f' ({file})' if (file := checkpoint_of(card)) else ''} on "
            f"{card.suite.name}, seed {card.seed}, {check.name}: {check.message}"
            for card in self.cards
            for check in card.checks
            if check.status == status
        ]

    def failures(self) -> list[str]:
        return self.findings("fail")

    def gaps(self) -> list[str]:
        """Return what keeps the run from being whole."""
        checks = [check for card in self.cards for check in card.checks]
        undecided = dict.fromkeys(c.name for c in checks if c.status == "inconclusive")
        inapplicable = sum(result.status == "not-applicable" for result in self.results)
        found = {
            f"{' and '.join(self.skipped)} skipped": self.skipped,
            f"{self.not_run} checks not run": self.not_run,
            f"{inapplicable} did not apply": inapplicable,
            f"{' and '.join(undecided)} undecided": undecided,
        }
        return [text for text, is_so in found.items() if is_so]

    def closing(self) -> str:
        partial = f" (partial: {', '.join(gaps)})" if (gaps := self.gaps()) else ""
        if self.red and not self.cards:
            return f"RED{partial}: nothing was scored"
        if self.red:
            causes = [c.group for card in self.cards for c in card.checks if c.status == "fail"]
            causes += ["a method or suite could not run" for r in self.results if r.failed]
            causes += ["a file was not written"] * bool(self.errors)
            return f"RED{partial}: {', '.join(dict.fromkeys(causes)) or self.cause}"
        if self.unchecked:
            return "NOT GATED: no check was run"
        if self.not_run:
            return f"GREEN{partial}: the checks that ran passed; {worst_verdict(self.cards)}"
        return f"GREEN{partial}: {'; '.join(claims(self.cards))}"

    def lines(self, *, with_failures: bool = False) -> Iterator[str]:
        yield from self.table()
        for note in (*self.notes(), *(self.failures() if with_failures else ())):
            yield from wrapped(note)
        yield from wrapped(self.closing())
