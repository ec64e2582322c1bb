"""What a run leaves behind besides its scorecards."""

from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.gate.gate import Gate
from unlearnbench.jobs.options import Options
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.store import save_baseline
from unlearnbench.system.files import public_path, write_file
from unlearnbench.system.git import revision


def accept(summary: Summary, baseline: Path) -> None:
    """Save the scorecards that passed. A red one would lower the mark for every later run."""
    if passed := [card for card in summary.cards if card.passed]:
        save_baseline(passed, baseline)
    if red := dict.fromkeys(card.method.label for card in summary.cards if not card.passed):
        summary.errors.append(
            f"the red runs of {', '.join(red)} were not saved to {public_path(baseline)}; to "
            "accept them, set their limits in a thresholds file"
        )


def write_outputs(summary: Summary, gate: Gate, options: Options) -> None:
    """Write the baseline and the Markdown summary. If one cannot be written, the run is red."""
    try:
        if options.save_baseline:
            accept(summary, options.save_baseline)
    except BenchError as error:
        summary.errors.append(str(error))
    try:
        if options.summary:
            from unlearnbench.reporting.pull_request import review

            changed = list(revision(options.base).changed) if options.base else []
            write_file(options.summary, review(summary, gate, changed))
    except BenchError as error:
        summary.errors.append(str(error))


def conclude(summary: Summary, gate: Gate, options: Options) -> int:
    """End a command: write its outputs, print its table and return its exit code."""
    write_outputs(summary, gate, options)
    print(*summary.lines(with_failures=True), sep="\n")
    return int(not summary.green)
