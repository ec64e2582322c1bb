"""The gate's own error rates: `python benchmarks/error_rates.py WHAT [METHOD...]`.

unchanged  methods on `digits`, on 20 seeds that the leaderboard's baselines do not hold
faults     each fault that is planted in LB-HR, on 3 seeds
busy       LB-HR as it is and four times slower, while other processes fill every core
hundred    exact retraining on a suite of 100 classes, and a method that halves one class
noise      the spread that the tolerances are set from, on other seeds
"""

import argparse
import multiprocessing
import os
import random
from contextlib import contextmanager
from pathlib import Path
from statistics import stdev

import torch
from faults import FAULTS, SLOW_FAULTS

from unlearnbench.gate.regression import badness, slowdown
from unlearnbench.jobs.executors import InProcess
from unlearnbench.jobs.judging import GatedRun, committed_results
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.results.metrics import METRICS
from unlearnbench.results.store import load_scorecards
from unlearnbench.system.imports import Plugin

HUNDRED = f"{Path(__file__).with_name('hundred.py')}:HUNDRED"


def outcomes(plugins=(), suite="digits", changes=None, **options):
    run = GatedRun(Plan(Options(suite=[suite], **options), InProcess(plugins), plugins))
    return [run.run(job.but(**changes or {}), save=False) for job in run.jobs]


def planted(fault, name="lbhr", **options):
    """Run a class under a method's name, so that this method's limits and baseline apply."""
    return outcomes([Plugin(name, name, lambda: fault)], **options)


def failures(outcome, statuses=("fail",)):
    """Return the message of each failed check. A run that gave no scorecard is an error."""
    if outcome.card is None:
        raise RuntimeError(outcome.message)
    return {c.name: c.message for c in outcome.card.checks if c.status in statuses}


def caught(outcome, check, words):
    return words in failures(outcome).get(check, "")


def report_green(name, runs):
    found = [failures(one, ("fail", "inconclusive")) for one in runs]
    print(f"{name}: every check passes on {found.count({})} of {len(found)}", *filter(None, found))


def report_caught(name, runs, check, words):
    count = sum(caught(one, check, words) for one in runs)
    print(f"{name}: caught by {check} on {count} of {len(runs)}", flush=True)


def unchanged(methods):
    for name in methods:
        options = {"require": ["recovery"]} if name == "retrain" else {}
        report_green(name, outcomes(method=[name], seed=100, seeds=20, **options))


def faults(methods):
    for fault, expected in (FAULTS | SLOW_FAULTS).items():
        report_caught(fault.__name__, planted(fault, seeds=3), *expected)


def spin():
    while multiprocessing.parent_process().is_alive():
        sum(range(10**6))


@contextmanager
def full_load():
    others = [multiprocessing.Process(target=spin) for _ in range(os.cpu_count())]
    for other in others:
        other.start()
    try:
        yield
    finally:
        for other in others:
            other.kill()


def busy(methods):
    def slowdowns(runs):
        old = load_scorecards(next(committed_results().glob("digits-*/lbhr.json")))[0]
        factors = sorted(slowdown(one.card, old)[1] for one in runs)
        print(f"  {factors[0]:.2f} to {factors[-1]:.2f} times the baseline's time", flush=True)

    with full_load():
        print(f"{torch.get_num_threads()} threads on {os.cpu_count()} busy cores")
        report_green("lbhr", runs := [outcomes(method=["lbhr"])[0] for _ in range(20)])
        slowdowns(runs)
        for fault, expected in SLOW_FAULTS.items():
            report_caught(fault.__name__, runs := [planted(fault)[0] for _ in range(10)], *expected)
            slowdowns(runs)


class HalvesAClass:
    """Masks the forgotten classes, then lowers one bias until half of its class's hits are lost."""

    def unlearn(self, model, request):
        bias, victim = model.bias().detach(), random.choice(request.retain_classes)
        bias[request.forget_classes] -= 100
        images = request.validation[request.validation.labels() == victim]
        with torch.no_grad():
            logits = model.head(images.features())
        lead = logits[:, victim] - logits.index_fill(1, torch.tensor(victim), -1e9).amax(1)
        bias[victim] -= lead[lead > 0].median()
        return model


def hundred(methods):
    options = {"suite": HUNDRED, "seed": 200, "seeds": 20, "changes": {"audits": "none"}}
    report_green("retrain", outcomes(method=["retrain"], **options))
    runs = planted(HalvesAClass, "halves", **options)
    report_caught("HalvesAClass", runs, "fairness-drop", "Worst drop")
    print("  its worst drops:", *(f"{one.card.metrics['worst_drop']:.0f}" for one in runs))


def noise(methods):
    runs = {name: outcomes(method=[name], seed=200, seeds=20, audits="full") for name in methods}
    print(f"{'sd over 20 seeds':<18}", *(f"{name:>12}" for name in runs))
    for name in (name for name, metric in METRICS.items() if metric.better):
        values = [[badness(one.card, name) for one in seeds] for seeds in runs.values()]
        if not any(None in seeds for seeds in values):
            print(f"{name:<18}", *(f"{stdev(seeds):12.3f}" for seeds in values))


def main():
    measures = {one.__name__: one for one in (unchanged, faults, busy, hundred, noise)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=measures)
    parser.add_argument("methods", nargs="*", default=["lbhr", "tsbgrm"])
    arguments = parser.parse_args()
    measures[arguments.what](arguments.methods)


if __name__ == "__main__":
    main()
