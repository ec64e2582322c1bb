"""Show how the groups lie in feature space, and where forgotten images are expected to go."""

import argparse
from dataclasses import asdict

from unlearnbench.errors import BenchError
from unlearnbench.jobs.options import PROTOCOL_FLAGS, add_flags, given_flags
from unlearnbench.jobs.project import make_options
from unlearnbench.jobs.suite_choice import choose_suites, task_options
from unlearnbench.reporting.escape import text_table
from unlearnbench.results.store import to_json
from unlearnbench.system.console import printable

MAX_SHOWN = 12  # groups in the printed matrix


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument, *PROTOCOL_FLAGS, "device", "seed")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")


def run(arguments: argparse.Namespace) -> None:
    from unlearnbench.evaluation.evaluator import Evaluator
    from unlearnbench.evaluation.geometry import geometry

    options = make_options(given_flags(arguments))
    suites, results = choose_suites(options), []
    for suite in suites.found.values():
        task = suite.build(suite, task_options(options, suite))
        if not task.forget_classes:
            raise BenchError(f"geometry is about forgetting classes, and {suite.name} forgets none")
        results.append(geometry(Evaluator(task), options.seed))
    if arguments.json:
        print(to_json([asdict(found) for found in results]), end="")
        return
    for found in results:
        print(printable(found.protocol))
        if len(found.groups) <= MAX_SHOWN:
            pairs = zip(found.groups, found.cosines, strict=True)
            rows = ([name, *(f"{cosine:.3f}" for cosine in row)] for name, row in pairs)
            print(text_table(["cosine of means", *found.groups], rows))
        print(f"forget and retain means: cosine {found.forget_retain:.3f}")
        for name, shares in found.expected_flow.items():
            goes = ", ".join(f"{to} {share:.0f}%" for to, share in list(shares.items())[:4])
            print(
                printable(f"{name} is nearest to {found.nearest[name]}; expected to go to {goes}")
            )
        print()
    for how in suites.skipped.values():
        print(f"skipped: {how}")
