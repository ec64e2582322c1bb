"""A project's settings in `[tool.unlearnbench]`, and the options that result from them."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unlearnbench.errors import BenchError
from unlearnbench.jobs.base_floor import over_floor, refuse_moved_suites
from unlearnbench.jobs.options import FLAGS, Options
from unlearnbench.system.files import read_toml
from unlearnbench.system.git import revision
from unlearnbench.system.validation import validating

TABLE = "unlearnbench"


def project_files() -> list[Path]:
    """Return the places where `pyproject.toml` may be, the nearest first."""
    return [folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents)]


def project_file() -> Path | None:
    return next(filter(Path.is_file, project_files()), None)


def project_table(file: Path | None) -> dict[str, Any]:
    tools = read_toml(file).get("tool", {}) if file else {}
    if not isinstance(tools, dict) or not isinstance(tools.get(TABLE, {}), dict):
        raise BenchError(f"{file}: [tool.{TABLE}] must be a table")
    for name in tools.keys() - {TABLE}:
        if difflib.get_close_matches(name.lower(), [TABLE], cutoff=0.85):
            raise BenchError(f"{file}: nothing reads [tool.{name}]; did you mean [tool.{TABLE}]?")
    return dict(tools.get(TABLE, {}))


def settings_in(table: Mapping[str, Any], file: Path) -> dict[str, Any]:
    """Return a table's settings, with their paths taken from the folder of `file`."""
    with validating(f"{file} [tool.{TABLE}]", Options):
        settings = Options.model_validate(table).model_dump(exclude_unset=True)
    if flags := {"save_baseline", "base"} & set(settings):
        raise BenchError(f"{file}: give --{FLAGS[min(flags)].alias} as a flag, not as a setting")
    for name in {"method", "suite", "audits", "checks"} & set(settings):
        settings[name] = [
            str(file.parent / spec) if ".py:" in spec or spec.endswith(".toml") else spec
            for spec in settings[name]
        ]
    return {k: file.parent / v if isinstance(v, Path) else v for k, v in settings.items()}


def project_settings() -> dict[str, Any]:
    return settings_in(project_table(file), file) if (file := project_file()) else {}


def base_settings(base: str) -> dict[str, Any]:
    """Return what a revision demands. Its own files decide which `pyproject.toml` is nearest."""
    branch = revision(base)
    file = next(filter(branch.original, project_files()), None)
    table = project_table(branch.copy(file)) if file else {}
    if file and file.is_file() and table == project_table(file):
        branch.overlook(file)
    return settings_in(table | {"params": {}}, file) if file and table else {}


def settings_under(base: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the base's demands, and the settings that the change may add to them."""
    floor, own, file = base_settings(base), project_settings(), project_file()
    if not floor and file and revision(base).copy(file) == file:  # git does not track it
        return {}, own
    kept = ["params", "tuned", *([] if floor else ["method", "suite"])]
    return floor, {key: own[key] for key in kept if key in own}


def make_options(given: Mapping[str, Any], *, whole_gate: bool = False) -> Options:
    """Return the given options over the project's settings.

    With a base revision, its settings are a floor. A command that runs the `whole_gate` then also
    runs the methods, suites and seeds that the base names.
    """
    with validating("options", Options):
        flags = Options.model_validate(given).model_dump(exclude_unset=True)
        if not (base := flags.get("base")):
            return Options.model_validate(project_settings() | flags)
        floor, own = settings_under(base)
        options = Options.model_validate(floor | own | over_floor(flags, floor, base, whole_gate))
    refuse_moved_suites(options.suite, base)
    return options
