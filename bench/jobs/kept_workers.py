"""Workers that stay alive between calls, so that a study loads its data and models only once."""

import multiprocessing
import queue
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from unlearnbench.errors import BenchError
from unlearnbench.jobs import executors
from unlearnbench.jobs.executors import DaskCluster, Executor, InProcess, LocalWorkers, Slot
from unlearnbench.jobs.job import Job
from unlearnbench.system import cache
from unlearnbench.system.imports import METHODS, is_ours
from unlearnbench.system.watchdog import WATCHDOG
from unlearnbench.system.worker import CONTEXT, WorkerDied, ask_parent

if TYPE_CHECKING:
    from unlearnbench.jobs.runner import Runner

T = TypeVar("T")
Work = Callable[["Runner", Job], T]


class Worker(Protocol):
    closed: bool

    def call(self, work: Work[T], job: Job) -> T:
        """Return `work(runner, job)`. After a `WorkerDied`, the next call starts a new process."""

    def close(self) -> None: ...


class ThisProcess:
    def __init__(self, executor: InProcess):
        self.executor, self.closed = executor, False

    def call(self, work: Work[T], job: Job) -> T:
        return work(self.executor.runner, job)

    def close(self) -> None:
        self.closed = True


def serve_calls(first: Job, slot: Slot, calls: Connection) -> None:
    runner = executors.enter(first, slot)
    cache.seal(executors.ask_for_entry, Path(tempfile.gettempdir()))
    while call := calls.recv():
        work, job = call
        WATCHDOG.limit = job.time_limit
        try:
            result = work(runner, job)
        except BenchError as error:
            ask_parent((None, error))
        else:
            ask_parent((result, None))


class LocalWorker:
    """A plugin may change its process, so only the built-in methods share one."""

    def __init__(self, slot: Slot):
        self.slot, self.workers = slot, LocalWorkers().workers
        self.owner: str | None = None  # whose process is running
        self.closed = False

    def start(self, job: Job) -> None:
        theirs, self.calls = CONTEXT.Pipe(duplex=False)
        self.answers = answers = queue.SimpleQueue[tuple[Any, Exception | None]]()
        gpu = self.slot.gpu
        call = partial(self.workers.call, environ={"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})

        def serve(message: Any) -> None:
            if isinstance(message, str):  # the name of a missing cache entry
                call(partial(executors.fill_cache, self.job, self.slot, message))
            else:
                answers.put(message)

        def attend() -> None:
            with theirs:
                try:
                    serving = partial(serve_calls, job, self.slot, theirs)
                    call(serving, time_limit=job.time_limit, serve=serve)
                except Exception as error:  # it is raised in the thread that waits for an answer
                    answers.put((None, error))

        self.thread = threading.Thread(target=attend, daemon=True)
        self.thread.start()

    def call(self, work: Work[T], job: Job) -> T:
        if self.closed:
            raise WorkerDied("the run was interrupted")
        owner, self.job = "" if is_ours(METHODS, job.method) else job.method, job
        if self.owner != owner or not self.thread.is_alive():
            self.stop()
            self.start(job)
            self.owner = owner
        self.calls.send((work, job))
        result: T
        result, error = self.answers.get()
        if isinstance(error, WorkerDied):
            self.stop()
        if error:
            raise error
        return result

    def stop(self) -> None:
        while self.owner is not None and self.thread.is_alive():
            self.workers.kill()
            self.thread.join(0.1)
        self.owner = None

    def close(self) -> None:
        self.closed = True
        self.stop()


_on_dask: dict[str, LocalWorker] = {}


def call_on_dask(name: str, work: Work[T], job: Job) -> T:
    multiprocessing.current_process().daemon = False  # or it could not start the job's process
    if name not in _on_dask:
        _on_dask[name] = LocalWorker(Slot())
    return _on_dask[name].call(work, job)


def close_on_dask(name: str) -> None:
    if worker := _on_dask.pop(name, None):
        worker.close()


class DaskWorker:
    """Its calls go to one worker of the cluster, or to another if that one has died."""

    def __init__(self, client: Any, address: str | None):
        self.client, self.address, self.name = client, address, uuid.uuid4().hex
        self.closed = False

    def call(self, work: Work[T], job: Job) -> T:
        where = {"workers": [self.address], "allow_other_workers": True} if self.address else {}
        future = self.client.submit(call_on_dask, self.name, work, job, pure=False, **where)
        try:
            result: T = future.result()
        except BenchError:
            raise
        except Exception as error:  # every worker that took the call died
            raise WorkerDied(f"{type(error).__name__}: {error}") from error
        return result

    def close(self) -> None:
        self.closed = True
        self.client.run(close_on_dask, self.name, on_error="ignore")


@contextmanager
def kept_workers(executor: Executor) -> Iterator[list[Worker]]:
    """Give as many workers as the executor runs jobs at once."""
    with ExitStack() as stack:
        workers: list[Worker]
        if isinstance(executor, DaskCluster):
            client = stack.enter_context(executor.connect())
            workers = [DaskWorker(client, address) for address in client.nthreads() or [None]]
        elif isinstance(executor, LocalWorkers):
            workers = [LocalWorker(slot) for slot in executor.slots()]
        else:
            assert isinstance(executor, InProcess)
            workers = [ThisProcess(executor)]
        yield [stack.enter_context(closing(worker)) for worker in workers]
