"""Which suites a run has, and the options that make a task of each."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from unlearnbench.errors import BenchError, MissingData
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.registry import find_suite
from unlearnbench.system.files import public_path, public_word
from unlearnbench.system.imports import SUITES, is_built_in, public_spec, registered
from unlearnbench.tasks.suite import Suite, TaskOptions

# The choices that only some suites take, and the option that sets each.
CHOICES = {
    "model": "model",
    "recipe": "recipe",
    "attributes": "attributes",
    "prompts": "prompt",
    "fit_on_test": "fit_on_test",
}


def in_ci() -> bool:
    return os.environ.get("CI", "").casefold() not in ("", "0", "false")


def default_suites() -> list[str]:
    """Return the suites that run when none is named, the quickest first."""
    ours = (name for name, points in registered(SUITES).items() if is_built_in(points[0]))
    suites = (find_suite(name)[1] for name in ours)
    return [suite.name for suite in sorted(suites, key=lambda s: s.order) if suite.by_default]


def task_options(options: Options, suite: Suite) -> TaskOptions:
    taken: dict[str, Any] = {}
    for choice in suite.takes:
        value = getattr(options, CHOICES[choice])
        taken[choice] = tuple(value) if isinstance(value, list) else value
    return TaskOptions(
        forget=tuple(options.forget),
        forget_images=str(options.forget_images) if options.forget_images else None,
        forget_subjects=tuple(options.forget_subjects),
        train=options.train,
        split=options.split,
        device=options.device,
        **taken,
    )


def protocol_flags(spec: str, task: TaskOptions) -> list[str]:
    """Return the options that give this protocol again, with paths that are fit to publish."""
    name, colon, weights = (task.model or "").partition(":")
    values = {
        "suite": public_spec(spec),
        "forget": ",".join(task.forget),
        "forget-images": task.forget_images and public_path(task.forget_images),
        "forget-subjects": public_word(",".join(task.forget_subjects)),
        "model": name + colon + (weights and public_path(weights)),
        "recipe": task.recipe,
        "train": task.train,
        "split": task.split != "test" and task.split,
        "attributes": ",".join(task.attributes),
    }
    flags = [f"--{flag}={value}" for flag, value in values.items() if value]
    flags += [f"--prompt={prompt}" for prompt in task.prompts]
    return flags + (["--fit-on-test"] if task.fit_on_test else [])


class Suites(NamedTuple):
    found: dict[str, Suite]
    specs: dict[str, str]  # what finds each one again
    skipped: dict[str, str]  # those without data, and how to get it


def choose_suites(options: Options, given: Sequence[Suite] = ()) -> Suites:
    chosen = Suites({}, {}, {})
    found = [(suite.name, suite) for suite in given] or [
        find_suite(spec, options.base) for spec in options.suite or default_suites()
    ]
    for spec, suite in found:
        if public_spec(other := chosen.specs.setdefault(suite.name, spec)) != public_spec(spec):
            raise BenchError(f"{spec} and {other} are both named {suite.name}")
        if (missing := suite.missing_data()) is None:
            chosen.found[suite.name] = suite
        elif options.suite or given:
            raise MissingData(missing)
        elif in_ci():
            raise MissingData(f"{missing}. CI is set, so to leave it out, use --suite")
        else:
            chosen.skipped[suite.name] = missing
    for choice, name in CHOICES.items():
        if getattr(options, name) and all(choice not in s.takes for s in chosen.found.values()):
            flag, names = name.replace("_", "-"), ", ".join(chosen.found)
            raise BenchError(f"--{flag} does not apply to the suites in this run ({names})")
    return chosen
