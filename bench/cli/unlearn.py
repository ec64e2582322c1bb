"""Run a method on your checkpoint, and write the new weights if the gate passes them."""

import argparse
import shlex
from pathlib import Path

from unlearnbench.cli.executor_flags import add_executor_flags, chosen_executor
from unlearnbench.cli.tune import SHARED_FLAGS, add_budget_flags
from unlearnbench.errors import BenchError, MethodError, NotApplicable
from unlearnbench.jobs.options import add_flags, given_flags
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.tuning.auto import AUTO, AUTO_TRIALS, auto_budget, candidates
from unlearnbench.jobs.tuning.summary import show_progress
from unlearnbench.jobs.unlearning import Unlearning
from unlearnbench.results.scorecard import settings_as_typed
from unlearnbench.system.files import public_word


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=Path, required=True, metavar="PATH", help="where the new weights go")
    add("--allow-recovery", action="store_true", help="show the recovery audits, but pass anyway")
    add_flags(add, *SHARED_FLAGS, "baseline", "save_baseline", "base", "summary", "scorecards")
    group = parser.add_argument_group(
        "--method=auto tunes the likeliest methods, and takes the best"
    )
    add_budget_flags(group.add_argument, AUTO_TRIALS)
    add_executor_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    options = make_options(given_flags(arguments) | {"seeds": 1})
    strict, output = not arguments.allow_recovery, arguments.output.expanduser()
    if (is_auto := AUTO in options.method) and len(options.method) > 1:
        raise BenchError("--method=auto chooses the method, so name no other beside it")
    budget = auto_budget(is_auto, bool(options.param), arguments.trials, arguments.max_cost)
    options.method = candidates(strict) if is_auto else options.method
    plan = Plan(options, chosen_executor(arguments, options.device))
    command = shlex.join(["unlearnbench", *map(public_word, arguments.words)])
    try:
        summary, _ = Unlearning(plan, output, command, strict, budget, show_progress).run()
    except NotApplicable as error:
        named = str(error).startswith(method := plan.jobs[0].method)
        raise NotApplicable(error if named else f"{method} does not apply: {error}") from error
    except MethodError as error:
        print(
            f"ERROR: {error}", f"RED: the method could not run; {output} was not written", sep="\n"
        )
        return 1
    ran = ((card.method.name, settings_as_typed(card.method.params)) for card in summary.cards)
    notes = [f"{name} ran with {' '.join(settings)}" for name, settings in ran if settings]
    if summary.green:
        notes += [f"wrote {output}, SHA-256 {c.weights.sha256}" for c in summary.cards if c.weights]
    else:
        notes += [f"{output} was {'left as it was' if output.exists() else 'not written'}"]
    summary.remarks = [*summary.remarks, *notes]
    print(*summary.lines(with_failures=True), sep="\n")
    return int(not summary.green)
