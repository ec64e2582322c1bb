"""Run the gate from any folder; pytest's own options, such as -k and --junitxml, work too."""

import argparse
import os
from importlib.resources import files
from importlib.util import find_spec

from unlearnbench.jobs.options import add_flags


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument)
    parser.set_defaults(takes_other_options=True)


def run(arguments: argparse.Namespace) -> int:
    import pytest

    # The folder's own pytest settings, conftest.py and plugins have no part in the gate.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = ["unlearnbench.plugin", "pytest_benchmark.plugin", "no:cacheprovider"]
    plugins += ["xdist.plugin"] if find_spec("xdist") else []
    suites = files("unlearnbench.suites")
    return pytest.main(
        [
            str(suites / "test_gate.py"),
            f"--config-file={os.devnull}",
            f"--rootdir={suites}",
            "--noconftest",
            "--import-mode=importlib",
            "--assert=plain",
            "--benchmark-columns=min,median,rounds",
            "--quiet",
            *(word for plugin in plugins for word in ("-p", plugin)),
            *arguments.words[1:],
        ]
    )
