"""Why an entry stands where it does, and what a table finds, in words."""

from statistics import median
from typing import NamedTuple

from unlearnbench.leaderboard.distance import parts
from unlearnbench.leaderboard.entries import BUILT_IN, Entry
from unlearnbench.leaderboard.ranking import Standing, Table
from unlearnbench.reporting.run import Run
from unlearnbench.reporting.wording import OLD_AUDITS, listed
from unlearnbench.results.attacks import label
from unlearnbench.results.criteria import Comparison, comparisons, disqualifies
from unlearnbench.results.findings import VerdictKind
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.scorecard import ProtocolRecord
from unlearnbench.results.verdict import weakest

OURS = "excise"


class Outcome(NamedTuple):
    """A heading under which a table's methods are gathered."""

    one: str  # the verb for one method
    many: str
    tone: str
    meaning: str
    kinds: tuple[VerdictKind, ...]


SHORT = Outcome(
    "falls short",
    "fall short",
    "bad",
    "The model does not forget, or it loses accuracy on what it should keep.",
    ("not-forgotten", "damaged"),
)
OUTCOMES = (
    Outcome(
        "passes every attack",
        "pass every attack",
        "good",
        "No attack gets more back than from a model that never saw the data.",
        ("matches", "no-leak"),
    ),
    Outcome(
        "only hides",
        "only hide",
        "warn",
        "The model stops naming the class, but an attacker gets much of it back.",
        ("hidden",),
    ),
    Outcome(
        "still leaks",
        "still leak",
        "warn",
        "An attacker can tell that the model was trained on the forgotten images.",
        ("leaks",),
    ),
    Outcome(
        "leaves a mark",
        "leave a mark",
        "warn",
        "The model does so badly on the removed data that it gives away what was removed.",
        ("marked", "over-forgets"),
    ),
    Outcome(
        "cannot be judged",
        "cannot be judged",
        "plain",
        "The audits have too little evidence to decide.",
        ("cannot-tell", "suppressed"),
    ),
    SHORT,
)


def is_ours(entry: Entry) -> bool:
    """Return whether this is the benchmark's own method, and not another's of the same name."""
    built_in = entry.submission is None or entry.submission.source == BUILT_IN
    return built_in and entry.card.method.name == OURS


def in_words(found: Comparison) -> str:
    metric = METRICS[found.metric]
    if found.doubt:
        return f"{metric.label} cannot be judged: {found.doubt}"
    digits = 2 if metric.show(found.value) == metric.show(found.limit) else 1
    value, limit = (f"{number:.{digits}f}" for number in (found.value, found.limit))
    if found.subject:
        return f"group {found.subject} loses {value} points (limit {limit})"
    return (
        f"{metric.label} is {value} ({'limit' if found.value > found.limit else 'needs'} {limit})"
    )


def shortfalls(row: Standing) -> list[str]:
    """Return each way in which the seeds' mean fails to forget or to retain."""
    return [in_words(one) for one in comparisons(row.entry.cards) if disqualifies(one)]


def largest_part(row: Standing) -> str:
    """Return a sentence that says what sets the entry's Distance."""
    if Run(row.entry.cards).has_old_audits:
        return f"{OLD_AUDITS} So it counts as at least 1."
    found = parts(row.entry.cards)
    key = max(found, key=lambda key: found[key][0])
    causes = {
        "fa": "the accuracy that is left on the forgotten classes",
        "ra": "the accuracy that it loses on the retained classes",
        "recovery": "what its worst seed's verdict cannot rule out",
    }
    return f"That is set by {causes.get(key) or f'the attack “{label(key)}”'}." * (row.score > 0)


def outcome_of(row: Standing) -> Outcome:
    """A limit that too few images leave in doubt keeps an entry out, but shows no fault."""
    if not row.qualifies and any(one.fails for one in comparisons(row.entry.cards)):
        return SHORT
    kind = weakest(row.entry.cards).conclusion.kind
    return next(one for one in OUTCOMES if kind in one.kinds)


def outcomes(table: Table) -> dict[Outcome, list[Standing]]:
    """Return the table's methods under each outcome that has any."""
    methods = [row for row in table.standings if row.entry.card.method.role == "method"]
    found = {one: [row for row in methods if outcome_of(row) == one] for one in OUTCOMES}
    return {one: rows for one, rows in found.items() if rows}


def finding(table: Table) -> str:
    """Return a sentence that counts the outcomes, or nothing if the table has no method."""
    counts = {one: len(rows) for one, rows in outcomes(table).items()}
    phrases = [f"{count} {one.one if count == 1 else one.many}" for one, count in counts.items()]
    total = sum(counts.values())
    return f"Of {total} method{'s' * (total > 1)}, {listed(phrases)}." if total else ""


def redistribution(table: Table) -> str:
    """Return which group changes most and where the forgotten images go, in the median method."""
    runs = [Run(row.entry.cards) for row in table.standings if row.qualifies]
    shifts, flows = dict[str, list[float]](), [run.flow() for run in runs]
    for group in (group for run in runs for group in run.groups() if not group.forgotten):
        shifts.setdefault(group.name, []).append(group.shift)
    if not any(flows):
        return ""
    shares = {name: median(flow.get(name, 0) for flow in flows) for name in shifts}
    taker = max(shares, key=lambda name: shares[name])
    mover = max(shifts, key=lambda name: abs(median(shifts[name])))
    return (
        f"Among the models within the limits, a median of "
        f"{shares[taker]:.0f}% of the forgotten images are now called “{taker}”, and the accuracy "
        f"on “{mover}” changes by a median of {median(shifts[mover]):+z.0f} points."
    )


def headline(protocol: ProtocolRecord) -> str:
    return f"{protocol.name}: forget {listed(protocol.forget, 4)}"
