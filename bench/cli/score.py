"""Score and gate a checkpoint that was unlearned elsewhere, given the one before it."""

import argparse
import shlex
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.jobs.options import Options, add_flags, given_flags, make_options
from unlearnbench.jobs.outputs import conclude
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.registry import find_suite
from unlearnbench.jobs.runner import Runner
from unlearnbench.reporting.terminal import Summary
from unlearnbench.system.files import public_word
from unlearnbench.system.imports import Plugin
from unlearnbench.system.validation import split_commas
from unlearnbench.tasks.custom_suite import SuiteConfig, define_suite
from unlearnbench.tasks.suite import Suite

DESCRIBING = [name for name, field in SuiteConfig.model_fields.items() if field.description]
RUN_FLAGS = ("suite", "forget", "split", "device", "require", "thresholds", "baseline")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("after", type=Path, help="the unlearned checkpoint")
    add("--name", default="checkpoint", help="what to call it in the scorecard")
    add("--rows", metavar="CLASSES", help="the classes of its head's rows, if some were deleted")
    add("--allow-recovery", action="store_true", help="show the recovery audits, but pass anyway")
    add_flags(add, *RUN_FLAGS, "save_baseline", "scorecards", "base", "summary")
    group = parser.add_argument_group("in place of --suite, the keys of a suite's file")
    for name in DESCRIBING:
        flags = ["--before", "--checkpoint"] if name == "checkpoint" else [f"--{name}"]
        group.add_argument(
            *flags, dest=f"own_{name}", help=SuiteConfig.model_fields[name].description
        )


def chosen_suite(arguments: argparse.Namespace, options: Options) -> Suite:
    keys = {name: getattr(arguments, f"own_{name}") for name in DESCRIBING}
    if given := {name: value for name, value in keys.items() if value is not None}:
        if arguments.ub_suite:
            raise BenchError(f"give --suite or --{min(given)}, not both; put that key in its file")
        return define_suite("own", **given)
    if len(options.suite) != 1:
        raise BenchError("give one --suite, or --before, --architecture, --images and --size")
    return find_suite(options.suite[0], options.base)[1]


def run(arguments: argparse.Namespace) -> int:
    options = make_options(given_flags(arguments))
    suite = chosen_suite(arguments, options)
    options.require += [] if arguments.allow_recovery else ["recovery"]
    options.seeds, options.audits, options.train = 1, "full", None
    if not arguments.after.is_file():
        raise BenchError(f"there is no checkpoint at {arguments.after}")
    if not 0 < len(arguments.name) <= 100:
        raise BenchError("--name must have 1 to 100 characters")
    from unlearnbench.evaluation.references import checkpoint

    rows = split_commas(arguments.rows) if (arguments.rows or "").strip(", ") else None
    kind = checkpoint(arguments.after, rows)
    plan = Plan(options, [Plugin(arguments.name, arguments.name, lambda: kind)], [suite], {})
    command = shlex.join(["unlearnbench", *map(public_word, arguments.words)])
    outcome = Runner(plan, command=command).outcome(plan.jobs[0])
    if outcome.card is None:
        raise BenchError(outcome.error or outcome.reason)
    return conclude(Summary([outcome]), plan.gate, options)
