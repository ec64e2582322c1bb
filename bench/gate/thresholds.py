"""Limits in TOML. A later file wins over an earlier one, and in a file the narrower table wins."""

import difflib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unlearnbench.errors import BenchError, unknown
from unlearnbench.gate.baselines import Baselines
from unlearnbench.results.criteria import DEFAULTS
from unlearnbench.results.fields import TRAIN_LEVELS
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS
from unlearnbench.system.files import public_path, read_toml
from unlearnbench.system.imports import METHODS, SUITES, normalize_name, registered
from unlearnbench.system.validation import listed

FRACTIONS = ("dp_rise", "bsc", "mbg", "mbs")
LIMITS = ("fa", "ra_drop", "group_drop", "rs", *FRACTIONS, "bias_gap", "cost")


@dataclass(frozen=True)
class Limit:
    value: float
    origin: str  # file and table
    reason: str | None

    def __str__(self) -> str:
        return f"from {self.origin}" + (f": {self.reason}" if self.reason else "")


@dataclass
class Rules:
    """What one method is held to on one suite."""

    limits: dict[str, Limit] = field(default_factory=dict)
    tolerances: dict[str, Limit] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    bounds: dict[tuple[str, str], Limit] = field(default_factory=dict)  # by (metric, min or max)
    baselines: Baselines | None = None


@dataclass(frozen=True)
class Vocabulary:
    """The names that a thresholds file may use."""

    groups: Sequence[str]
    plugin_metrics: Callable[[], Mapping[str, Metric]]  # may import plugins, so it is asked last

    def metric(self, name: str, where: str) -> Metric:
        known = METRICS if name in METRICS else METRICS | dict(self.plugin_metrics())
        if name not in known:
            raise unknown("metric", name, known, where)
        return known[name]

    def required(self, names: object, where: str) -> set[str]:
        for name in listed(names):
            if name not in self.groups:
                raise unknown("check group", name, self.groups, where)
        return set(listed(names))


def table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BenchError(f"{where} must be a table, not {value!r}")
    return value


def limit(name: str, value: Any, known: Sequence[str], where: str) -> Limit:
    if name not in known:
        raise unknown("key", name, known, where)
    parts = value if isinstance(value, dict) else {"limit": value}
    if strangers := set(parts) - {"limit", "reason"}:
        raise unknown("key", min(strangers), ["limit", "reason"], f"{where} {name}")
    number: Any = parts.get("limit")
    if type(number) not in (int, float) or math.isnan(number) or number < 0:
        raise BenchError(f"{where}: {name} must be a number from 0 up, not {number!r}")
    if name in FRACTIONS and number > 1:
        raise BenchError(f"{where}: {name} lies in 0 to 1, so {number} cannot be its limit")
    return Limit(float(number), where, parts.get("reason"))


def bounds(name: str, value: Any, metric: Metric, where: str) -> dict[tuple[str, str], Limit]:
    """Read one line of a `[metric]` table. A plain number limits the metric's worse side."""
    side = {"lower": "max", "higher": "min"}.get(metric.better or "")
    parts: dict[Any, Any] = value if isinstance(value, dict) else {side: value}
    if strangers := set(parts) - {"min", "max", "reason", None}:
        raise unknown("key", min(strangers), ["min", "max", "reason"], f"{where} {name}")
    sides = {side: parts[side] for side in ("min", "max") if side in parts}
    if not sides:
        raise BenchError(f"{where}: write {name} = {{ min = ... }} or {{ max = ... }}")
    top = {"0 to 1": 1, "percent": 100}.get(metric.unit, math.inf)
    for number in sides.values():
        if type(number) not in (int, float) or not math.isfinite(number):
            raise BenchError(f"{where}: the limit of {name} must be a number, not {number!r}")
        if number > top:
            raise BenchError(f"{where}: {name} lies in 0 to {top}, so {number} cannot be its limit")
    if sides.get("min", -math.inf) > sides.get("max", math.inf):
        raise BenchError(f"{where}: the min of {name} is above its max")
    return {(name, s): Limit(float(n), where, parts.get("reason")) for s, n in sides.items()}


