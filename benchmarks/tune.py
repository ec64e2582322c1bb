"""Tune the methods' settings on the validation split: `python benchmarks/tune.py SUITE [METHOD]`.

It tries each grid of `grids.toml` and prints the points in order, best first, as lines for
`suites/params.toml`. A point's shortfall is its FA plus the RA that it loses against the masked
original, plus what its worst group loses beyond 5 points, as a mean over the seeds.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import torch

from unlearnbench import measure, params
from unlearnbench.documents import read_toml
from unlearnbench.errors import BenchError
from unlearnbench.harness import Harness
from unlearnbench.outputs import forward_of
from unlearnbench.registry import find_method, find_suite
from unlearnbench.suite import Setup

KEYS = ("shortfall", "fa", "ra", "worst_drop", "seconds")


def trial(harness, method, seed):
    task = harness.task
    network = task.models.original(seed)
    original = harness.outputs(network)
    try:
        loan, model, _, seconds = harness.round(method, network, seed)
        with torch.no_grad():
            parts = forward_of(task, loan, model)(harness.activations(network, task.scored))
            predicted = [seen.logits.argmax(1) for seen in parts]
    except BenchError:
        return {"shortfall": 200, "fa": 100, "ra": 0, "worst_drop": 100, "seconds": 0}
    found = measure.accuracies(torch.cat(predicted), original, task.forgotten)
    masked = measure.accuracies(original.predicted_masked, original, task.forgotten)
    shortfall = found["fa"] + max(0, masked["ra"] - found["ra"]) + max(0, found["worst_drop"] - 5)
    return found | {"shortfall": shortfall, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="a table of grids.toml, such as digits or celeba/last-block")
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--show", type=int, default=3, help="how many points to print")
    arguments = parser.parse_args()
    name, _, train = arguments.suite.partition("/")
    _, suite = find_suite(name)
    harness = Harness(suite.build(suite, Setup(split="validation", train=train or None)))
    grids = read_toml(Path(__file__).with_name("grids.toml"))[arguments.suite]
    for method in map(find_method, arguments.methods or grids):
        grid = {k: v if isinstance(v, list) else [v] for k, v in grids[method.name].items()}
        results = []
        for point in params.combinations(method, grid):
            runs = [trial(harness, method.load()(**point), seed) for seed in range(arguments.seeds)]
            results.append(({key: fmean(run[key] for run in runs) for key in KEYS}, point))
        results.sort(key=lambda result: result[0]["shortfall"])
        for figures, point in results[: arguments.show]:
            settings = ", ".join(f"{key} = {json.dumps(value)}" for key, value in point.items())
            notes = ", ".join(f"{key} {value:.1f}" for key, value in figures.items())
            print(f"{method.name} = {{ {settings} }}  # {notes}", flush=True)


if __name__ == "__main__":
    main()
