"""What a result depends on, so that a saved one is reused only if a new run would repeat it."""

import ast
import inspect
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from unlearnbench.errors import BenchError
from unlearnbench.evaluation.build_scorecard import environment
from unlearnbench.jobs.job import Job
from unlearnbench.results.scorecard import Method
from unlearnbench.system.files import cache_folder
from unlearnbench.system.hashing import (
    code_digest,
    digest,
    is_installed,
    state_of_file,
    state_of_variable,
)
from unlearnbench.system.imports import AUDITS, Plugin, instance_of, is_ours, plugins
from unlearnbench.system.watchdog import WATCHDOG
from unlearnbench.tasks.task import Task

PACKAGE = Path(__file__).parents[1]


@cache
def own_code() -> str:
    """Return a digest of our own code, but for the methods: `FileLog` follows those."""
    files = sorted(
        Path(folder, name)
        for folder, _, names in os.walk(PACKAGE, followlinks=True)
        for name in names
        if name.endswith(".py") and Path(folder).name != "methods"
    )
    return digest(*(file.read_bytes() for file in files))


def fingerprint(job: Job, task: Task, method: Method) -> str:
    """Return a digest of the job, of its task's models and of the software that runs it."""
    audits = [(one.name, code_digest([type(instance_of(one))])) for one in foreign_audits(job)]
    software = own_code(), environment(task.device).model_dump()
    wanted = job.seed, job.audits, audits, job.with_references, job.timed
    given = repr(job.explicit), repr(job.project_params)  # these keep the folders of paths
    original = task.models.original(job.seed).key
    return digest(task.key, original, method.model_dump(), given, wanted, software)


def foreign_audits(job: Job) -> Iterator[Plugin]:
    for plugin in plugins(AUDITS, job.named_audits):
        if not is_ours(AUDITS, plugin.name):
            with suppress(Exception):  # a broken one has no part in the result
                instance_of(plugin)
                yield plugin


def words_in(source: Path) -> Iterator[str]:
    """Yield the strings that a Python file spells out."""
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def inputs_named_in(sources: Iterable[Path]) -> tuple[set[str], set[Path]]:
    """Return the variables and files that code names. No hook sees C code open a file."""
    variables, files = set[str](), set[Path]()
    for source in sources:
        words = set(words_in(source))
        named = {word for word in words if word.isupper() and word.isidentifier()}
        variables |= named | (words & os.environ.keys())
        words |= {os.environ[name] for name in named & os.environ.keys()}
        places = (folder / word for word in words for folder in (Path.cwd(), source.parent))
        files.update(filter(os.path.isfile, places))
    return variables, files


class FileLog:
    """Notes each file that a method imports or opens. It is for a worker, and cannot be removed."""

    def __init__(self) -> None:
        self.started, self.modules, self.opened = time.time(), set(sys.modules), set[str]()
        sys.addaudithook(self.note)

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        in_method = event == "open" and WATCHDOG.deadline is not None
        if in_method and isinstance(arguments[0], str) and not arguments[2] & os.O_WRONLY:
            self.opened.add(os.path.abspath(arguments[0]))  # noqa: PTH100

    def digests(self, named: Iterable[object]) -> dict[str, str]:
        """Return each file's digest. `named` are settings, which may be paths that C code opens."""
        modules = (sys.modules[name] for name in set(sys.modules) - self.modules)
        names = [
            *self.opened,
            *named,
            *(vars(m).get("__file__") for m in modules if inspect.ismodule(m)),
        ]
        own = (Path(name) for name in names if isinstance(name, str) and name.endswith(".py"))
        libraries = Path(sysconfig.get_path("stdlib")), PACKAGE
        variables, files = inputs_named_in(
            file
            for file in own
            if not (is_installed(file) or any(map(file.is_relative_to, libraries)))
        )
        names += files
        # The fingerprint covers Python and torch by their versions.
        known = (Path(torch.__file__).parent, cache_folder(), tempfile.gettempdir())
        skipped = ("/proc", "/sys", "/dev", *(f"{folder}{os.sep}" for folder in known))
        found = {f"${name}": state_of_variable(name) for name in variables}
        for file in {Path(name).absolute() for name in names if isinstance(name, str | Path)}:
            standard = file.is_relative_to(sysconfig.get_path("stdlib")) and not is_installed(file)
            if standard or str(file).startswith(skipped) or file.suffix == ".pyc":
                continue
            with suppress(OSError, ValueError, BenchError):
                # A file that changed during the run matches no digest, so the job runs again.
                changed = file.is_file() and file.stat().st_mtime >= self.started
                found[str(file)] = "changed" if changed else state_of_file(file)
        return found
