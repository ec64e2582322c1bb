"""A method's settings: its own defaults, then the suite's, the project's and `--param`."""

import inspect
import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_jsonable_python

from unlearnbench.errors import BenchError, MethodError, unknown
from unlearnbench.system.files import public_path
from unlearnbench.system.imports import Plugin, normalize_name
from unlearnbench.system.validation import validating


def parse_grid(texts: Sequence[str]) -> dict[str, list[str]]:
    """`name=a,b` gives two values. Commas inside brackets belong to one, a JSON list."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        name = name.strip().replace("-", "_")
        if not name or not values.strip():
            raise BenchError(f"--param {text}: write it as name=value")
        if name in grid:
            raise BenchError(f"--param {name} is given twice; for a grid write {name}=a,b")
        grid[name] = [value.strip() for value in re.split(r",(?![^\[]*\])", values)]
    return grid


def fields(method: Plugin) -> Mapping[str, inspect.Parameter]:
    kind = method.load()
    if not isinstance(kind, type) or not any(hasattr(kind, n) for n in ("unlearn", "network")):
        raise MethodError(f"{method.name} must be a class with a method unlearn(model, request)")
    try:
        signature = inspect.signature(kind, eval_str=True)
    except NameError:  # a type that is imported for checkers alone
        signature = inspect.signature(kind)
    return {
        name: field
        for name, field in signature.parameters.items()
        if field.kind not in (field.VAR_POSITIONAL, field.VAR_KEYWORD)
    }


def typed(method: Plugin, values: Mapping[str, Any], where: str) -> dict[str, Any]:
    known, result = fields(method), {}
    for name, value in values.items():
        if name not in known:
            raise unknown(f"setting of {method.name}", name, known, where)
        kind, default = known[name].annotation, known[name].default
        if kind is inspect.Parameter.empty or isinstance(kind, str):
            kind = Any if default in (None, inspect.Parameter.empty) else type(default)
        if isinstance(value, str) and kind is not str:
            value = from_text(value)
        with validating(f"{where} {name}"):
            lenient = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
            result[name] = TypeAdapter(tuple[kind], config=lenient).validate_python([value])[0]  # type: ignore[valid-type]
    return result


def from_text(text: str) -> Any:
    try:
        return None if text.casefold() == "none" else json.loads(text)
    except ValueError:
        return text


def combinations(method: Plugin, grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Each distinct point of the grid, over the settings that this method has."""
    names = [name for name in grid if name in fields(method)]
    points = [dict(zip(names, values, strict=True)) for values in product(*map(grid.get, names))]  # type: ignore[arg-type]
    settings = [typed(method, point, "--param") for point in points]
    return [point for number, point in enumerate(settings) if point not in settings[:number]]


def defaults(table: Mapping[str, Any], suite: str, train: str, method: str) -> dict[str, Any]:
    """From a table of `[SUITE.METHOD]`, and `["SUITE/PART".METHOD]` for one `--train` level."""
    found: dict[str, Any] = {}
    for scope in (suite, f"{suite}/{train}"):
        for name, values in table.get(scope, {}).items():
            if normalize_name(name) == normalize_name(method):
                found |= values
    return found


def create(method: Plugin, values: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The method's instance, and all of its settings."""
    known = fields(method)
    if needed := [n for n, f in known.items() if f.default is f.empty and n not in values]:
        raise MethodError(f"{method.name} has no default {needed[0]}; add --param {needed[0]}=...")
    instance = method.load()(**values)
    return instance, {n: getattr(instance, n, values.get(n, f.default)) for n, f in known.items()}


def recorded(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as a scorecard holds them: JSON, without the folders of absolute paths."""

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: public(item) for key, item in value.items()}
        if isinstance(value, list):
            return [public(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return public_path(value) if isinstance(value, str) and Path(value).is_absolute() else value

    plain = to_jsonable_python(dict(values), fallback=lambda value: type(value).__name__)
    return dict(public(plain))
