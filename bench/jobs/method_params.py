"""A method's settings: its own defaults, then the suite's, the project's and `--param`."""

import inspect
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_jsonable_python

from unlearnbench.errors import BenchError, MethodError, unknown
from unlearnbench.system.files import public_path
from unlearnbench.system.imports import Plugin, normalize_name
from unlearnbench.system.validation import validating


def split_values(text: str) -> Iterator[str]:
    while True:
        text, end = text.strip(), 0
        with suppress(ValueError):
            end = json.JSONDecoder().raw_decode(text)[1]
        rest, comma, later = text[end:].partition(",")
        yield (text[:end] + rest).strip()
        if not comma:
            return
        text = later


def parse_grid(texts: Sequence[str]) -> dict[str, list[str]]:
    """Return each setting's values. `name=a,b` gives two, and a JSON list or object is one."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        name = name.strip().replace("-", "_")
        if not name or not values.strip():
            raise BenchError(f"--param {text}: write it as name=value")
        if name in grid:
            raise BenchError(f"--param {name} is given twice; for a grid write {name}=a,b")
        grid[name] = list(split_values(values))
    return grid


def fields(method: Plugin) -> Mapping[str, inspect.Parameter]:
    kind = method.load()
    if not isinstance(kind, type) or not any(hasattr(kind, n) for n in ("unlearn", "network")):
        raise MethodError(f"{method.name} must be a class with a method unlearn(model, request)")
    return signature_of(kind)


def signature_of(kind: type) -> Mapping[str, inspect.Parameter]:
    try:
        signature = inspect.signature(kind, eval_str=True)
    except NameError:  # a type that is imported for checkers alone
        signature = inspect.signature(kind)
    return {
        name: field
        for name, field in signature.parameters.items()
        if field.kind not in (field.VAR_POSITIONAL, field.VAR_KEYWORD)
    }


def plain_type(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def typed(method: Plugin, values: Mapping[str, Any], where: str) -> dict[str, Any]:
    known, result = fields(method), {}
    for name, value in values.items():
        if name not in known:
            raise unknown(f"setting of {method.name}", name, known, where)
        kind, default = known[name].annotation, known[name].default
        if kind is inspect.Parameter.empty or isinstance(kind, str):
            kind = Any if default in (None, inspect.Parameter.empty) else type(default)
        if isinstance(value, str) and plain_type(kind) is not str:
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


Point = tuple[dict[str, Any], dict[str, Any]]  # settings as they were typed, and as recorded


def combinations(method: Plugin, grid: Mapping[str, Sequence[Any]]) -> list[Point]:
    """Return each distinct point of the grid, over the settings that this method has."""
    names, points, seen = [name for name in grid if name in fields(method)], [], []
    for values in product(*(grid[name] for name in names)):
        point = dict(zip(names, values, strict=True))
        if (settings := typed(method, point, "--param")) not in seen:
            seen.append(settings)
            points.append((point, recorded(settings)))
    return points


def defaults(table: Mapping[str, Any], suite: str, train: str, method: str) -> dict[str, Any]:
    """Return the settings under `[SUITE.METHOD]`, overridden by `["SUITE/PART".METHOD]`."""
    found: dict[str, Any] = {}
    for scope in (suite, f"{suite}/{train}"):
        for name, values in table.get(scope, {}).items():
            if normalize_name(name) == normalize_name(method):
                found |= values
    return found


def create(method: Plugin, values: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the method's instance, and all of its settings."""
    known = fields(method)
    if method.instance is not None:
        return method.instance, {name: getattr(method.instance, name, None) for name in known}
    if needed := [n for n, f in known.items() if f.default is f.empty and n not in values]:
        raise MethodError(f"{method.name} has no default {needed[0]}; add --param {needed[0]}=...")
    instance = method.load()(**values)
    return instance, {n: getattr(instance, n, values.get(n, f.default)) for n, f in known.items()}


def recorded(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings as a scorecard holds them: JSON, without the folders of absolute paths."""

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
