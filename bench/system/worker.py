"""Call a function in a process of its own, which can crash or hang without harm to this one."""

import faulthandler
import io
import math
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import ModuleType
from typing import Any

from tqdm import tqdm

from unlearnbench.errors import BenchError, MethodError
from unlearnbench.system.process import die_with_parent
from unlearnbench.system.watchdog import WATCHDOG

FORKS = sys.platform == "linux"  # elsewhere, forking a process that has imported torch is unsafe
CONTEXT: Any = multiprocessing.get_context("forkserver" if FORKS else "spawn")
STARTING = threading.Lock()


class WorkerDied(MethodError):
    """The worker ended without an answer."""


class WorkerTimedOut(WorkerDied):
    """The watchdog ended the worker."""


@dataclass(frozen=True)
class Start:
    """What a worker takes over from its caller. The server that forks it may be much older."""

    environ: dict[str, str]
    streams: list[Connection]  # standard output and error
    scratch: Path
    time_limit: float


_parent: tuple[int, Connection] | None = None
_asking = threading.Lock()


def ask_parent(question: Any) -> None:
    """Wait until the parent has served `question`. The worker's own children get no service."""
    if _parent and _parent[0] == os.getpid():
        with _asking, WATCHDOG.paused():
            _parent[1].send(("ask", question))
            if error := _parent[1].recv():
                raise error


def no_debugger(*_: object, **__: object) -> None:
    raise MethodError("breakpoint() cannot stop in a worker; add --pdb to run in pytest's process")


def main(function: Callable[[], object], pipe: Connection, start: Start) -> None:
    global _parent
    _parent = os.getpid(), pipe
    die_with_parent()
    if FORKS:  # a method's own workers, such as a loader's, must not need their work pickled
        multiprocessing.set_start_method("fork", force=True)
    os.environ.clear()
    os.environ.update(start.environ)
    for number, stream in enumerate(start.streams, 1):
        os.dup2(stream.fileno(), number)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # or a crash would lose the last prints
    tempfile.tempdir, sys.breakpointhook = str(start.scratch), no_debugger
    tqdm.set_lock(threading.RLock())  # its default, a semaphore, would outlive a killed worker
    WATCHDOG.log, WATCHDOG.limit = (start.scratch / "faults.log").open("w"), start.time_limit
    faulthandler.enable(WATCHDOG.log)
    try:
        answer = "done", function()
    except BenchError as error:
        answer = "error", error
    except Exception as error:  # its class may not exist in the parent
        answer = "error", WorkerDied(f"{type(error).__name__}: {error}\n{traceback.format_exc()}")
    for text in sys.stdout, sys.stderr:
        with suppress(Exception):  # a method may have closed or replaced it
            text.flush()
    pipe.send(answer)
    os._exit(0)


def cause_of_death(code: int | None, start: Start) -> WorkerDied:
    log = start.scratch / "faults.log"
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    # faulthandler lists the innermost frame first.
    frames = "".join([f"\n{line}" for line in lines if line.startswith("  File ")][:6])
    if lines and lines[0].startswith("Timeout"):
        return WorkerTimedOut(
            f"it was stopped at the time limit of {start.time_limit:g} s; --time-limit sets that"
            f"{frames}"
        )
    if code is None or code >= 0:
        return WorkerDied(f"its process ended with exit code {code} before it gave a result")
    memory = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
    return WorkerDied(f"its process was ended by {signal.Signals(-code).name}{memory}{frames}")


@contextmanager
def without_main() -> Iterator[None]:
    """multiprocessing would run the caller's script again in the worker, which needs none of it."""
    with STARTING:
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = script


_preloaded: dict[str, None] = {}


def preload(module: str) -> None:
    """Have every worker start with this module imported, if none has started yet."""
    _preloaded[module] = None
    if FORKS:
        CONTEXT.set_forkserver_preload(list(_preloaded))


class Workers:
    """Starts a fresh process for each call. Any number of threads may call it at once."""

    def __init__(self, module: str):
        self.running: set[BaseProcess] = set()
        preload(module)

    def warm_up(self) -> None:
        """Let the server load its modules while the caller does other work."""
        if FORKS:
            from multiprocessing import forkserver

            with without_main():
                forkserver.ensure_running()

    def call(
        self,
        function: Callable[[], Any],
        *,
        time_limit: float = math.inf,
        environ: Mapping[str, str] | None = None,
        serve: Callable[[Any], object] = lambda question: None,
    ) -> Any:
        """Return what `function` returns. `serve` answers its calls of `ask_parent`."""
        with ExitStack() as stack:
            scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="unlearnbench-", ignore_cleanup_errors=True)
            )
            streams = [stack.enter_context(Connection(os.dup(n))) for n in (1, 2) if FORKS]
            start = Start({**os.environ, **(environ or {})}, streams, Path(scratch), time_limit)
            ours, theirs = map(stack.enter_context, CONTEXT.Pipe())
            process = CONTEXT.Process(target=main, args=(function, theirs, start))
            with without_main():
                process.start()
            self.running.add(process)
            stack.callback(self.end, process)
            while ours in wait([ours, process.sentinel]):
                kind, content = ours.recv()
                if kind == "done":
                    return content
                if kind == "error":
                    raise content
                try:
                    serve(content)
                except BenchError as error:
                    ours.send(error)
                else:
                    ours.send(None)
            process.join()
            raise cause_of_death(process.exitcode, start)

    def end(self, process: BaseProcess) -> None:
        self.running.discard(process)
        process.kill()
        process.join()
        process.close()  # on Linux, this also ends the processes that it started

    def kill(self) -> None:
        for process in list(self.running):
            with suppress(ValueError):  # it has just been closed
                process.kill()
