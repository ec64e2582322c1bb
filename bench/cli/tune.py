"""Search for each method's best settings on the validation split, and save them for later runs."""

import argparse
from collections.abc import Callable

from unlearnbench.cli.executor_flags import add_executor_flags, chosen_executor
from unlearnbench.jobs.kept_workers import kept_workers
from unlearnbench.jobs.options import PROTOCOL_FLAGS, add_flags, given_flags
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.tuning.study import Budget
from unlearnbench.jobs.tuning.summary import lines, problem, show_progress
from unlearnbench.jobs.tuning.tune import Tuner
from unlearnbench.reporting.result_table import wrapped

SHARED_FLAGS = (
    *("method", "param", *(flag for flag in PROTOCOL_FLAGS if flag != "fit_on_test"), "device"),
    *("seed", "audits", "checks", "time_limit", "require", "thresholds", "tuned"),
)


def add_budget_flags(add: Callable[..., object], trials: int) -> None:
    add("--trials", type=int, metavar="N", help=f"for each method; by default {trials}")
    add(
        "--max-cost",
        type=float,
        metavar="SHARE",
        help="the most time that the method may take, as a share of retraining's, such as 0.5",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument, *SHARED_FLAGS, "seeds")
    add_budget_flags(parser.add_argument, Budget.trials)
    parser.add_argument("--split", choices=["validation"], help="the only split that tuning reads")
    add_executor_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    options = make_options(given_flags(arguments))
    trials = Budget.trials if arguments.trials is None else arguments.trials
    budget, executor = (
        Budget(trials, arguments.max_cost),
        chosen_executor(arguments, options.device),
    )
    tuner = Tuner(plan := Plan(options, executor), budget, show_progress)
    with kept_workers(executor) as workers:
        outcomes = tuner.run(workers)
    notes = [*(f"skipped: {how}" for how in plan.skipped.values()), *plan.notes]
    for line in (*(line for outcome in outcomes for line in lines(outcome)), *notes):
        print(*wrapped(line), sep="\n")
    untuned = [outcome for outcome in outcomes if problem(outcome)]
    return int(len(untuned) == len(outcomes) or any(outcome.failed for outcome in untuned))
