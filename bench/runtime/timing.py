"""The harness's clock. It stops while other work keeps this thread from a core.

It runs while the thread computes, sleeps, or waits for a file or a device.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import get_native_id
from time import perf_counter, process_time
from typing import Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from unlearnbench.runtime.device import synchronize
from unlearnbench.system.watchdog import WATCHDOG

T = TypeVar("T")
Clocks = NDArray[np.float64]

_pauses: list[Clocks] = []  # the time spent off the clock, for each timer that is running


class Seconds(float):
    """A call's time. `least` also leaves out the time for which its other threads were kept."""

    least: float
    wall: float
    cpu: float  # of all threads together

    def __new__(cls, seconds: float, least: float = 0, wall: float = 0, cpu: float = 0) -> Self:
        self = super().__new__(cls, seconds)
        self.least, self.wall, self.cpu = least, wall, cpu
        return self


def queued_seconds() -> dict[int, float]:
    """Return how long each thread has been ready to run without a core. Only Linux tells."""
    found = {}
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            found[int(thread.name)] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return found


def clocks(*, starting: bool) -> Clocks:
    """Return the wall time, the CPU time, and the queued time of this thread and of all threads."""
    before, queued, after = perf_counter(), queued_seconds(), perf_counter()
    wall = after if starting else before  # reading the queues is no part of what is timed
    return np.array([wall, process_time(), queued.get(get_native_id(), 0), sum(queued.values())])


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Leave out work that a method sets off in the harness, such as filling the cache."""
    start, before = clocks(starting=False), list(_pauses)
    try:
        with WATCHDOG.paused():
            yield
    finally:
        paused = clocks(starting=True) - start
        _pauses[:] = [earlier + paused for earlier in before]


def timed(call: Callable[[], T], device: torch.device) -> tuple[T, Seconds]:
    """Return the call's result and its seconds, with the device idle at both ends."""
    synchronize(device)
    _pauses.append(np.zeros(4))
    start = clocks(starting=True)
    try:
        result = call()
        synchronize(device)
        wall, cpu, own, everyone = (clocks(starting=False) - start - _pauses[-1]).tolist()
    finally:
        _pauses.pop()
    # A GPU works on while the thread is queued. A wait that fell outside the call is not counted.
    seconds = wall - own if device.type == "cpu" and own < wall else wall
    return result, Seconds(seconds, min(seconds, max(wall - everyone, 0)), wall, cpu)


def best_of(rounds: int, call: Callable[[], object], device: torch.device) -> float:
    return float(min(timed(call, device)[1] for _ in range(rounds)))
