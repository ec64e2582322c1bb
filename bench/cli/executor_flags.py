"""The flags that say where a command's jobs run."""

import argparse

from unlearnbench.errors import BenchError
from unlearnbench.jobs.executors import DaskCluster, Executor, LocalWorkers


def add_executor_flags(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=int, metavar="N", help="local processes; by default one for each GPU")
    where("--scheduler", metavar="ADDRESS", help="a Dask scheduler")


def chosen_executor(arguments: argparse.Namespace, device: str | None) -> Executor:
    if arguments.workers is not None and arguments.workers < 1:
        raise BenchError(f"--workers must be at least 1, not {arguments.workers}")
    if arguments.scheduler:
        return DaskCluster(arguments.scheduler)
    return LocalWorkers(arguments.workers, device)
