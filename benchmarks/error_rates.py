"""The gate's own error rates on `digits`: `python benchmarks/error_rates.py [METHOD...]`.

It gates unchanged methods on 20 seeds that the leaderboard's baselines do not hold, then each
planted fault. `--noise` prints the spread that the tolerances are set from, on other seeds.
"""

import argparse
from statistics import stdev

from faults import FAULTS

from unlearnbench.gate.regression import badness
from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.judging import GatedRun
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.results.metrics import METRICS
from unlearnbench.system.imports import Plugin


def outcomes(plugins=(), **options):
    run = GatedRun(Plan(Options(suite=["digits"], **options), InProcess(plugins), plugins))
    return [run.run(job, save=False) for job in run.jobs]


def planted(fault, **options):
    """Under LB-HR's name, so that its limits and its baseline apply."""
    return outcomes([Plugin("lbhr", "lbhr", lambda: fault)], **options)


def failures(outcome):
    if outcome.card is None:
        return ["no score"]
    return [check.name for check in outcome.card.checks if check.status == "fail"]


def noise(methods):
    runs = {name: outcomes(method=[name], seed=200, seeds=20, audits="full") for name in methods}
    print(f"{'sd over 20 seeds':<18}", *(f"{name:>12}" for name in runs))
    for name in (name for name, metric in METRICS.items() if metric.better):
        spreads = (stdev(badness(one.card, name) for one in seeds) for seeds in runs.values())
        print(f"{name:<18}", *(f"{value:12.3f}" for value in spreads))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["lbhr", "tsbgrm"])
    parser.add_argument("--noise", action="store_true")
    arguments = parser.parse_args()
    if arguments.noise:
        return noise(arguments.methods)
    for name in arguments.methods:
        options = {"require": ["recovery"]} if name == "retrain" else {}
        found = [failures(one) for one in outcomes(method=[name], seed=100, seeds=20, **options)]
        print(f"{name}: green on {found.count([])} of 20 seeds", *filter(None, found))
    for fault in FAULTS:
        found = [failures(one) for one in planted(fault, seeds=3)]
        print(f"{fault.__name__}: red on {sum(map(bool, found))} of 3 seeds", found[0])
    return None


if __name__ == "__main__":
    main()
