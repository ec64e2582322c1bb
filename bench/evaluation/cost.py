"""Time a method beside plain training, so that its cost is a ratio that holds on any machine.

On a busy machine, PyTorch's threads spin while they wait for one that has lost its core, and a
method can take many times as long. It is then timed again on one thread, where the clock can
leave the waiting out. A method that is too slow to repeat gets a lower bound on its time instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean
from time import perf_counter, thread_time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unlearnbench.evaluation.method_inputs import InputReader
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.evaluation.unlearning import Round
from unlearnbench.models.model_set import LazyModel
from unlearnbench.models.optim import descend, sgd
from unlearnbench.results.timing import Timing
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import Seconds, queued_seconds, timed
from unlearnbench.system.watchdog import WATCHDOG
from unlearnbench.tasks.task import Task

MAX_ROUNDS, ROUNDS_SECONDS = 5, 0.3  # a quick method is timed again, until either is reached
CALIBRATION_SECONDS = 0.03  # several of the scheduler's turns, so that load slows it like a method
MAX_REPEATED_CPU_SECONDS = 20
BUSY = 0.2  # the share of the time spent without a core, above which a machine counts as busy


def epoch_seconds(task: Task, model: nn.Module, inputs: Tensor, steps: int) -> float:
    """Return the time of one epoch of plain SGD over the fit split, from a few steps of it."""
    labels = torch.zeros(len(inputs), dtype=torch.long, device=task.device)
    with isolated(0):
        optimizer = sgd(model.train().parameters(), lr=0)

        def work(count: int) -> None:
            descend(optimizer, (F.cross_entropy(model(inputs), labels) for _ in range(count)))

        work(1)  # the first step allocates
        runs = [timed(lambda: work(steps), task.device)[1]]
        while sum(runs) < CALIBRATION_SECONDS:
            runs.append(timed(lambda: work(steps), task.device)[1])
    return fmean(runs) * len(task.fit) / (steps * len(inputs))


def head_epoch_seconds(task: Task, network: LazyModel) -> float:
    """Return the time of an epoch of the head."""
    head = network.head()
    return epoch_seconds(task, head, torch.ones(128, head.in_features, device=task.device), 40)


def network_epoch_seconds(task: Task, network: LazyModel, fit: InputReader) -> float:
    inputs = fit.inputs(torch.arange(min(task.batch_size, len(task.fit))))
    return epoch_seconds(task, ModelCopy(task, network).model, inputs, 1)


def was_busy(seconds: Seconds) -> bool:
    """Return whether other work held the call up. Where the system does not tell, try it now."""
    if queued_seconds():
        return seconds.least < (1 - BUSY) * seconds.wall
    wall, cpu = perf_counter(), thread_time()
    while (spun := perf_counter() - wall) < 0.1:
        pass
    return thread_time() - cpu < (1 - BUSY) * spun


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def timed_rounds(
    rounds: list[Seconds], again: Callable[[], Round], calibrate: Callable[[], float], before: float
) -> tuple[list[Seconds], float]:
    """Add rounds while they are quick. Return them, and the calibration beside the fastest."""
    calibrations = [before, *(calibrate() for _ in rounds)]
    while not rounds or (len(rounds) < MAX_ROUNDS and sum(rounds) + rounds[-1] < ROUNDS_SECONDS):
        rounds = [*rounds, again().seconds]
        calibrations.append(calibrate())
    fastest = rounds.index(min(rounds))
    return rounds, min(calibrations[fastest : fastest + 2])


def measure_cost(
    task: Task,
    network: LazyModel,
    first: Round,
    again: Callable[[], Round],
    head_epoch_s: float,
    concurrent: bool,
) -> tuple[Timing, dict[str, float]]:
    """Return a method's timing and its cost metrics. `head_epoch_s` was taken before `first`."""
    on_cpu, threads, busy = (
        task.device.type == "cpu",
        torch.get_num_threads(),
        was_busy(first.seconds),
    )
    # One thread needs about the CPU time of all, which must fit well inside the time limit.
    repeatable = first.seconds.cpu < min(MAX_REPEATED_CPU_SECONDS, WATCHDOG.limit / 10)
    one_thread = busy and on_cpu and threads > 1 and repeatable
    trained, fit, retraining = (
        first.trained_encoder,
        first.readers[0],
        task.models.retraining_seconds,
    )

    def calibrate() -> float:
        return head_epoch_seconds(task, network)

    with using_threads(1 if one_thread else threads):
        so_far, before = ([], calibrate()) if one_thread else ([first.seconds], head_epoch_s)
        rounds, head_epoch_s = timed_rounds(so_far, again, calibrate, before)
        network_epoch_s = network_epoch_seconds(task, network, fit) if trained else None
    uncertain = busy and not (on_cpu and (one_thread or threads == 1))
    timing = Timing(
        rounds=list(map(float, rounds)),
        reached_encoder=trained,
        head_epoch_s=head_epoch_s,
        network_epoch_s=network_epoch_s,
        retraining_s=retraining() if retraining else None,
        beside_other_jobs=concurrent,
        allows_for_load=on_cpu,
        one_thread=one_thread,
        least_s=max(one.least for one in rounds) if uncertain else None,
    )
    feature_s = sum(
        int(rows.sum()) * reader.activations.seconds_per_image(part, measure=bool(retraining))
        for reader in first.readers
        for part, rows in reader.drawn.items()
    )
    return timing, timing.costs(float(feature_s))
