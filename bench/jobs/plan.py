"""From options to the jobs that they ask for. What can be refused is refused here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from unlearnbench.errors import BenchError, MethodError, unknown
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.executors import Executor
from unlearnbench.jobs.job import Job
from unlearnbench.jobs.method_params import Point
from unlearnbench.jobs.options import Options, gate_flags
from unlearnbench.jobs.registry import find_method
from unlearnbench.jobs.suite_choice import choose_suites, protocol_flags, task_options
from unlearnbench.jobs.tuning.saved import find_tuned
from unlearnbench.results.scorecard import settings_as_typed
from unlearnbench.system.imports import (
    AUDITS,
    COMPILER,
    METHODS,
    SUITES,
    Plugin,
    find,
    is_ours,
    public_spec,
    registered,
)
from unlearnbench.system.worker import preload
from unlearnbench.tasks.suite import Suite


def named_methods(specs: Sequence[str]) -> list[Plugin]:
    if not specs:
        raise BenchError("name a method, as in --method=lbhr; `unlearnbench methods` lists them")
    specs = [one for spec in specs for one in (registered(METHODS) if spec == "all" else [spec])]
    methods = [find_method(spec) for spec in specs]
    for method in methods:
        if any(
            o.name == method.name and public_spec(o.spec) != public_spec(method.spec)
            for o in methods
        ):
            raise BenchError(f"two methods would both be called {method.name}; rename a file")
    return methods


def check_device(name: str) -> None:
    from unlearnbench.runtime.device import choose_device

    choose_device(name)


def read_grid(method: Plugin, grid: Mapping[str, Sequence[Any]]) -> tuple[list[str], list[Point]]:
    """Return the names of the method's settings, and its points of the grid."""
    from unlearnbench.jobs.runner import import_method

    return list(params.fields(import_method(method))), params.combinations(method, grid)


class Plan:
    def __init__(
        self,
        options: Options,
        executor: Executor,
        methods: Sequence[Plugin] = (),
        suites: Sequence[Suite] = (),
        grid: Mapping[str, Sequence[Any]] | None = None,
    ):
        """`methods`, `suites` and `grid` stand in for the options' names.

        A method is never imported here, but through `executor`, since importing runs its code.
        """
        self.options, self.executor = options, executor
        self.methods = {method.name: method for method in methods or named_methods(options.method)}
        self.suites, self.specs, self.skipped = choose_suites(options, suites)
        self.notes: list[str] = []
        names = [*product([METHODS], self.methods), *product([SUITES], self.specs.values())]
        if not all(is_ours(*name) for name in names):
            preload(COMPILER)
        for spec in options.named_audits:
            find(AUDITS, spec)
        if options.device:
            executor.call(check_device, options.device)
        points = self.points(params.parse_grid(options.param) if grid is None else grid)
        self.jobs = [
            self.job(suite, method, point, seed)
            for suite in self.suites
            for method in self.methods
            for point in points[method]
            for seed in range(options.seed, options.seed + options.seeds)
        ]
        if twice := [name for name, count in Counter(j.id for j in self.jobs).items() if count > 1]:
            raise BenchError(f"two settings would both be recorded as {twice[0]}; rename a file")

    def points(self, grid: Mapping[str, Sequence[Any]]) -> dict[str, list[Point]]:
        """Return each method's points of the grid. A setting goes to the methods that have it."""
        points: dict[str, list[Point]] = {name: [({}, {})] for name in self.methods}
        known: dict[str, list[str]] = {}
        for name, method in self.methods.items() if grid else ():
            with suppress(MethodError):  # a broken method fails in its own job
                limit = self.options.time_limit
                known[name], points[name] = self.executor.call(
                    read_grid, method, grid, time_limit=limit
                )
        names = sorted(set().union(*known.values()))
        if len(known) == len(self.methods) and (strangers := set(grid) - set(names)):
            raise unknown("setting", min(strangers), names, "--param")
        for setting in grid:
            if lacking := [name for name, own in known.items() if setting not in own]:
                self.notes.append(f"--param {setting} is no setting of {', '.join(lacking)}")
        return points

    def job(self, suite: str, method: str, point: Point, seed: int) -> Job:
        options, spec = self.options, self.methods[method].spec
        task = task_options(options, self.suites[suite])
        flags = [*protocol_flags(self.specs[suite], task), f"--method={public_spec(spec)}"]
        flags += [f"--param={setting}" for setting in settings_as_typed(point[1])]
        flags += [f"--audits={public_spec(audit)}" for audit in options.named_audits]
        flags += gate_flags(options)
        return Job(
            suite=suite,
            suite_spec=self.specs[suite],
            base=options.base,
            task=task,
            method=method,
            method_spec=spec,
            explicit=point[0],
            recorded=point[1],
            project_params=options.params,
            tuned=find_tuned(options.tuned, suite, method),
            seed=seed,
            audits="full" if "full" in options.audits else "default",
            named_audits=tuple(options.named_audits),
            time_limit=options.time_limit,
            folder=Path.cwd(),
            flags=tuple(flags),
        )
