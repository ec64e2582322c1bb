"""Tune the methods' settings on the validation split: `python benchmarks/tune.py SUITE [METHOD]`.

It tries each grid of `grids.toml`. While the best point falls short, it then bisects the one
setting that makes the method stronger or weaker. `SUITE/LEVEL` tunes another `--train` level, from
the suite's settings. The best points are printed as lines for `suites/params.toml`.

A point's shortfall is its FA plus the RA that it loses against the masked original, plus what its
worst group loses beyond 5 points, as a mean over the seeds.
"""

import argparse
import json
import math
from pathlib import Path
from statistics import fmean

import torch

from unlearnbench.errors import BenchError
from unlearnbench.evaluation import measure
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.predictions import forward_of
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.registry import find_method, find_suite
from unlearnbench.leaderboard.ranking import MAX_GROUP_LOSS
from unlearnbench.system.files import read_toml
from unlearnbench.system.validation import listed
from unlearnbench.tasks.suite import TaskOptions

GRIDS = read_toml(Path(__file__).with_name("grids.toml"))
KEYS = ("shortfall", "fa", "ra", "worst_drop", "seconds")
GOOD_ENOUGH, WRECKED = 1.0, 10.0  # points of shortfall; points lost by the retained groups


def trial(evaluator, method, seed):
    task = evaluator.task
    network = task.models.original(seed)
    original = evaluator.outputs(network)
    try:
        loan, model, _, seconds = evaluator.round(method, network, seed)
        with torch.no_grad():
            parts = forward_of(task, loan, model)(evaluator.activations(network, task.scored))
            predicted = [seen.logits.argmax(1) for seen in parts]
    except BenchError:
        return {"shortfall": 200, "fa": 100, "ra": 0, "worst_drop": 100, "seconds": 0}
    found = measure.accuracies(torch.cat(predicted), original, task.forgotten)
    masked = measure.accuracies(original.predicted_masked, original, task.forgotten)
    lost, beyond = masked["ra"] - found["ra"], found["worst_drop"] - MAX_GROUP_LOSS
    return found | {"shortfall": found["fa"] + max(0, lost) + max(0, beyond), "seconds": seconds}


def shortfall(result):
    return result[0]["shortfall"]


def bisect(score, start, setting, factor, steps):
    """Step by `factor` until one point is too weak and one too strong, then halve the gap."""
    (figures, point), bounds = start, {}
    for _ in range(steps):
        if figures["shortfall"] <= GOOD_ENOUGH:
            return
        weak = figures["shortfall"] - figures["fa"] < min(figures["fa"], WRECKED)
        bounds[weak] = point[setting]
        if len(bounds) == 2:
            value = math.sqrt(math.prod(bounds.values()))
        else:
            value = point[setting] * (factor if weak else 1 / factor)
        if (value := float(f"{value:.2g}")) in bounds.values():
            return
        figures, point = score(point | {setting: value})
        yield figures, point


def tune(evaluator, method, points, seeds, steps):
    def score(point):
        runs = [trial(evaluator, method.load()(**point), seed) for seed in range(seeds)]
        return {key: fmean(run[key] for run in runs) for key in KEYS}, point

    results = list(map(score, points))
    for setting, factor in GRIDS["stronger"].get(method.name, {}).items():
        results += bisect(score, min(results, key=shortfall), setting, factor, steps)
    return sorted(results, key=shortfall)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="such as digits or celeba/last-block")
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=6, help="the most that a bisection takes")
    parser.add_argument("--show", type=int, default=3, help="how many points to print")
    arguments = parser.parse_args()
    name, _, train = arguments.suite.partition("/")
    _, suite = find_suite(name)
    evaluator = Evaluator(suite.build(suite, TaskOptions(split="validation", train=train or None)))
    grids = GRIDS.get(arguments.suite, {})
    names = arguments.methods or (GRIDS["stronger"] | grids if train else grids)
    inherited = read_toml(suite.params).get(name, {}) if train else {}
    for method in map(find_method, names):
        usual = inherited.get(method.name, {})
        grid = {k: listed(v) for k, v in (usual | grids.get(method.name, {})).items()}
        points = params.combinations(method, grid)
        results = tune(evaluator, method, points, arguments.seeds, arguments.steps)
        for figures, point in results[: arguments.show]:
            changed = [f"{k} = {json.dumps(v)}" for k, v in point.items() if usual.get(k) != v]
            notes = ", ".join(f"{key} {value:.1f}" for key, value in figures.items())
            print(f"{method.name} = {{ {', '.join(changed)} }}  # {notes}", flush=True)


if __name__ == "__main__":
    main()
