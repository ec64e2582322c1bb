"""The Markdown summary of a run, for a pull request."""

from collections.abc import Iterator, Sequence

from unlearnbench.gate.compare import differences
from unlearnbench.gate.gate import Gate
from unlearnbench.reporting.escape import markdown, markdown_table
from unlearnbench.reporting.result_table import COLUMNS_OF, cells, labels
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.store import by_identity
from unlearnbench.results.verdict import worst_verdict


def paragraphs(summary: Summary, gate: Gate, changed: Sequence[str]) -> Iterator[str]:
    yield f"## unlearnbench: {markdown(summary.closing())}"
    if changed:
        listed = markdown(", ".join(changed[:10]))
        more = f" and {len(changed) - 10} more" if len(changed) > 10 else ""
        yield (
            f"**This change edits the gate's own files:** {listed}{more}. "
            "The run was judged by the base branch's thresholds, baselines and settings."
        )
    if notes := [*summary.failures(), *summary.notes()]:
        yield "\n".join(f"- {markdown(note)}" for note in notes)
    for (_, label), cards in by_identity(summary.cards).items():
        card, kind = cards[0], cards[0].suite.kind
        yield f"### {markdown(label)} on {markdown(card.suite.title)}"
        yield f"Verdict: {markdown(worst_verdict(cards))}"
        if gate.baselines and isinstance(baseline := gate.baselines.match(card), list):
            paired = [old for old in baseline if old.seed in {new.seed for new in cards}]
            found = differences(
                paired or baseline, cards, gate.rules(card.suite.name, card.method.name)
            )
            rows = [row.cells() for row in found if row.name in COLUMNS_OF[kind] or row.finding]
            yield markdown_table(["metric", "baseline", "now", "change", "noise", ""], rows)
        else:
            yield markdown_table(labels(kind), [cells([one.metrics for one in cards], kind)])


def review(summary: Summary, gate: Gate, changed: Sequence[str]) -> str:
    return "\n\n".join(paragraphs(summary, gate, changed)) + "\n"
