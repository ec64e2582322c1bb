"""Digests of a user's function, which key what it makes."""

import inspect
import re
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from unlearnbench.system.hashing import code_digest, digest

PLAIN = bool | int | float | str | Path


def stable_repr(value: object) -> str:
    """Return `repr(value)` without the addresses, which differ from one process to the next."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def source_digest(function: Callable[..., Any]) -> str:
    """Digest the function's file and those beside it that it imports, alike on every machine."""
    if isinstance(function, partial):
        bound = stable_repr((function.args, function.keywords))
        return digest(source_digest(function.func), bound)
    function = inspect.unwrap(function)
    named = function if hasattr(function, "__qualname__") else type(function)
    # `code_digest` starts from the module of a class.
    module = code_digest([type("Function", (), {"__module__": named.__module__})])
    return digest(module, named.__qualname__)


def state_digest(function: Callable[..., Any]) -> str:
    """Digest what `source_digest` misses: code from a notebook, and the values of settings."""
    function = inspect.unwrap(function.func if isinstance(function, partial) else function)
    if not inspect.isfunction(function):  # a class, a method, or an object that can be called
        return digest(settings(getattr(getattr(function, "__self__", function), "__dict__", {})))
    code, read = function.__code__, inspect.getclosurevars(function)
    constants = [stable_repr(value) for value in code.co_consts if isinstance(value, PLAIN)]
    # A file's settings may be read by its other functions. A notebook's are too many to follow.
    shared = read.globals if function.__module__ == "__main__" else function.__globals__
    values = settings({**shared, **read.nonlocals})
    return digest(code.co_code, code.co_names, constants, values)


def settings(values: dict[str, Any]) -> dict[str, str]:
    """Keep the values that look like settings. A list may be a log, which grows with each call."""
    kinds = (PLAIN, tuple, Mapping, Namespace, SimpleNamespace)
    kept = (n for n, value in values.items() if isinstance(value, kinds) or is_dataclass(value))
    return {name: stable_repr(values[name]) for name in kept if not name.startswith("__")}
