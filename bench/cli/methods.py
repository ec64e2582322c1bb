"""List the installed methods."""

import argparse

from unlearnbench.jobs.registry import find_method
from unlearnbench.system.console import printable
from unlearnbench.system.imports import METHODS, registered, summary_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="show this method's description and settings")


def run(arguments: argparse.Namespace) -> None:
    if arguments.name is None:
        for name, points in registered(METHODS).items():
            print(printable(f"{name:<16} {summary_of(points[0].value)}"))
        return
    import inspect

    from unlearnbench.jobs.method_params import fields, plain_type
    from unlearnbench.jobs.tuning.space import declared

    method = find_method(arguments.name)
    settings, ranges = fields(method).values(), declared(method)
    print(inspect.getdoc(method.load()), getattr(method.load(), "paper", ""), sep="\n")
    print("Settings, before a suite's own:" if settings else "It has no settings.")
    for setting in settings:
        search = ranges.get(setting.name)
        tuned = f"  (tuned from {search.low:g} to {search.high:g})" if search else ""
        print(f"  {setting.replace(annotation=plain_type(setting.annotation))}{tuned}")
