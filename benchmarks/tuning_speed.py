"""Compare `tune` with the grid search that it replaced, in seconds on two cores.

    git worktree add ../grid 3ba7f1a  # and install it into an environment of its own
    python benchmarks/tuning_speed.py ../grid ../grid/.venv/bin/python digits cifar10/head

The grid's measure is the shortfall: FA, plus the RA lost against the masked original, plus the
worst group's loss beyond 5 points. A study ends when a trial is as good as the grid's best by that
measure, or after `--trials`. Neither side starts from settings that were tuned for that protocol.
The grid gets the better of one and two threads. Run it twice, so that both caches are warm.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

from unlearnbench.system.files import read_toml

BEST = re.compile(r"^(\S+) = .*# shortfall ([\d.]+)", re.MULTILINE)
ROUNDED = 0.05  # the grid prints one decimal
SUITE = """
from dataclasses import replace
from pathlib import Path
from unlearnbench.jobs.registry import find_suite

SUITE = replace(find_suite({name!r})[1], params=Path(__file__).with_name("params.toml"))
"""


def timed(*command, folder, threads=2):
    start, environ = perf_counter(), os.environ | {"OMP_NUM_THREADS": str(threads)}
    output = subprocess.check_output(command, cwd=folder, env=environ, text=True)
    return perf_counter() - start, output


def starting_settings(old, scope):
    """Return what the grid holds fixed, over the settings that it inherits at a lower level."""
    name, _, level = scope.partition("/")
    starts = read_toml(old / "suites/params.toml")[name] if level else {}
    for method, grid in read_toml(old / "benchmarks/grids.toml").get(scope, {}).items():
        fixed = {key: value for key, value in grid.items() if not isinstance(value, list)}
        starts[method] = starts.get(method, {}) | fixed
    starts["ssd"] = starts.get("ssd", {}) | {"batch_size": 1}  # which is the grid's `ssd`
    return starts


def write_suite(folder, name, starts):
    lines = [
        f"{name}.{method}.{key} = {json.dumps(value)}"
        for method, settings in starts.items()
        for key, value in settings.items()
    ]
    (folder / "params.toml").write_text("\n".join(lines))
    (folder / "limits.toml").write_text("cost = inf")  # the grid times nothing
    (folder / "suite.py").write_text(SUITE.format(name=name))


def search(level, targets, masked, trials, workers):
    from unlearnbench.jobs.executors import LocalWorkers
    from unlearnbench.jobs.kept_workers import kept_workers
    from unlearnbench.jobs.plan import Plan
    from unlearnbench.jobs.project import make_options
    from unlearnbench.jobs.tuning.study import Budget
    from unlearnbench.jobs.tuning.tune import Tuner

    options = {"suite": ["suite.py:SUITE"], "method": list(targets), "train": level}
    options |= {"tuned": None, "thresholds": Path("limits.toml")}
    with patch("unlearnbench.jobs.plan.preload"):  # but for its settings, the suite is built in
        plan = Plan(make_options(options), LocalWorkers(workers))
    reached = set()

    def shortfall(trial):
        fa, ra, drop = trial.figures.values() or (100, 0, 100)
        return fa + max(0, masked - ra) + max(0, drop - 5)

    def note(study, trial):
        if shortfall(trial) <= targets[study.job.method] + ROUNDED:
            reached.add(id(trial))

    tuner = Tuner(plan, Budget(trials, enough=lambda trial: id(trial) in reached), note)
    with kept_workers(plan.executor) as kept:
        for outcome in tuner.run(kept):
            study, method = outcome.study, outcome.job.method
            print(
                f"{method:<16} grid {targets[method]:5.1f}  "
                f"tune {min(map(shortfall, study.trials)):5.1f}  saved {shortfall(study.best):5.1f}"
                f"  {len(study.trials):2} trials  {sum(t.seconds for t in study.trials):5.1f} s  "
                + ("reached" if reached & set(map(id, study.trials)) else "MISSED")
            )


def main():
    if sys.argv[1] == "--search":
        return search(*json.loads(sys.argv[2]))
    from unlearnbench import evaluate

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a checkout of the commit 3ba7f1a")
    parser.add_argument("python", help="the interpreter that has it installed")
    parser.add_argument("scopes", nargs="+", help="such as digits or cifar10/head")
    parser.add_argument("--trials", type=int, default=100)
    given = parser.parse_args()
    for scope in given.scopes:
        name, _, level = scope.partition("/")
        grid = given.python, "benchmarks/tune.py", scope, "--show=1"
        old_seconds, output = min(timed(*grid, folder=given.old, threads=n) for n in (1, 2))
        targets = {method: float(shortfall) for method, shortfall in BEST.findall(output)}
        masked = evaluate("original", name, split="validation").references.masked["ra"]
        write_suite(folder := Path(tempfile.mkdtemp()), name, starting_settings(given.old, scope))
        print(f"{scope}: the grid took {old_seconds:.1f} s")
        for workers in 1, 2:
            task = json.dumps([level or None, targets, masked, given.trials, workers])
            seconds, table = timed(sys.executable, __file__, "--search", task, folder=folder)
            print(f"{table}tune --workers={workers} took {seconds:.1f} s\n", flush=True)
    return None


if __name__ == "__main__":
    main()
