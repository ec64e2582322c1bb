"""Spread many jobs over processes or machines. Workers compute; only the caller writes."""

import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import chdir, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path

from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Job, Plan
from unlearnbench.jobs.runner import Runner, fingerprint
from unlearnbench.results.job_result import JobResult
from unlearnbench.results.store import json_files, read_all, save_scorecard

TURN = threading.Lock()  # jobs share PyTorch's global state, so a process runs one at a time


@dataclass(frozen=True)
class Order:
    sweep: str  # keeps a long-lived worker from reusing what an earlier sweep loaded
    folder: str
    options: str
    job: Job
    finished: frozenset[str]  # fingerprints
    beside_other_jobs: bool = True


Answer = JobResult | str  # or the fingerprint of the finished scorecard


@lru_cache(maxsize=1)
def runner_for(sweep: str, options: str, beside_other_jobs: bool) -> Runner:
    plan = Plan(Options.model_validate_json(options))
    return Runner(plan, beside_other_jobs=beside_other_jobs)


def work(order: Order) -> Answer:
    with TURN, chdir(order.folder) if Path(order.folder).is_dir() else nullcontext():
        runner = runner_for(order.sweep, order.options, order.beside_other_jobs)
        with suppress(NotApplicable):  # the attempt gives the reason
            for mark in runner.fingerprints(order.job) if order.finished else ():
                if mark in order.finished:
                    return mark
        return runner.attempt(order.job, save=False)


def answer_of(future: Future[Answer], job: Job) -> Answer:
    try:
        return future.result()
    except Exception as error:  # a worker that died, or whatever a worker raised
        cause = str(error) if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
        return JobResult(suite=job.suite, method=job.label, error=cause)


def take_seat(gpu: str | None, threads: int | None) -> None:
    """This runs before the worker imports torch."""
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    if threads:
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))


def seats(workers: int | None, device: str | None) -> list[tuple[str | None, int | None]]:
    import torch

    count = torch.cuda.device_count() if device in (None, "auto", "cuda") else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else list(map(str, range(count))))[:count]
    workers = workers or len(gpus) or 1
    threads = max(1, torch.get_num_threads() // workers) if workers > 1 else None
    return [(gpus[n % len(gpus)] if gpus else None, threads) for n in range(workers)]


def locally(
    orders: Sequence[Order], places: Sequence[tuple[str | None, int | None]]
) -> Iterator[tuple[int, Answer]]:
    """Each seat has a pool of one process, so a crash takes only its own job with it."""

    def start(seat: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, get_context("spawn"), take_seat, places[seat])

    pools, waiting = [start(seat) for seat in range(len(places))], list(enumerate(orders))[::-1]
    running: dict[Future[Answer], tuple[int, int]] = {}
    try:
        while waiting or running:
            for seat in set(range(len(pools))) - {seat for seat, _ in running.values()}:
                if waiting:
                    number, order = waiting.pop()
                    order = replace(order, beside_other_jobs=len(pools) > 1)
                    running[pools[seat].submit(work, order)] = seat, number
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                seat, number = running.pop(future)
                if future.exception():
                    pools[seat].shutdown()
                    pools[seat] = start(seat)
                yield number, answer_of(future, orders[number].job)
    finally:
        for pool in pools:
            pool.shutdown(cancel_futures=True)


def on_cluster(orders: Sequence[Order], address: str) -> Iterator[tuple[int, Answer]]:
    """Dask gives a dead worker's jobs to another."""
    try:
        from distributed import Client, as_completed

        client = Client(address)
    except ImportError as error:
        raise BenchError("--scheduler needs Dask: install unlearnbench's `dask` extra") from error
    except (OSError, ValueError) as error:
        raise BenchError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        futures = {client.submit(work, order, pure=False): n for n, order in enumerate(orders)}
        for future in as_completed(futures):
            yield futures[future], answer_of(future, orders[futures[future]].job)


def sweep(
    plans: Sequence[Plan], workers: int | None, scheduler: str | None
) -> Iterator[tuple[int, JobResult, bool]]:
    """Each job's number, its outcome and whether that was there already, as they finish."""
    options, gate, name = plans[0].options, plans[0].gate, uuid.uuid4().hex
    old = read_all(json_files(options.scorecards)) if options.scorecards.is_dir() else []
    finished = {
        fingerprint(card.suite, card.method, card.seed, card.metrics["relearned"] is not None): card
        for card in old
    }
    marks, orders = frozenset(finished), []
    for plan in plans:
        # The caller applies the checks, so a worker needs the base only to read a suite's file.
        from_file = any(spec.endswith(".toml") for spec in plan.specs.values())
        unneeded = {"baseline", "thresholds"} | (set() if from_file else {"base"})
        shipped = plan.options.model_dump_json(exclude=unneeded)
        for job in plan.jobs:
            job = replace(job, full=plan.is_full(job))
            orders.append(Order(name, str(Path.cwd()), shipped, job, marks))
    answers = (
        on_cluster(orders, scheduler)
        if scheduler
        else locally(orders, seats(workers, options.device))
    )
    for number, answer in answers:
        outcome = JobResult.of(finished[answer]) if isinstance(answer, str) else answer
        if outcome.card:
            outcome.card = gate.checked(outcome.card)
            save_scorecard(outcome.card, options.scorecards)
        yield (
            number,
            gate.require_applicable(outcome, orders[number].job.method),
            isinstance(answer, str),
        )
