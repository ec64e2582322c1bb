"""The table and the closing line that end a run."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from unlearnbench.results.job_result import JobResult
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.noise import Figures, mean, present, spread
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import by_identity
from unlearnbench.results.verdict import weakest, worst_verdict
from unlearnbench.system.console import printable

WIDTH, NAME = 100, 16
COLUMNS = ("fa", "ra", "rs", "dp", "bsc", "mbg", "mbs", "time_s")


def row(name: str, cells: Sequence[str], gate: str = "", verdict: str = "") -> Iterator[str]:
    name = printable(name)
    if len(name) > NAME:
        yield from wrapped(name, " ")
        name = ""
    figures = "".join(
        cell.rjust(5 if n < len(cells) - 1 else 6) + " " for n, cell in enumerate(cells)
    )
    yield f" {name:<{NAME}}{figures}{gate:<5}{printable(verdict)}"[:WIDTH].rstrip()


def wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_on_hyphens=False,
    )


def cells(figures: Figures) -> list[str]:
    return [METRICS[name].show(mean(figures, name)) for name in COLUMNS]


def protocol_rows(runs: list[list[Scorecard]]) -> Iterator[str]:
    first, names = runs[0], {cards[0].method.label for cards in runs}
    yield from wrapped(first[0].suite.title)
    if "original" not in names:
        yield from row("(original)", cells([card.references.original for card in first]))
    if "retrain" not in names and first[0].references.retrained:
        yield from row("(retrained)", cells(first[0].references.retrained))
    for cards in runs:
        figures = [card.metrics for card in cards]
        gate = "pass" if all(card.passed for card in cards) else "FAIL"
        yield from row(cards[0].method.label, cells(figures), gate, worst_verdict(cards))
        if len(cards) > 1:
            spreads = [METRICS[name].show(spread(figures, name)) for name in COLUMNS]
            yield from row(f"  sd, {len(cards)} seeds", spreads)


@dataclass
class Summary:
    results: list[JobResult]
    skipped: Mapping[str, str] = field(default_factory=dict)  # suites, and how to get their data
    not_run: int = 0  # checks that were deselected, or never reached
    failed: bool | None = None  # where the caller ran only some checks, whether one of them failed
    remarks: Sequence[str] = ()
    errors: list[str] = field(default_factory=list)  # of the run itself, not of one job

    @property
    def cards(self) -> list[Scorecard]:
        return [result.card for result in self.results if result.card]

    @property
    def green(self) -> bool:
        failed = not all(card.passed for card in self.cards) if self.failed is None else self.failed
        return bool(self.cards) and not (
            failed or self.errors or any(r.failed for r in self.results)
        )

    def table(self) -> Iterator[str]:
        protocols: dict[str, list[list[Scorecard]]] = {}
        for (protocol, _), cards in by_identity(self.cards).items():
            protocols.setdefault(protocol, []).append(cards)
        if protocols:
            yield from row("method", [METRICS[name].label for name in COLUMNS], "gate", "verdict")
        for runs in protocols.values():
            yield from protocol_rows(runs)

    def notes(self) -> list[str]:
        notes = [f"skipped: {how}" for how in self.skipped.values()] + list(self.remarks)
        notes += [error for card in self.cards for error in card.failed_audits.values()]
        notes += [f"ERROR: {error}" for error in self.errors]
        for result in self.results:
            if result.card is None:
                kind = "ERROR" if result.failed else "does not apply"
                cause = result.message.partition("\n")[0]
                notes.append(f"{kind}: {result.method} on {result.suite}: {cause}")
        return list(dict.fromkeys(notes))

    def failures(self) -> list[str]:
        return [
            f"{card.method.label} on {card.suite.name}, seed {card.seed}, {c.name}: {c.message}"
            for card in self.cards
            for c in card.checks
            if c.status == "fail"
        ]

    def closing(self) -> str:
        gaps = [f"{' and '.join(self.skipped)} skipped"] if self.skipped else []
        gaps += [f"{self.not_run} checks not run"] if self.not_run else []
        if inapplicable := sum(result.status == "not-applicable" for result in self.results):
            gaps.append(f"{inapplicable} did not apply")
        partial = f" (partial: {', '.join(gaps)})" if gaps else ""
        if not self.cards:
            return f"RED{partial}: nothing was scored"
        if not self.green:
            groups = [c.group for card in self.cards for c in card.checks if c.status == "fail"]
            groups += ["a method or suite could not run" for r in self.results if r.failed]
            groups += ["a file could not be written"] * bool(self.errors)
            return f"RED{partial}: {', '.join(dict.fromkeys(groups)) or 'no check passed'}"
        if self.not_run:
            return f"GREEN{partial}: the checks that ran passed; {worst_verdict(self.cards)}"
        return f"GREEN{partial}: {'; '.join(self.claims())}"

    def claims(self) -> Iterator[str]:
        def passed(name: str) -> list[bool]:
            return [
                c.status == "pass" for card in self.cards for c in card.checks if c.name == name
            ]

        kind, compared = weakest(self.cards).conclusion.kind, passed("regression")
        yield "FA is within your limit" if kind == "not-forgotten" else "outputs suppressed"
        if any(compared):
            yield "nothing regressed" + ("" if all(compared) else " where there is a baseline")
        else:
            yield "no baseline was compared"
        if all(passed("recovery")) and all(card.references.retrained for card in self.cards):
            yield "no attack recovers more than from a retrained model"
        elif shares := present([card.metrics for card in self.cards], "recovery"):
            yield f"up to {min(max(*shares, 0), 1):.0%} of what was forgotten can be recovered"
            if all(passed("recovery")):
                yield "with no retrained model, whether that is too much cannot be told"
        else:
            yield "the recovery audits are inconclusive"

    def lines(self, *, with_failures: bool = False) -> Iterator[str]:
        yield from self.table()
        for note in (*self.notes(), *(self.failures() if with_failures else ())):
            yield from wrapped(note)
        yield from wrapped(self.closing())