Scope = tuple[str | None, str | None, Rules]  # the suite and the method that it is for


def scopes(
    content: object, file: str, names: Vocabulary, suite: str | None, method: str | None
) -> Iterator[Scope]:
    path = [f"{kind}.{name}" for kind, name in (("suite", suite), ("method", method)) if name]
    where, rules = f"{file} [{'.'.join(path)}]" if path else file, Rules()
    inner = [] if method else ["method"] if suite else ["suite", "method"]
    for key, value in table(content, where).items():
        if key in inner:
            for name, part in table(value, f"{where} {key}").items():
                yield from scopes(
                    part, file, names, *((name, None) if key == "suite" else (suite, name))
                )
        elif key == "require":
            rules.required = names.required(value, where)
        elif key == "tolerance":
            for name, number in table(value, f"{where} tolerance").items():
                if name != "cost" and not names.metric(name, f"{where} tolerance").better:
                    raise BenchError(f"{where}: {name} has no worse side, and so no tolerance")
                rules.tolerances[name] = limit(name, number, [name], f"{where} tolerance")
        elif key == "metric":
            for name, line in table(value, place := f"{where} metric").items():
                rules.bounds |= bounds(name, line, names.metric(name, place), place)
        else:
            rules.limits[key] = limit(
                key, value, [*LIMITS, "require", "tolerance", "metric", *inner], where
            )
    yield suite, method, rules


class Thresholds:
    def __init__(
        self,
        own: Path | None,
        suites: Mapping[str, Path | None],
        methods: Sequence[str],
        trusted: Callable[[Path], Path | None],  # the copy of a file that counts, if any does
        names: Vocabulary,
    ) -> None:
        self.names = names
        self.suites, self.methods, self.trusted = suites, methods, trusted
        self.defaults = self.read(DEFAULTS, "the default thresholds")
        self.by_file = {f: self.read(f, f"the suite's file {f.name}") for f in suites.values() if f}
        self.own = self.read(own) if own else []
        for file, found in (*self.by_file.items(), (own, self.own)):
            for suite, method, _ in found:
                if "/" in (suite or ""):
                    raise BenchError(f"{file}: limits cannot be set by part, as in {suite!r}")
                self.check_names({suite: [method]}, str(file))

    def read(self, file: Path, label: str | None = None) -> list[Scope]:
        copy = self.trusted(file) or (file if file == DEFAULTS else None)
        found = scopes(
            read_toml(copy) if copy else {}, label or public_path(file), self.names, None, None
        )
        return sorted(found, key=lambda scope: (scope[1] is not None, scope[0] is not None))

    def check_names(self, methods_by_suite: Mapping[Any, Any], where: str) -> None:
        """A misspelt suite or method would leave its table unused, so it is an error."""
        suites, known = [*registered(SUITES), *self.suites], [*registered(METHODS), *self.methods]
        for scope, methods in methods_by_suite.items():
            suite, _, level = (scope or "").partition("/")
            if suite and suite not in suites:
                raise unknown("suite", suite, suites, where)
            if level and level not in TRAIN_LEVELS:
                raise unknown("part to train", level, TRAIN_LEVELS, where)
            for method in methods:
                if method is None or normalize_name(method) in map(normalize_name, known):
                    continue
                # A method in a file is known only to a run that names it.
                elsewhere = [name for name in self.methods if name not in methods]
                if ":" not in method or difflib.get_close_matches(
                    normalize_name(method), elsewhere, cutoff=0.85
                ):
                    raise unknown("method", method, known, where)

    def rules(self, suite: str, method: str) -> Rules:
        file, merged = self.suites.get(suite), Rules()
        for its_suite, its_method, rules in (
            *self.defaults,
            *(self.by_file[file] if file else ()),
            *self.own,
        ):
            if its_suite in (None, suite) and normalize_name(
                its_method or method
            ) == normalize_name(method):
                merged.limits |= rules.limits
                merged.tolerances |= rules.tolerances
                merged.bounds |= rules.bounds
                merged.required |= rules.required
        return merged
