"""The options of a run. pytest, the command line, `pyproject.toml` and Python all use these."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field

from unlearnbench.errors import BenchError
from unlearnbench.system.files import read_toml
from unlearnbench.system.validation import Names, Texts, validating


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
    audits: Literal["default", "full"] = option("default", "WHICH", "`full` adds relearning")
    require: Names = option([], "GROUPS", "check groups that must pass, such as recovery")
    thresholds: Path | None = option(None, "FILE", "TOML with your own limits")
    baseline: Path | None = option(None, "PATH", "scorecards that the run must not fall behind")
    save_baseline: Path | None = option(None, "PATH", "accept this run as the baseline")
    base: str | None = option(
        None, "REVISION", "take limits and baselines from this git revision", min_length=1
    )
    summary: Path | None = option(None, "FILE", "write a Markdown summary, for a pull request")
    scorecards: Path = option(Path("scorecards"), "DIR", "where scorecards go")
    # The project's own defaults, as params.SUITE.METHOD.NAME. They have no flag.
    params: dict[str, dict[str, dict[str, Any]]] = {}


FLAGS = {name: field for name, field in Options.model_fields.items() if field.description}
PROTOCOL_FLAGS = (
    "suite",
    "forget",
    "model",
    "recipe",
    "train",
    "fit_on_test",
    "attributes",
    "prompt",
)


def add_flags(add: Callable[..., object], *only: str) -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`."""
    for name in only or FLAGS:
        field = FLAGS[name]
        how: dict[str, Any] = {"metavar": field.title}
        if field.annotation is bool:
            how = {"action": "store_true"}
        elif get_origin(field.annotation) is list:
            how["action"] = "append"
        add(f"--{field.alias}", dest=f"ub_{name}", default=None, help=field.description, **how)


def given_flags(arguments: object) -> dict[str, Any]:
    values = {name: getattr(arguments, f"ub_{name}", None) for name in FLAGS}
    return {name: value for name, value in values.items() if value is not None}


def project_file(start: Path | None = None) -> Path | None:
    start = start or Path.cwd()
    files = (folder / "pyproject.toml" for folder in (start, *start.parents))
    return next((file for file in files if file.is_file()), None)


def project_table(file: Path | None) -> dict[str, Any]:
    return dict(read_toml(file).get("tool", {}).get("unlearnbench", {})) if file else {}


def project_settings(file: Path | None, base: str | None) -> dict[str, Any]:
    """`[tool.unlearnbench]`, with its paths taken from that file's folder.

    A base revision's settings win, all but the methods' own, which are part of the change.
    """
    if file is None:
        return {}
    table = project_table(file)
    if base:
        from unlearnbench.system.git import revision

        branch = revision(base)
        earlier = project_table(branch.copy(file))
        if earlier == table:
            branch.overlook(file)
        else:
            own = ["params"] if earlier else ["params", "method", "suite"]
            table = {key: value for key, value in earlier.items() if key != "params"} | {
                key: table[key] for key in own if key in table
            }
    with validating(f"{file} [tool.unlearnbench]", Options):
        settings = Options.model_validate(table).model_dump(exclude_unset=True)
    if flags := {"save_baseline", "base"} & set(settings):
        raise BenchError(f"{file}: give --{FLAGS[min(flags)].alias} as a flag, not as a setting")
    for name in {"method", "suite"} & set(settings):
        settings[name] = [
            str(file.parent / spec) if ".py:" in spec or spec.endswith(".toml") else spec
            for spec in settings[name]
        ]
    return {k: file.parent / v if isinstance(v, Path) else v for k, v in settings.items()}


def make_options(given: Mapping[str, Any]) -> Options:
    """The given options over the project's settings."""
    settings = project_settings(project_file(), given.get("base"))
    with validating("options", Options):
        return Options.model_validate({**settings, **given})
