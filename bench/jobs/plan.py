"""From options to the jobs that they ask for. What can be refused is refused here."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from unlearnbench.errors import BenchError, MissingData, unknown
from unlearnbench.gate.gate import Gate
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.registry import find_method, find_suite
from unlearnbench.results.scorecard import as_typed
from unlearnbench.system.files import public_path
from unlearnbench.system.imports import METHODS, SUITES, Plugin, is_built_in, registered
from unlearnbench.tasks.suite import Suite, TaskOptions

# The choices that only some suites take, and the option that sets each.
CHOICES = {
    "model": "model",
    "recipe": "recipe",
    "attributes": "attributes",
    "prompts": "prompt",
    "fit_on_test": "fit_on_test",
}


@dataclass(frozen=True)
class Job:
    suite: str
    method: str
    explicit: dict[str, Any] = field(hash=False)
    seed: int
    full: bool = False  # run the dearer audits, even where the plan would not

    @property
    def settings(self) -> list[str]:
        return [f"{k}={as_typed(v)}" for k, v in sorted(params.recorded(self.explicit).items())]

    @property
    def label(self) -> str:
        return " ".join([self.method, *self.settings])

    @property
    def id(self) -> str:
        seed = [f"seed{self.seed}"] if self.seed else []
        return "-".join([self.suite, self.method, *self.settings, *seed])


def in_ci() -> bool:
    return os.environ.get("CI", "").casefold() not in ("", "0", "false")


def default_suites() -> list[str]:
    chosen = []
    for name, points in registered(SUITES).items():
        if is_built_in(points[0]) and find_suite(name)[1].by_default:
            chosen.append(name)
    return sorted(chosen, key=lambda name: (bool(find_suite(name)[1].folders), name == "celeba"))


class Plan:
    def __init__(
        self,
        options: Options,
        methods: Sequence[Plugin] = (),
        suites: Sequence[Suite] = (),
        grid: Mapping[str, Sequence[Any]] | None = None,
    ):
        """`methods`, `suites` and `grid` are objects that stand in for the options' names."""
        self.options = options
        self.methods = {method.name: method for method in methods or self.named_methods()}
        self.suites: dict[str, Suite] = {}
        self.specs: dict[str, str] = {}
        self.skipped: dict[str, str] = {}  # suites without data, and how to get it
        self.choose_suites(suites)
        if options.device:
            from unlearnbench.runtime.device import choose_device

            choose_device(options.device)
        self.gate = Gate(options, self.suites, list(self.methods))
        self.gate.thresholds.check_names(options.params, "[tool.unlearnbench] params")
        settings = self.settings(params.parse_grid(options.param) if grid is None else grid)
        self.jobs = [
            Job(suite, method, explicit, seed)
            for suite in self.suites
            for method in self.methods
            for explicit in settings[method]
            for seed in range(options.seed, options.seed + options.seeds)
        ]
        if twice := [name for name, count in Counter(j.id for j in self.jobs).items() if count > 1]:
            raise BenchError(f"two settings would both be recorded as {twice[0]}; rename a file")

    def named_methods(self) -> list[Plugin]:
        specs = self.options.method
        if not specs:
            raise BenchError(
                "name a method, as in --method=lbhr; `unlearnbench methods` lists them"
            )
        specs = [
            one for spec in specs for one in (registered(METHODS) if spec == "all" else [spec])
        ]
        methods = [find_method(spec) for spec in specs]
        for method in methods:
            if any(other.name == method.name and other.spec != method.spec for other in methods):
                raise BenchError(f"two methods would both be called {method.name}; rename a file")
        return methods

    def choose_suites(self, given: Sequence[Suite]) -> None:
        named = self.options.suite
        found = [(s.name, s) for s in given] or [
            find_suite(s, self.options.base) for s in named or default_suites()
        ]
        for spec, suite in found:
            if self.specs.setdefault(suite.name, spec) != spec:
                raise BenchError(f"{spec} and {self.specs[suite.name]} are both named {suite.name}")
            if (missing := suite.missing_data()) is None:
                self.suites[suite.name] = suite
            elif named or given:
                raise MissingData(missing)
            elif in_ci():
                raise MissingData(f"{missing}. CI is set, so to leave it out, use --suite")
            else:
                self.skipped[suite.name] = missing
        for choice, name in CHOICES.items():
            if getattr(self.options, name) and not any(
                choice in suite.takes for suite in self.suites.values()
            ):
                flag, names = name.replace("_", "-"), ", ".join(self.suites)
                raise BenchError(f"--{flag} does not apply to the suites in this run ({names})")

    def settings(self, grid: Mapping[str, Sequence[Any]]) -> dict[str, list[dict[str, Any]]]:
        """Each method's points of the grid. A setting goes to the methods that have it."""
        known: dict[str, set[str]] = {}
        for name, method in self.methods.items() if grid else ():
            with suppress(BenchError):  # a broken method fails in its own job
                known[name] = set(params.fields(method))
        names = sorted(set().union(*known.values()))
        if len(known) == len(self.methods) and (strangers := set(grid) - set(names)):
            raise unknown("setting", min(strangers), names, "--param")
        return {
            name: params.combinations(method, grid) if name in known else [{}]
            for name, method in self.methods.items()
        }

    def setup(self, suite: Suite) -> TaskOptions:
        options = self.options
        taken: dict[str, Any] = {}
        for choice in suite.takes:
            value = getattr(options, CHOICES[choice])
            taken[choice] = tuple(value) if isinstance(value, list) else value
        return TaskOptions(
            forget=tuple(options.forget),
            train=options.train,
            split=options.split,
            device=options.device,
            **taken,
        )

    def flags(self, suite: str) -> list[str]:
        """The options that give this suite's protocol again."""
        setup = self.setup(self.suites[suite])
        name, colon, weights = (setup.model or "").partition(":")
        values = {
            "suite": self.specs[suite],
            "forget": ",".join(setup.forget),
            "model": name + colon + (weights and public_path(weights)),
            "recipe": setup.recipe,
            "train": setup.train,
            "split": setup.split != "test" and setup.split,
            "attributes": ",".join(setup.attributes),
        }
        flags = [f"--{flag}={value}" for flag, value in values.items() if value]
        flags += [f"--prompt={prompt}" for prompt in setup.prompts]
        return flags + (["--fit-on-test"] if setup.fit_on_test else [])

    def is_full(self, job: Job) -> bool:
        required = self.gate.rules(job.suite, job.method).required
        return job.full or self.options.audits == "full" or "recovery" in required

    def command(self, job: Job) -> str:
        words = [*self.flags(job.suite), f"--method={self.methods[job.method].spec}"]
        words += [f"--param={setting}" for setting in job.settings]
        words += [f"--seed={job.seed}", *(["--audits=full"] if self.is_full(job) else [])]
        return shlex.join(["unlearnbench", "run", *words])
