"""The settings of a method that the tuner searches, and their ranges."""

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from unlearnbench.errors import MethodError
from unlearnbench.jobs import method_params as params
from unlearnbench.jobs.tuning.search import Search
from unlearnbench.system.imports import Plugin

Settings = dict[str, Any]
RATE = re.compile(r"(^|_)(lr|learning_rate)($|_)")


class Axis(NamedTuple):
    search: Search
    whole: bool  # whether the setting is an integer

    def nearest(self, value: float) -> float:
        """Return the nearest value within the range that is short enough to read and type."""
        value = round(value) if self.whole else float(f"{value:.3g}")
        value = min(max(value, self.search.low), self.search.high)
        return round(value) if self.whole else float(value)


Space = dict[str, Axis]


def declared(method: Plugin) -> dict[str, Search]:
    """Return the ranges on the fields. A subclass that only changes a default keeps its range."""
    found: dict[str, Search] = {}
    for base in reversed(method.load().__mro__):
        with suppress(ValueError):  # a built-in class has no signature
            for name, field in params.signature_of(base).items():
                for mark in getattr(field.annotation, "__metadata__", ()):
                    if isinstance(mark, Search):
                        found[name] = mark
    return found


def guessed(name: str, value: float) -> Search:
    """Return a range around the value of a float field, for a method that declares none."""
    if RATE.search(name):
        return Search(value / 100, value * 100, stronger="higher")
    # A value below 1 may be a share or a momentum, which must stay below 1.
    return Search(value / 10, min(value * 10, (1 + value) / 2) if value < 1 else value * 10)


def space_of(method: Plugin, usual: Mapping[str, Any]) -> Space:
    """Return the method's ranges, each widened to hold the setting's value in `usual`."""
    ranges, space = declared(method), Space()
    for name, field in params.fields(method).items():
        kind, value = params.plain_type(field.annotation), usual[name]
        if kind is inspect.Parameter.empty or isinstance(kind, str):
            kind = type(field.default)
        if name in ranges:
            if kind not in (int, float):
                raise MethodError(f"{method.name}: {name} has a Search, so make it an int or float")
            search = ranges[name]
            if value > 0 or not search.log:
                search = replace(search, low=min(search.low, value), high=max(search.high, value))
            space[name] = Axis(search, kind is int)
        elif not ranges and kind is float and 0 < value < 1e100:
            space[name] = Axis(guessed(name, value), False)
    return space
