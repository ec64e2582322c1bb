"""Run methods x settings x forget sets x seeds, on each local GPU or on a Dask cluster."""

import argparse
import sys

from unlearnbench.cli.executor_flags import add_executor_flags, chosen_executor
from unlearnbench.errors import BenchError
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import add_flags, given_flags
from unlearnbench.jobs.outputs import conclude
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.sweep import sweep


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument)
    add = parser.add_argument
    add("--forget-set", action="append", metavar="CLASSES", help="one forget set; repeat it")
    add_executor_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    flags = given_flags(arguments)
    if arguments.forget_set and "forget" in flags:
        raise BenchError("give --forget or --forget-set, not both")
    variants = [{"forget": names} for names in dict.fromkeys(arguments.forget_set or ())] or [{}]
    executor = chosen_executor(arguments, make_options(flags).device)
    chosen = [make_options(flags | variant, whole_gate=True) for variant in variants]
    runs = [GatedRun(Plan(options, executor)) for options in chosen]
    total, results = sum(len(run.jobs) for run in runs), {}
    for number, result, reused in sweep(runs):
        results[number] = result
        state = "finished earlier" if reused else "failed" if result.failed else "done"
        print(
            f"[{len(results)}/{total}] {result.method} on {result.suite}: {state}",
            file=sys.stderr,
        )
    summary = runs[0].summary([results[number] for number in sorted(results)])
    return conclude(summary, runs[0].gate, runs[0].options)
