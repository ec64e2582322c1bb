"""The options of a run. pytest, the command line, `pyproject.toml` and Python all use these."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self, get_origin

from pydantic import BaseModel, ConfigDict, Field, model_validator

from unlearnbench.system.files import public_path, starts_with
from unlearnbench.system.imports import public_spec
from unlearnbench.system.validation import Names, Texts

SUMMARY_START = "## unlearnbench: "


def option(default: Any, metavar: str, help: str, **limits: Any) -> Any:
    return Field(default, title=metavar, description=help, **limits)


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", alias_generator=lambda name: name.replace("_", "-"), populate_by_name=True
    )

    method: Names = option([], "NAMES", "names, `all`, file.py:Class or package.module:Class")
    param: Texts = option([], "NAME=VALUES", "a method's setting; several values make a grid")
    suite: Names = option([], "NAMES", "names, a suite's TOML file, or file.py:SUITE")
    forget: Names = option([], "CLASSES", "the classes or groups to forget, by name or number")
    forget_images: Path | None = option(None, "FILE", "the images to forget, one name to a line")
    forget_subjects: Names = option([], "NAMES", "the subjects to forget, or a file of them")
    model: str | None = option(None, "NAME", "an open_clip model, as NAME, NAME:TAG or NAME:FILE")
    recipe: str | None = option(None, "NAME", "how the ResNets are trained: quick or paper")
    train: Literal["head", "last-block", "all"] | None = option(
        None, "PART", "what a method may train: head, last-block or all"
    )
    split: Literal["test", "validation"] = option("test", "SPLIT", "score on test or validation")
    fit_on_test: bool = option(False, "", "CelebA: let methods fit on the test split")
    attributes: Names = option([], "NAMES", "CelebA: the attributes that make the groups")
    prompt: Texts = option([], "TEXT", "CelebA: a group's prompt; give one for each group")
    device: str | None = option(None, "DEVICE", "cpu, mps, cuda or cuda:N; by default the best")
    seeds: int = option(1, "N", "how many seeds to run", ge=1, le=1000)
    seed: int = option(0, "N", "the first seed", ge=0, le=2**31)
    audits: Names = option([], "WHICH", "`full` adds the expensive audits; file.py:Class your own")
    checks: Names = option([], "SPECS", "checks of your own, as file.py:Class")
    time_limit: float = option(4 * 3600, "SECONDS", "for one call of a method", gt=0)
    require: Names = option([], "GROUPS", "check groups that must pass, such as recovery")
    thresholds: Path | None = option(None, "FILE", "TOML with your own limits")
    baseline: Path | None = option(None, "PATH", "scorecards that the run must not fall behind")
    save_baseline: Path | None = option(None, "PATH", "accept this run as the baseline")
    base: str | None = option(
        None, "REVISION", "take limits and baselines from this git revision", min_length=1
    )
    summary: Path | None = option(None, "FILE", "write a Markdown summary, for a pull request")
    scorecards: Path = option(Path("scorecards"), "DIR", "where scorecards go")
    tuned: Path | None = option(Path("tuned"), "DIR", "where `tune` saves the best settings")
    # The project's own defaults, as params.SUITE.METHOD.NAME. They have no flag.
    params: dict[str, dict[str, dict[str, Any]]] = {}

    @model_validator(mode="after")
    def forgets_one_kind(self) -> Self:
        if sum(map(bool, (self.forget, self.forget_images, self.forget_subjects))) > 1:
            raise ValueError("give only one of --forget, --forget-images and --forget-subjects")
        return self

    @model_validator(mode="after")
    def summary_replaces_only_a_summary(self) -> Self:
        if not (path := self.summary):
            return self
        if self.save_baseline and path.resolve() == self.save_baseline.resolve():
            raise ValueError(f"--summary and --save-baseline both name {path}")
        if path.is_file() and path.stat().st_size and not starts_with(path, SUMMARY_START):
            raise ValueError(
                f"--summary would replace {path}, which is no summary; name a new file"
            )
        return self

    @property
    def named_audits(self) -> list[str]:
        return [name for name in self.audits if name not in ("default", "full")]


FLAGS = {name: field for name, field in Options.model_fields.items() if field.description}
PROTOCOL_FLAGS = (
    "suite",
    "forget",
    "forget_images",
    "forget_subjects",
    "model",
    "recipe",
    "train",
    "fit_on_test",
    "attributes",
    "prompt",
)


class Once(argparse.Action):
    """Refuses a second value, where argparse would drop the first."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if (first := getattr(namespace, self.dest, None)) not in (None, values):
            raise argparse.ArgumentError(self, f"it takes one file; join {first} and {values}")
        setattr(namespace, self.dest, values)


def add_flags(add: Callable[..., object], *only: str) -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`."""
    for name in only or FLAGS:
        field = FLAGS[name]
        how: dict[str, Any] = {"metavar": field.title}
        if field.annotation is bool:
            how = {"action": "store_true"}
        elif get_origin(field.annotation) is list:
            how["action"] = "append"
        elif name == "forget_images":
            how["action"] = Once
        add(f"--{field.alias}", dest=f"ub_{name}", default=None, help=field.description, **how)


def given_flags(arguments: object) -> dict[str, Any]:
    values = {name: getattr(arguments, f"ub_{name}", None) for name in FLAGS}
    return {name: value for name, value in values.items() if value is not None}


def gate_flags(options: Options) -> list[str]:
    """Return the flags without which a repeated run would be held to less."""
    files = {"thresholds": options.thresholds, "baseline": options.baseline}
    return [
        *(f"--require={group}" for group in options.require),
        *(f"--checks={public_spec(check)}" for check in options.checks),
        *(f"--{flag}={public_path(file)}" for flag, file in files.items() if file),
        *([f"--base={options.base}"] if options.base else []),
    ]
