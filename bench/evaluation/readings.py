"""Readings of a model that exists already. They are shipped with its weights, or cached."""

import ast
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache as once
from pathlib import Path
from typing import Any

from unlearnbench.system import cache
from unlearnbench.system.hashing import digest
from unlearnbench.tasks.task import Task

PACKAGE = Path(__file__).parents[1]
SHIPPED = PACKAGE / "suites/weights/readings.json"
# The code through which every audit sees a model.
COMMON = (
    "audits.audit",
    "evaluation.feature_cache",
    "evaluation.measure",
    "evaluation.predictions",
    "models.architectures",
)

_records: list[dict[str, Any]] = []


def syntax(tree: ast.AST) -> Iterator[list[str]]:
    """Yield a file's nodes without its docstrings, alike in every version of Python."""
    if isinstance(tree, ast.Expr) and isinstance(tree.value, ast.Constant):
        return
    if isinstance(tree, ast.Constant) and tree.value == "":  # some versions pad f-strings with it
        return
    fields = (v for name, v in ast.iter_fields(tree) if name != "is_lazy")  # new in Python 3.15
    plain = (repr(v) for v in fields if isinstance(v, str | int | float))
    yield [type(tree).__name__, *plain]
    for child in ast.iter_child_nodes(tree):
        yield from syntax(child)
    yield []


@once
def parsed(module: str) -> tuple[str, frozenset[str]]:
    """Return a digest of a module's code, and the other audit modules that it imports."""
    tree = ast.parse(PACKAGE.joinpath(*module.split(".")).with_suffix(".py").read_bytes())
    imported = (node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    ours = (name.removeprefix("unlearnbench.") for name in imported)
    return digest(list(syntax(tree))), frozenset(n for n in ours if n.startswith("audits."))


def code_key(module: str) -> str:
    """Return a digest of the code behind a module's readings. Comments do not change it."""
    modules = {module.removeprefix("unlearnbench."), *COMMON}
    while more := {name for one in modules for name in parsed(one)[1]} - modules:
        modules |= more
    return digest([parsed(name)[0] for name in sorted(modules)])


@once
def shipped() -> dict[str, Any]:
    found: dict[str, Any] = json.loads(SHIPPED.read_bytes()) if SHIPPED.is_file() else {}
    return found


def reading_key(task: Task, module: str, models: object) -> str:
    """Return a digest of all that determines a reading, but for the device."""
    roles = [index.numpy().tobytes() for _, index in sorted(task.roles.items())]
    return digest(code_key(module), task.protocol.id, *roles, models)


def stored(task: Task, module: str, models: object, compute: Callable[[], Any]) -> Any:
    """Return what `compute`, which is code of `module`, gives for the models with these keys."""
    key = reading_key(task, module, models)
    found = shipped().get(key) or cache.fact(digest(key, task.key), compute)
    for record in _records:
        record[key] = found
    return found


@contextmanager
def recording() -> Iterator[dict[str, Any]]:
    """Collect every reading that is asked for, in the form in which it is shipped."""
    _records.append({})
    try:
        yield _records[-1]
    finally:
        _records.pop()
