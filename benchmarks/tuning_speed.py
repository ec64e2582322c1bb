"""Compare `tune` with the grid search that it replaced, in CPU seconds on one thread.

    git worktree add ../grid 3ba7f1a  # and install it into an environment of its own
    python benchmarks/tuning_speed.py ../grid ../grid/.venv/bin/python digits cifar10/head

Both are judged by the grid's own measure, the shortfall: FA, plus the RA lost against the masked
original, plus the worst group's loss beyond 5 points. A study ends when the trial that `tune` would
save is as good as the grid's best, or after `--trials`. Neither side starts from settings that were
tuned for that protocol. Run it twice, so that both caches are warm.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from unlearnbench.system.files import read_toml

BEST = re.compile(r"^(\S+) = .*# shortfall ([\d.]+)", re.MULTILINE)
ROUNDED = 0.05  # the grid prints one decimal


def cpu_seconds(*command, folder=None):
    before = os.times()
    environ = os.environ | {"OMP_NUM_THREADS": "1"}
    output = subprocess.check_output(command, cwd=folder, env=environ, text=True)
    after = os.times()
    return output, sum(after[2:4]) - sum(before[2:4])  # the children's user and system time


def starting_settings(old, scope):
    """Return what the grid holds fixed, over the settings that it inherits at a lower level."""
    name, _, level = scope.partition("/")
    starts = read_toml(old / "suites/params.toml")[name] if level else {}
    for method, grid in read_toml(old / "benchmarks/grids.toml").get(scope, {}).items():
        fixed = {key: value for key, value in grid.items() if not isinstance(value, list)}
        starts[method] = starts.get(method, {}) | fixed
    return starts


def search(old, scope, targets, trials):
    from unlearnbench.api import make_plan
    from unlearnbench.jobs.kept_workers import kept_workers
    from unlearnbench.jobs.registry import find_suite
    from unlearnbench.jobs.tuning.study import Budget
    from unlearnbench.jobs.tuning.tune import Tuner, trial_job

    name, _, level = scope.partition("/")
    starts, folder = starting_settings(old, scope), Path(tempfile.mkdtemp())
    lines = [
        f"{name}.{method}.{key} = {json.dumps(value)}"
        for method, settings in starts.items()
        for key, value in settings.items()
    ]
    (folder / "params.toml").write_text("\n".join(lines))
    (folder / "limits.toml").write_text("cost = inf")  # the grid times nothing
    suite = replace(find_suite(name)[1], params=folder / "params.toml")
    options = {"train": level or None, "tuned": None, "thresholds": folder / "limits.toml"}
    plan = make_plan([*targets, "original"], suite, None, options)
    reached, tuner = set(), Tuner(plan, Budget())
    original = trial_job(plan.jobs.pop(), tuner.gate, "classes")
    masked = plan.executor.runner.measure(original).references.masked["ra"]

    def shortfall(trial):
        fa, ra, drop = trial.figures.values()
        return fa + max(0, masked - ra) + max(0, drop - 5)

    def note(study, trial):
        if study.best and shortfall(study.best) <= targets[study.job.method] + ROUNDED:
            reached.add(id(study.best))

    tuner.budget, tuner.progress = Budget(trials, enough=lambda trial: id(trial) in reached), note
    with kept_workers(plan.executor) as workers:
        for outcome in tuner.run(workers):
            study, method = outcome.study, outcome.job.method
            print(
                f"{method:<16} grid {targets[method]:5.1f}  tune {shortfall(study.best):5.1f}  "
                f"{len(study.trials):2} trials  {sum(t.seconds for t in study.trials):5.1f} s  "
                + ("reached" if id(study.best) in reached else "MISSED")
            )


def main():
    if sys.argv[1] == "--search":
        old, scope, targets, trials = json.loads(sys.argv[2])
        return search(Path(old), scope, targets, trials)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a checkout of the commit 3ba7f1a")
    parser.add_argument("python", help="the interpreter that has it installed")
    parser.add_argument("scopes", nargs="+", help="such as digits or cifar10/head")
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    for scope in given.scopes:
        grid = given.python, "benchmarks/tune.py", scope, "--show=1"
        output, old_seconds = cpu_seconds(*grid, folder=given.old)
        targets = {method: float(shortfall) for method, shortfall in BEST.findall(output)}
        task = json.dumps([str(given.old), scope, targets, given.trials])
        table, seconds = cpu_seconds(sys.executable, __file__, "--search", task)
        print(f"{table}{scope}: the grid took {old_seconds:.1f} s, and tune {seconds:.1f} s\n")
    return None


if __name__ == "__main__":
    main()
