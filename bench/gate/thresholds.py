"""Read one TOML file of limits, and refuse what it cannot mean."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from unlearnbench.errors import BenchError, unknown
from unlearnbench.gate.baselines import Baselines
from unlearnbench.results.metric import Metric
from unlearnbench.results.metrics import METRICS
from unlearnbench.system.validation import listed

FLOORS = ("bsc", "mbg", "mbs")  # the limits for which higher is stricter
FRACTIONS = ("dp_rise", *FLOORS)
LIMITS = ("fa", "ra_drop", "group_drop", "rs", *FRACTIONS, "bias_gap", "misdirected", "cost")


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


def limit(name: str, value: Any, known: Sequence[str], where: str, fraction: bool) -> Limit:
    if name not in known:
        raise unknown("key", name, known, where)
    parts = value if isinstance(value, dict) else {"limit": value}
    if strangers := set(parts) - {"limit", "reason"}:
        raise unknown("key", min(strangers), ["limit", "reason"], f"{where} {name}")
    number: Any = parts.get("limit")
    if type(number) not in (int, float) or math.isnan(number) or number < 0:
        raise BenchError(f"{where}: {name} must be a number from 0 up, not {number!r}")
    if fraction and 1 < number < math.inf:
        meant = f"; for {number:g}%, write {number / 100:g}" if number <= 100 else ""
        raise BenchError(f"{where}: {name} lies in 0 to 1, so {number} cannot be its limit{meant}")
    return Limit(float(number), where, parts.get("reason"))


def tolerance(name: str, value: Any, names: Vocabulary, where: str) -> Limit:
    metric = names.metric(name, where)
    if name != "cost" and not metric.better:
        raise BenchError(f"{where}: {name} has no worse side, and so no tolerance")
    found = limit(name, value, [name], where, metric.unit == "0 to 1")
    if name == "cost" and found.value < 1:
        raise BenchError(f"{where}: cost is a factor from 1 up; for 50% slower, write 1.5")
    return found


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
    if top == 100 and metric.better == "higher" and 0 < sides.get("min", 0) < 1:
        share = sides["min"]
        raise BenchError(f"{where}: {name} is in percent; for {share:.0%}, write {share * 100:g}")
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
                rules.tolerances[name] = tolerance(name, number, names, f"{where} tolerance")
        elif key == "metric":
            for name, line in table(value, place := f"{where} metric").items():
                rules.bounds |= bounds(name, line, names.metric(name, place), place)
        else:
            known = [*LIMITS, "require", "tolerance", "metric", *inner]
            rules.limits[key] = limit(key, value, known, where, key in FRACTIONS)
    yield suite, method, rules
