"""Run methods x settings x forget sets x seeds, on each local GPU or on a Dask cluster."""

import argparse
import sys

from unlearnbench.errors import BenchError
from unlearnbench.jobs import sweep
from unlearnbench.jobs.options import add_flags, given_flags, make_options
from unlearnbench.jobs.outputs import conclude
from unlearnbench.jobs.plan import Plan
from unlearnbench.reporting.terminal import Summary


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument)
    add = parser.add_argument
    add("--forget-set", action="append", metavar="CLASSES", help="one forget set; repeat it")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=int, metavar="N", help="local processes; by default one for each GPU")
    where("--scheduler", metavar="ADDRESS", help="a Dask scheduler")


def run(arguments: argparse.Namespace) -> int:
    flags = given_flags(arguments)
    if arguments.forget_set and "forget" in flags:
        raise BenchError("give --forget or --forget-set, not both")
    if arguments.workers is not None and arguments.workers < 1:
        raise BenchError(f"--workers must be at least 1, not {arguments.workers}")
    variants = [{"forget": names} for names in dict.fromkeys(arguments.forget_set or ())] or [{}]
    plans = [Plan(make_options(flags | variant)) for variant in variants]
    total, outcomes = sum(len(plan.jobs) for plan in plans), {}
    for number, outcome, reused in sweep.sweep(plans, arguments.workers, arguments.scheduler):
        outcomes[number] = outcome
        state = "finished earlier" if reused else "failed" if outcome.error else "done"
        print(
            f"[{len(outcomes)}/{total}] {outcome.method} on {outcome.suite}: {state}",
            file=sys.stderr,
        )
    summary = Summary([outcomes[number] for number in sorted(outcomes)], plans[0].skipped)
    return conclude(summary, plans[0].gate, plans[0].options)
