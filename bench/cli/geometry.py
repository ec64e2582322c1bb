"""Show how the groups lie in feature space, and where forgotten images are expected to go."""

import argparse
from dataclasses import asdict

from unlearnbench.jobs.options import PROTOCOL_FLAGS, add_flags, given_flags, make_options
from unlearnbench.jobs.plan import Plan
from unlearnbench.jobs.runner import Runner
from unlearnbench.reporting.escape import text_table
from unlearnbench.results.store import to_json
from unlearnbench.system.console import printable

MAX_SHOWN = 12  # groups in the printed matrix


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument, *PROTOCOL_FLAGS, "device", "seed")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")


def run(arguments: argparse.Namespace) -> None:
    from unlearnbench.evaluation.geometry import geometry

    plan = Plan(make_options(given_flags(arguments) | {"method": "original", "param": []}))
    results = [geometry(Runner(plan).evaluator(name), plan.options.seed) for name in plan.suites]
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
    for how in plan.skipped.values():
        print(f"skipped: {how}")
