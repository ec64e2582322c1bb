"""Show where the data sets are, add a copy of your own, or download one."""

import argparse
import tempfile
from contextlib import suppress
from pathlib import Path

from unlearnbench.errors import BenchError, MissingData
from unlearnbench.jobs.registry import find_suite
from unlearnbench.system.files import data_folder, write_file, writing
from unlearnbench.system.imports import SUITES, registered
from unlearnbench.tasks.suite import Suite


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action")
    actions.add_parser("status", help="show what is there (the default)")
    own = actions.add_parser("add", help="use a copy where it lies; it is only read")
    own.add_argument("suite")
    own.add_argument("path", type=Path)
    actions.add_parser("download", help="download through torchvision").add_argument("suite")


def status() -> None:
    print(f"data folder: {data_folder()} (UNLEARNBENCH_DATA)")
    for name in registered(SUITES):
        try:
            _, suite = find_suite(name)
            print(f"{name:<14} {suite.locate() if suite.folders else 'needs none'}")
        except MissingData:
            print(f"{name:<14} missing: use `data download {name}` or `data add {name} PATH`")
        except BenchError as error:
            print(f"{name:<14} broken: {error}")


def add(suite: Suite, path: Path) -> None:
    path = path.expanduser().resolve()
    if not path.exists():
        raise BenchError(f"there is nothing at {path}")
    if suite.read and next(suite.read(path).records(), None) is None:
        raise BenchError(f"{path} holds no images of {suite.name}")
    write_file(suite.link, f"{path}\n")
    print(f"{suite.name} will be read from {path}")


def download(suite: Suite) -> None:
    """The data gets its name only when it is whole, so a broken download is never read."""
    with suppress(MissingData):
        print(f"{suite.name} is already at {suite.locate()}")
        return
    if suite.download is None:
        raise BenchError(f"{suite.name} has no download; use `unlearnbench data add`")
    target = data_folder() / suite.folders[0]
    with writing(target), tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch, suite.name)
        try:
            suite.download(draft)
        except Exception as error:  # each downloader has exceptions of its own
            raise BenchError(
                f"cannot download {suite.name}: {error}\nGet it another way, then run "
                f"`unlearnbench data add {suite.name} PATH`"
            ) from error
        draft.replace(target)
        suite.link.unlink(missing_ok=True)
    print(f"{suite.name} is at {target}")


def run(arguments: argparse.Namespace) -> None:
    if arguments.action in (None, "status"):
        return status()
    _, suite = find_suite(arguments.suite)
    if not suite.folders:
        raise BenchError(f"{suite.name} brings its own data")
    return add(suite, arguments.path) if arguments.action == "add" else download(suite)
