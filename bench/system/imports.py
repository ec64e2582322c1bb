"""Find plugins: by entry point, as `package.module:Name` or as `file.py:Name`.

A plugin is imported only when it is used, so a broken one breaks only itself.
"""

import ast
import importlib.util
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from unlearnbench.errors import BenchError, unknown
from unlearnbench.system.files import public_path
from unlearnbench.system.hashing import digest

METHODS, SUITES = "unlearnbench.methods", "unlearnbench.suites"
AUDITS, CHECKS = "unlearnbench.audits", "unlearnbench.checks"

_folders: set[Path] = set()  # those that were added to `sys.path` for users' files
# PyTorch's optimisers and torchvision import it, which takes seconds. Our own code does without.
COMPILER = "torch._dynamo"


@dataclass(frozen=True)
class Plugin:
    name: str  # a registered name, or `module:Name`, which no registered name can equal
    spec: str  # what finds it again
    load: Callable[[], Any]
    instance: Any = None  # a ready object, which runs as it is


def public_spec(spec: str) -> str:
    """Return a plugin's spec or a suite's file without folders that may name the user."""
    where, _, attribute = spec.rpartition(":")
    if where.endswith(".py"):
        return f"{public_path(where)}:{attribute}"
    return public_path(spec) if spec.endswith(".toml") else spec


def normalize_name(name: str) -> str:
    """Return one spelling for `LB-HR` and `lbhr`, and for `src/mine.py:M` and `mine:M`."""
    if ":" in name:
        return re.sub(r"^(?:.*[/\\])?(.*)\.py:", r"\1:", name)
    return re.sub("[-_ ]", "", name.casefold())


@cache
def installed() -> Any:
    """Return every entry point. Reading them takes long enough to do it once."""
    return entry_points()


@cache
def registered(group: str) -> dict[str, list[EntryPoint]]:
    """Return a group's entry points by name, the built-in ones first."""
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(installed().select(group=group), key=lambda point: not is_built_in(point)):
        found.setdefault(point.name, []).append(point)
    return found


def is_built_in(point: EntryPoint) -> bool:
    return point.value.startswith("unlearnbench.")


def open_folder(folder: Path) -> None:
    """Let a user's file import its neighbours, and not their namesakes beside an earlier file."""
    if str(folder) in sys.path and folder not in _folders:
        return
    _folders.add(folder)
    others = _folders - {folder}
    kept = [place for place in sys.path if Path(place) not in _folders]
    sys.path[:] = [*kept, str(folder), *(place for place in sys.path if Path(place) in others)]
    for name in {one.name for one in iter_modules([str(folder)])} & set(sys.modules):
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if (file.parent.parent if file.stem == "__init__" else file.parent) in others:
            for known in [known for known in sys.modules if known.partition(".")[0] == name]:
                del sys.modules[known]


def import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = f"{path.stem}_{digest(str(path), source)[:8]}"
    open_folder(path.parent)
    if name not in sys.modules:
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
        module.__file__, sys.modules[name] = str(path), module
        try:
            # Compiled here because bytecode caches go by the second, and would miss a quick edit.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def load(target: str, folder: Path | None = None) -> Any:
    """Return the object that `package.module:Name` or `file.py:Name` names."""
    where, _, attribute = target.rpartition(":")
    try:
        if where.endswith(".py"):
            found: Any = import_file(((folder or Path()) / where).expanduser().resolve())
        else:
            if not where.startswith("unlearnbench."):
                open_folder(Path.cwd())
            found = import_module(where)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise BenchError(f"cannot import {where}: {type(error).__name__}: {error}") from error
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise unknown("name", part, [n for n in dir(found) if n[0].isupper()], where)
        found = getattr(found, part)
    return found


def load_registered(points: list[EntryPoint]) -> Any:
    if len(targets := sorted({point.value for point in points})) > 1:
        raise BenchError(
            f"{points[0].name!r} is registered twice, as {' and '.join(targets)}; "
            "uninstall or rename one, or name the class"
        )
    return load(targets[0])


def find(group: str, spec: str) -> Plugin:
    kind, known = group.rpartition(".")[2][:-1], registered(group)
    for name, points in known.items():
        if normalize_name(name) == normalize_name(spec) or points[0].value == spec:
            rivals = [
                p
                for other in known
                if normalize_name(other) == normalize_name(name)
                for p in known[other]
            ]
            chosen = points[:1] if ":" in spec else rivals
            return Plugin(name, spec if ":" in spec else name, partial(load_registered, chosen))
    where, _, attribute = spec.rpartition(":")
    if spec.endswith(".py"):
        raise BenchError(f"say which {kind} in {spec} is meant, as in {spec}:Name")
    if not where:
        raise unknown(kind, spec, known)
    if not where.endswith(".py"):
        return Plugin(spec, spec, partial(load, spec))
    if not Path(where).expanduser().is_file():
        raise BenchError(f"{kind} {spec}: there is no file {where}")
    return Plugin(f"{Path(where).stem}:{attribute}", spec, partial(load, spec))


def summary_of(target: str) -> str:
    """Return the first docstring line of `module` or `module:Class`, without running it."""
    module, _, name = target.partition(":")
    try:
        tree = ast.parse(Path(getattr(find_spec(module), "origin", "")).read_bytes())
    except Exception as error:  # finding a module runs its packages, which may raise anything
        return f"(broken: {type(error).__name__} in {module})"
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == name)
    node = next(classes, None) if name else tree
    return ((node and ast.get_docstring(node)) or "").partition("\n")[0]


def plugins(group: str, named: Sequence[str] = ()) -> list[Plugin]:
    """Return every installed plugin of a group, and then the named ones."""
    found = (find(group, spec) for spec in (*registered(group), *named))
    return list({plugin.name: plugin for plugin in found}.values())


def instance_of(plugin: Plugin) -> Any:
    """Load an audit or a check. A plugin may name either a class or a ready object."""
    found = plugin.load()
    return found() if isinstance(found, type) else found


def is_ours(group: str, name: str) -> bool:
    points = registered(group).get(name, [])
    return bool(points) and all(map(is_built_in, points))
