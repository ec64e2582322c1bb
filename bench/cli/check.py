"""Apply every check to saved scorecards, without running anything."""

import argparse
import shlex
from collections.abc import Container

from unlearnbench.errors import BenchError
from unlearnbench.jobs.judging import gate_for_saved
from unlearnbench.jobs.options import Options, add_flags, given_flags
from unlearnbench.jobs.outputs import conclude
from unlearnbench.jobs.project import make_options
from unlearnbench.reporting.terminal import Summary
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.scorecard import Scorecard
from unlearnbench.results.store import load_scorecards
from unlearnbench.system.files import public_path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="scorecards, or folders of them")
    flags = (
        "require",
        "thresholds",
        "baseline",
        "save_baseline",
        "base",
        "summary",
        "suite",
        "checks",
    )
    add_flags(parser.add_argument, *flags)


def with_standing_failures(
    saved: Scorecard, judged: Scorecard, options: Options, flags: Container[str]
) -> Scorecard:
    """A saved failure stands, unless the options give what is needed to judge it anew."""
    checks = {check.name: check for check in judged.checks}
    own_file = options.thresholds and f"--thresholds={public_path(options.thresholds)}"
    new_limits = "thresholds" in flags or own_file in shlex.split(saved.command or "")
    new_mark = options.baseline or options.save_baseline
    for old in (check for check in saved.checks if check.status == "fail"):
        new = checks.get(old.name)
        anew = new_limits or (old.group == "regression" and new_mark)
        if not new or not (anew or new.status == "fail"):
            checks[old.name] = old
    return judged.model_copy(update={"checks": list(checks.values())})


def run(arguments: argparse.Namespace) -> int:
    flags = given_flags(arguments)
    options, cards = make_options(flags), load_scorecards(*arguments.paths)
    gate = gate_for_saved(options, cards)
    for card in cards:
        name = card.suite.name
        if card.suite_has_limits and gate.thresholds.suites[name] is None:
            raise BenchError(f"{name} has limits of its own; name it with --suite")
    judged = [with_standing_failures(card, gate.judge(card), options, flags) for card in cards]
    return conclude(Summary(list(map(JobResult.of, judged))), gate, options)
