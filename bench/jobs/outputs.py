"""What a run leaves behind besides its scorecards."""

from unlearnbench.errors import BenchError
from unlearnbench.gate.gate import Gate
from unlearnbench.jobs.options import Options
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.store import save_baseline
from unlearnbench.system.files import write_file
from unlearnbench.system.git import revision


def write_outputs(summary: Summary, gate: Gate, options: Options) -> None:
    """Write the baseline and the Markdown summary. If one cannot be written, the run is red."""
    try:
        if options.save_baseline and summary.cards:
            save_baseline(summary.cards, options.save_baseline)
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
