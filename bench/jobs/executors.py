"""Where jobs run: in this process, in local workers, or on a Dask cluster."""

import math
import multiprocessing
import os
import queue
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from unlearnbench.errors import BenchError
from unlearnbench.jobs.job import Job
from unlearnbench.results.job_result import JobResult, JobStatus
from unlearnbench.system import cache
from unlearnbench.system.imports import Plugin
from unlearnbench.system.worker import WorkerDied, Workers, WorkerTimedOut, ask_parent
from unlearnbench.tasks.suite import Suite

if TYPE_CHECKING:
    from unlearnbench.jobs.runner import Runner

T = TypeVar("T")


class Executor(Protocol):
    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, JobResult]]:
        """Yield each job's place in `jobs` and its unjudged result, as they finish."""

    def call(self, function: Callable[..., T], *arguments: Any, time_limit: float = math.inf) -> T:
        """Call a function that may import a method or torch, where jobs are kept safe from it."""


def run_one(executor: Executor, job: Job) -> JobResult:
    ((_, result),) = executor.run([job])
    return result


class InProcess:
    """For debuggers, and for objects that exist only here. It cannot stop a method that hangs."""

    def __init__(self, methods: Sequence[Plugin] = (), suites: Sequence[Suite] = ()):
        self.methods, self.suites = methods, suites

    @cached_property
    def runner(self) -> "Runner":
        from unlearnbench.jobs.runner import Runner

        return Runner(self.methods, self.suites)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, JobResult]]:
        return enumerate(map(self.runner.attempt, jobs))

    def call(self, function: Callable[..., T], *arguments: Any, time_limit: float = math.inf) -> T:
        return function(*arguments)


@dataclass(frozen=True)
class Slot:
    """One worker's share of this machine."""

    gpu: str | None = None
    threads: int | None = None


def enter(job: Job, slot: Slot) -> "Runner":
    import torch

    from unlearnbench.jobs.runner import Runner

    with suppress(OSError):  # another machine of a cluster may lack the folder
        os.chdir(job.folder)
    if slot.threads:
        torch.set_num_threads(slot.threads)
    return Runner()


def work(job: Job, slot: Slot) -> JobResult:
    """Run a job in its worker. Once the method's code has run, the cache is only read."""
    from unlearnbench.jobs.provenance import FileLog

    runner, log = enter(job, slot), FileLog()
    if job.method != "retrain":  # which trains models that belong in the cache
        cache.seal(ask_for_entry, Path(tempfile.gettempdir()))
    result = runner.attempt(job)
    if result.card:
        result.files = log.digests([*job.explicit.values(), *result.card.method.params.values()])
    return result


def ask_for_entry(name: str) -> None:
    from unlearnbench.runtime.timing import off_the_clock

    with off_the_clock():
        ask_parent(name)


def fill_cache(job: Job, slot: Slot, entry: str) -> None:
    enter(job, slot).fill_cache(job, entry)


def worker_slots(count: int | None, device: str | None) -> list[Slot]:
    """Return `count` shares of the GPUs and cores; by default one for each GPU."""
    import torch

    from unlearnbench.runtime.device import cuda_devices

    present = cuda_devices() if device in (None, "auto", "cuda") else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else list(map(str, range(present))))[:present]
    count = count or len(gpus) or 1
    threads = max(1, torch.get_num_threads() // count) if count > 1 else None
    return [Slot(gpus[n % len(gpus)] if gpus else None, threads) for n in range(count)]


class LocalWorkers:
    """Each job gets a fresh process, so nothing that it does reaches another."""

    def __init__(self, count: int | None = 1, device: str | None = None):
        self.count, self.device, self.workers = count, device, Workers("unlearnbench.jobs.preload")

    def call(self, function: Callable[..., T], *arguments: Any, time_limit: float = math.inf) -> T:
        result: T = self.workers.call(partial(function, *arguments), time_limit=time_limit)
        return result

    def attempt(self, job: Job, slot: Slot) -> JobResult:
        environ = {} if slot.gpu is None else {"CUDA_VISIBLE_DEVICES": slot.gpu}
        call = partial(self.workers.call, environ=environ)

        def fill(entry: str) -> None:
            call(partial(fill_cache, job, slot, entry))

        try:
            result: JobResult = call(
                partial(work, job, slot), time_limit=job.time_limit, serve=fill
            )
        except WorkerDied as error:
            status: JobStatus = "timeout" if isinstance(error, WorkerTimedOut) else "crashed"
            return job.result(status, message=str(error))
        return result

    def slots(self) -> list[Slot]:
        return [Slot()] if self.count == 1 else self.call(worker_slots, self.count, self.device)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, JobResult]]:
        slots, free = self.slots(), queue.SimpleQueue[Slot]()
        for slot in slots:
            free.put(slot)

        def in_turn(job: Job) -> JobResult:
            slot = free.get()
            try:
                return self.attempt(job.but(concurrent=min(len(slots), len(jobs)) > 1), slot)
            finally:
                free.put(slot)

        threads = ThreadPoolExecutor(len(slots))
        try:
            places = {threads.submit(in_turn, job): place for place, job in enumerate(jobs)}
            yield from ((places[future], future.result()) for future in as_completed(places))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            self.workers.kill()


def on_dask_worker(job: Job) -> JobResult:
    multiprocessing.current_process().daemon = False  # or it could not start the job's process
    return LocalWorkers().attempt(job.but(concurrent=True), Slot())


class DaskCluster(LocalWorkers):
    """Each Dask worker starts a fresh process for each job. A dead one's jobs go to another."""

    def __init__(self, address: str):
        super().__init__()
        self.address = address

    def connect(self) -> Any:
        try:
            import distributed

            return distributed.Client(self.address)
        except ImportError as error:
            raise BenchError(
                "--scheduler needs Dask: install unlearnbench's `dask` extra"
            ) from error
        except (OSError, ValueError) as error:
            raise BenchError(f"cannot reach a Dask scheduler at {self.address}: {error}") from error

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, JobResult]]:
        with self.connect() as client:
            from distributed import as_completed as finishing

            places = {client.submit(on_dask_worker, j, pure=False): n for n, j in enumerate(jobs)}
            for future in finishing(places):
                place = places[future]
                try:
                    yield place, future.result()
                except Exception as error:  # every worker that took the job died
                    cause = f"{type(error).__name__}: {error}"
                    yield place, jobs[place].result("crashed", message=cause)
