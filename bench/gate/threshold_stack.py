"""The limits in force: the defaults, then the suite's file, then the user's.

A later file wins over an earlier one, and in a file the narrower table wins.
"""

import difflib
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from unlearnbench.errors import BenchError, unknown
from unlearnbench.gate.thresholds import FLOORS, Limit, Rules, Scope, Vocabulary, scopes
from unlearnbench.results.criteria import DEFAULTS
from unlearnbench.results.fields import TRAIN_LEVELS
from unlearnbench.system.files import read_toml
from unlearnbench.system.imports import METHODS, SUITES, normalize_name, registered

K = TypeVar("K")


class UserFile(NamedTuple):
    copy: Path | None  # where to read it; None stands for a file that sets nothing
    label: str
    named: bool = True  # whether the user named it, and so must hear of its mistakes


def read_scopes(file: Path | None, label: str, names: Vocabulary) -> list[Scope]:
    """Return a file's tables, from the widest to the narrowest."""
    found = scopes(read_toml(file) if file else {}, label, names, None, None)
    return sorted(found, key=lambda scope: (scope[1] is not None, scope[0] is not None))


def stricter(one: Rules, other: Rules) -> Rules:
    def merged(a: dict[K, Limit], b: dict[K, Limit], floor: Callable[[K], bool]) -> dict[K, Limit]:
        both = {
            key: (max if floor(key) else min)(a[key], b[key], key=lambda limit: limit.value)
            for key in a.keys() & b.keys()
        }
        return a | b | both

    return Rules(
        merged(one.limits, other.limits, lambda key: key in FLOORS),
        merged(one.tolerances, other.tolerances, lambda key: False),
        one.required | other.required,
        merged(one.bounds, other.bounds, lambda key: key[1] == "min"),
    )


class Thresholds:
    def __init__(
        self,
        own: Sequence[UserFile],  # where there are several, a run must meet each
        suites: Mapping[str, Path | None],
        methods: Sequence[str],
        trusted: Callable[[Path], Path | None],  # the copy of a file that counts, if any does
        names: Vocabulary,
    ) -> None:
        self.suites, self.methods = suites, methods
        self.defaults = read_scopes(trusted(DEFAULTS) or DEFAULTS, "the default thresholds", names)
        self.by_file = {
            file: read_scopes(trusted(file), f"the suite's file {file.name}", names)
            for file in suites.values()
            if file
        }
        self.own = [read_scopes(file.copy, file.label, names) for file in own]
        named = [(f.label, found) for f, found in zip(own, self.own, strict=True) if f.named]
        for file, found in (*self.by_file.items(), *named):
            for suite, method, _ in found:
                if "/" in (suite or ""):
                    raise BenchError(f"{file}: limits cannot be set by part, as in {suite!r}")
                self.check_names({suite: [method]}, str(file))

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
        return reduce(stricter, (self.stacked(own, suite, method) for own in self.own or [[]]))

    def stacked(self, own: list[Scope], suite: str, method: str) -> Rules:
        file, merged, name = self.suites.get(suite), Rules(), normalize_name(method)
        of_suite = self.by_file[file] if file else []
        for its_suite, its_method, rules in (*self.defaults, *of_suite, *own):
            if its_suite in (None, suite) and normalize_name(its_method or method) == name:
                merged.limits |= rules.limits
                merged.tolerances |= rules.tolerances
                merged.bounds |= rules.bounds
                merged.required |= rules.required
        return merged
