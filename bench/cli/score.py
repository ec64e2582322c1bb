"""Score and gate a checkpoint that was unlearned elsewhere, given the one before it."""

import argparse
import shlex
from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.jobs.options import Options, add_flags, given_flags
from unlearnbench.jobs.outputs import conclude
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.registry import find_suite
from unlearnbench.jobs.scoring import checkpoint_run
from unlearnbench.system.files import public_word
from unlearnbench.system.validation import split_commas
from unlearnbench.tasks.custom_suite import SuiteConfig, define_suite
from unlearnbench.tasks.suite import Suite

DESCRIBING = [name for name, field in SuiteConfig.model_fields.items() if field.description]
REPEATABLE = ("retrained", "attributes", "outputs")
RUN_FLAGS = (
    "suite",
    "forget",
    "forget_images",
    "forget_subjects",
    "audits",
    "checks",
    "split",
    "device",
    "require",
    "thresholds",
    "baseline",
)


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
            *flags,
            dest=f"own_{name}",
            metavar=name.upper(),
            action="append" if name in REPEATABLE else "store",
            help=SuiteConfig.model_fields[name].description,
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
    if not arguments.after.exists():
        raise BenchError(f"there is no checkpoint at {arguments.after}")
    if not 0 < len(arguments.name) <= 100:
        raise BenchError("--name must have 1 to 100 characters")
    rows = split_commas(arguments.rows) if (arguments.rows or "").strip(", ") else None
    command = shlex.join(["unlearnbench", *map(public_word, arguments.words)])
    run = checkpoint_run(
        arguments.after,
        suite,
        options,
        name=arguments.name,
        rows=rows,
        require_absence=not arguments.allow_recovery,
    )
    result = run.run(run.jobs[0].but(command=command))
    if result.card is None:
        raise BenchError(result.message)
    return conclude(run.summary([result]), run.gate, run.options)
