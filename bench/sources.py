"""What source files say about a plugin: its summary, and a digest of its code."""

import ast
import inspect
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from unlearnbench.digests import digest


def summary_of(target: str) -> str:
    """The first line of the docstring of `module` or `module:Class`, without running the module."""
    module, _, name = target.partition(":")
    try:
        tree = ast.parse(Path(getattr(find_spec(module), "origin", "")).read_bytes())
    except Exception as error:  # finding a module runs its packages, which may raise anything
        return f"(broken: {type(error).__name__} in {module})"
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == name)
    node = next(classes, None) if name else tree
    return ((node and ast.get_docstring(node)) or "").partition("\n")[0]


def code_digest(kinds: Iterable[type]) -> str:
    """Of the files that define these classes, and those below their folders that they import."""
    texts: dict[Path, str] = {}

    def visit(module: ModuleType | None, folder: Path | None) -> None:
        file = Path(getattr(module, "__file__", None) or "")
        if file in texts or file.suffix != ".py" or not file.is_file():
            return
        if folder and (not file.is_relative_to(folder) or is_installed(file.relative_to(folder))):
            return
        texts[file] = digest(file.read_bytes().replace(b"\r\n", b"\n"))
        for value in list(vars(module).values()):
            if inspect.isclass(value) or inspect.isfunction(value):
                value = sys.modules.get(value.__module__)
            if inspect.ismodule(value):
                visit(value, folder or file.parent)

    for base in {base for kind in kinds for base in kind.__mro__}:
        if base.__module__.partition(".")[0] not in (*sys.stdlib_module_names, "torch"):
            visit(sys.modules.get(base.__module__), None)
    return digest(sorted(texts.values()))


def is_installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
