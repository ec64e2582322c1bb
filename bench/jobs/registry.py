"""Find methods and suites by name, module or file."""

from pathlib import Path

from unlearnbench.errors import BenchError
from unlearnbench.system.imports import METHODS, SUITES, Plugin, find
from unlearnbench.tasks.suite import Suite


def find_method(spec: str) -> Plugin:
    return find(METHODS, spec)


def find_suite(spec: str, base: str | None = None) -> tuple[str, Suite]:
    """Return (spec, suite); the spec finds it again. A suite's file is read as `base` has it."""
    if spec.endswith(".toml"):
        from unlearnbench.tasks.custom_suite import suite_from_file

        return spec, suite_from_file(Path(spec), base)
    plugin = find(SUITES, spec)
    if not isinstance(suite := plugin.load(), Suite):
        raise BenchError(f"{spec} is not a suite; make one with unlearnbench.define_suite")
    return plugin.spec, suite
