"""List the installed suites."""

import argparse

from unlearnbench.errors import BenchError
from unlearnbench.jobs.registry import find_suite
from unlearnbench.system.console import printable
from unlearnbench.system.imports import SUITES, registered


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> None:
    for name in registered(SUITES):
        try:
            _, suite = find_suite(name)
            notes = ["only when named"] * (not suite.by_default)
            notes += ["no data"] * bool(suite.missing_data())
            text = suite.summary + (f" ({'; '.join(notes)})" if notes else "")
        except BenchError as error:
            text = f"(broken: {error})"
        print(printable(f"{name:<14} {text}"))
