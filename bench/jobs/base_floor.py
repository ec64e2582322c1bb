"""What a base revision demands is a floor: a change may add to it, and never take from it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from unlearnbench.errors import BenchError
from unlearnbench.gate.threshold_stack import UserFile, read_scopes
from unlearnbench.gate.thresholds import Rules, Vocabulary
from unlearnbench.jobs.options import FLAGS, PROTOCOL_FLAGS
from unlearnbench.system.files import public_path, read_toml
from unlearnbench.system.git import revision
from unlearnbench.system.validation import listed

ADDED_TO = ("require", "checks", "audits")
COVERAGE = ("method", "suite")
# A base that has settings and is silent on these demands their defaults.
TASK = {*PROTOCOL_FLAGS, "split", "seed"} - set(COVERAGE)
# The base's thresholds apply beside those of the flag; see `threshold_files`.
FREE = ("device", "scorecards", "summary", "params", "tuned", "thresholds")


def comparable(value: object) -> object:
    """Return a setting in a form that is equal for two ways of writing one path."""
    if isinstance(value, Path):
        return value.resolve()
    text = str(value)
    return Path(text).resolve() if ".py:" in text or text.endswith(".toml") else value


def union(required: Sequence[str], added: Sequence[str]) -> list[str]:
    return list({comparable(spec): spec for spec in (*required, *added)}.values())


def over_floor(
    flags: Mapping[str, Any], floor: Mapping[str, Any], base: str, whole_gate: bool
) -> dict[str, Any]:
    """Return the flags with what the base demands added. Refuse one that would replace it."""
    merged = dict(flags)
    if floor and whole_gate:
        floor = {name: FLAGS[name].default for name in TASK} | dict(floor)
    for name in sorted(flags.keys() & floor.keys() - set(FREE)):
        if name in ADDED_TO or (name in COVERAGE and whole_gate):
            merged[name] = union(floor[name], flags[name])
        elif name == "seeds":
            merged[name] = max(flags[name], floor[name] * whole_gate)
        elif name == "time_limit":
            merged[name] = min(flags[name], floor[name])
        elif name not in COVERAGE and comparable(flags[name]) != comparable(floor[name]):
            value = floor[name]
            shown = (
                public_path(value) if isinstance(value, Path) else ",".join(map(str, listed(value)))
            )
            shown = shlex.quote(shown) if value != FLAGS[name].default else "the default"
            raise BenchError(
                f"--{FLAGS[name].alias} would replace what {base} sets ({shown}); "
                "leave the flag out, or merge the new setting in pyproject.toml first"
            )
    return merged


def refuse_moved_suites(specs: Sequence[str], base: str) -> None:
    """A suite's file holds limits, so a new file may not stand in for one that is deleted."""
    branch = revision(base)
    if not (new := [s for s in specs if s.endswith(".toml") and not branch.original(Path(s))]):
        return
    for file in branch.files(".toml"):
        content = {}
        with suppress(BenchError):
            content = {} if file.exists() else read_toml(branch.original(file) or file)
        if {"images", "architecture"} <= content.keys():
            raise BenchError(
                f"{new[0]} is not in {base}, and this change deletes the suite "
                f"{public_path(file)}; name that one until the new one is merged"
            )


def limits_in(base: str, names: Vocabulary, *, only_deleted: bool) -> Iterator[UserFile]:
    """Yield each of the base's TOML files that reads as a thresholds file."""
    branch = revision(base)
    for file in branch.files(".toml"):
        if only_deleted and file.exists():
            continue
        with suppress(BenchError):
            if any(rules != Rules() for *_, rules in read_scopes(branch.original(file), "", names)):
                yield UserFile(branch.copy(file), f"{public_path(file)} in {base}", named=False)


def threshold_files(
    named: Path | None, required: Path | None, base: str | None, names: Vocabulary
) -> list[UserFile]:
    """Return the files whose limits a run must all meet. `required` is the base's own setting."""
    if base is None:
        return [UserFile(named, public_path(named))] if named else []
    branch, nothing = revision(base), UserFile(None, "")
    given = {file.resolve(): file for file in (named, required) if file}.values()
    files = [UserFile(branch.copy(file) or file, public_path(file)) for file in given]
    if required:
        return files
    # The base's workflow may name its file by a flag, which the change can edit. So unless the
    # flag names a file of the base, any of the base's thresholds files may have been the one.
    is_new = named is not None and branch.original(named) is None
    others = list(limits_in(base, names, only_deleted=not is_new))
    is_added = named is not None and branch.copy(named) is None
    return [*(files or [nothing]), *(others or [nothing] * is_added)]
