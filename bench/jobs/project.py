"""A project's settings in `[tool.unlearnbench]`, and the options that result from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unlearnbench.errors import BenchError
from unlearnbench.jobs.options import FLAGS, Options
from unlearnbench.system.files import read_toml
from unlearnbench.system.validation import validating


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
    for name in {"method", "suite", "audits", "checks"} & set(settings):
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
